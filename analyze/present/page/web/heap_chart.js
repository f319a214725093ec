// Draws the heap over time: stacked layers, resident size, the selection, the peak and the marks.
import { seriesColor } from "./colors.js";
import { clamp, svg } from "./dom.js";
import { axisTicks, formatAmount } from "./format.js";

/**
 * @typedef {object} ChartLook
 * @property {TimeRange} range
 * @property {number} height
 * @property {boolean} [hasResident]
 * @property {boolean} [isBare] without axes and labels
 * @property {TimeRange} [shaded] the window, in a chart of more than that
 * @property {[time: number, bytes: number][]} [selected] what the selection held
 */

const MARGIN = { left: 64, right: 12, top: 24, bottom: 24 };
const NO_MARGIN = { left: 0, right: 0, top: 2, bottom: 0 };
const LABEL_CHARACTER_PX = 6.5;
const MARK_CHARACTERS = 24;
const MOST_SHARED_RATIO = 4;
// Resident size is unknown between samples that are further apart than both of these.
const LONGEST_JOINED = { ns: 20e6, px: 12 };

/**
 * @param {Stacking} stacking
 * @param {number} holder
 */
export function layerColor(stacking, holder) {
    return holder < stacking.layer_count ? seriesColor(holder) : "var(--other)";
}

/**
 * Whether resident size is so much greater that it would flatten the heap on a shared axis.
 * @param {Heap} heap
 */
export function needsResidentAxis(heap) {
    return heap.peak_resident_bytes > MOST_SHARED_RATIO * heap.points[heap.peak_point][1];
}

/**
 * The indexes of the points in the range; if there are none, of the one before it.
 * @param {Heap} heap
 * @param {TimeRange} range
 */
export function pointsIn({ points }, { from, to }) {
    const inside = points.flatMap(([time], i) => (time >= from && time <= to ? [i] : []));
    return inside.length
        ? inside
        : [
              Math.max(
                  points.findLastIndex(([time]) => time < from),
                  0,
              ),
          ];
}

/**
 * The earliest, on a tie.
 * @param {Heap} heap
 * @param {number[]} indexes
 */
export function greatestPoint({ points }, indexes) {
    return indexes.reduce((best, i) => (points[i][1] > points[best][1] ? i : best));
}

/**
 * A mark's name is drawn if there is room after the one before it.
 * @param {Heap["marks"]} marks
 * @param {(time: number) => number} xOf
 * @param {number} right
 * @param {number} bottom
 */
function markLines(marks, xOf, right, bottom) {
    let freeFrom = 0;
    return marks.map(([time, name]) => {
        const x = xOf(time);
        const text =
            name.length > MARK_CHARACTERS ? `${name.slice(0, MARK_CHARACTERS - 1)}…` : name;
        const width = text.length * LABEL_CHARACTER_PX;
        const left = Math.min(x + 4, right - width);
        const fits = left >= freeFrom;
        if (fits) freeFrom = left + width + 6;
        return svg(
            "g",
            { class: "mark" },
            svg("title", {}, `${name} at ${formatAmount(time, "ns")}`),
            svg("line", { x1: x, x2: x, y1: MARGIN.top - 8, y2: fits ? bottom : MARGIN.top }),
            fits && svg("text", { x: left, y: MARGIN.top - 10 }, text),
        );
    });
}

/**
 * A dot for each sample, and a line between near ones.
 * @param {Heap["points"]} samples
 * @param {(time: number) => number} xOf
 * @param {(bytes: number) => number} yOf
 */
function residentPath(samples, xOf, yOf) {
    const steps = samples.map(([time, , bytes], i) => {
        const before = samples[i - 1]?.[0] ?? -Infinity;
        const isJoined =
            time - before <= LONGEST_JOINED.ns || xOf(time) - xOf(before) <= LONGEST_JOINED.px;
        return `${isJoined ? "L" : "M"}${xOf(time).toFixed(1)},${yOf(bytes).toFixed(1)}h0`;
    });
    return svg("path", { class: "resident", d: steps.join("") });
}

/**
 * @param {Heap} heap
 * @param {Stacking} stacking
 * @param {number} width
 * @param {ChartLook} look
 */
export function heapChart(heap, stacking, width, look) {
    const { range, height, hasResident, isBare } = look;
    const margin = isBare ? NO_MARGIN : MARGIN;
    const hasTwoAxes = hasResident && needsResidentAxis(heap);
    const [right, bottom] = [
        width - (hasTwoAxes ? margin.left : margin.right),
        height - margin.bottom,
    ];
    const plotWidth = Math.max(right - margin.left, 1);
    const inside = pointsIn(heap, range);
    const peakPoint = greatestPoint(heap, inside);
    const [peakTime, peakBytes] = heap.points[peakPoint];
    const drawn = [inside[0] - 1, ...inside, inside[inside.length - 1] + 1].filter(
        (i) => heap.points[i],
    );
    const mostResident = 1.08 * heap.peak_resident_bytes;
    const most = Math.max(
        (hasTwoAxes ? 1.4 : 1.08) * heap.points[greatestPoint(heap, drawn)][1],
        hasResident && !hasTwoAxes ? mostResident : 0,
        16,
    );
    const residentScale = hasTwoAxes ? most / mostResident : 1;
    const xOf = (/** @type {number} */ time) =>
        margin.left + (plotWidth * (time - range.from)) / (range.to - range.from || 1);
    const yOf = (/** @type {number} */ bytes) => bottom - ((bottom - margin.top) * bytes) / most;
    const xs = drawn.map((i) => xOf(heap.points[i][0]));
    /** @param {number[]} values */
    const outline = (values) =>
        values.map((bytes, i) => `${xs[i].toFixed(1)},${yOf(bytes).toFixed(1)}`);

    const layers = [];
    let floor = xs.map(() => 0);
    for (let layer = 0; layer <= stacking.layer_count; layer++) {
        const roof = floor.map((bytes, i) => bytes + stacking.points[drawn[i]].layers[layer]);
        const points = [...outline(roof), ...outline(floor).reverse()].join(" ");
        layers.push(
            svg("polygon", {
                class: "layer",
                points,
                style: `fill:${layerColor(stacking, layer)}`,
            }),
        );
        floor = roof;
    }
    const samples = heap.points.filter(([, , bytes]) => bytes);
    const selected = look.selected?.map(([time, bytes]) => `${xOf(time)},${yOf(bytes)}`).join(" ");
    const band = svg("rect", { class: "band", y: 0, height: bottom });
    /** @param {TimeRange | undefined} shaded */
    const shade = (shaded) => {
        band.setAttribute("x", String(shaded ? xOf(shaded.from) : 0));
        band.setAttribute(
            "width",
            String(shaded ? Math.max(xOf(shaded.to) - xOf(shaded.from), 1) : 0),
        );
    };
    shade(look.shaded);
    // It cuts off what lies outside the range.
    const plot = svg(
        "svg",
        {
            x: margin.left,
            width: plotWidth,
            height,
            viewBox: `${margin.left} 0 ${plotWidth} ${height}`,
        },
        ...layers,
        hasResident && residentPath(samples, xOf, (bytes) => yOf(bytes * residentScale)),
        selected && svg("polyline", { class: "selected-edge", points: selected }),
        selected && svg("polyline", { class: "selected", points: selected }),
        band,
    );
    const byteTicks = axisTicks(0, most, height / 45, "bytes").flatMap(({ value, label }) => [
        svg("line", { class: "grid", x1: margin.left, x2: right, y1: yOf(value), y2: yOf(value) }),
        svg("text", { x: margin.left - 8, y: yOf(value) + 4, "text-anchor": "end" }, label),
    ]);
    const residentTicks = (hasTwoAxes ? axisTicks(0, mostResident, height / 45, "bytes") : []).map(
        ({ value, label }) =>
            svg("text", { x: right + 8, y: yOf(value * residentScale) + 4 }, label),
    );
    const timeTicks = axisTicks(range.from, range.to, width / 110, "ns").map(({ value, label }) => {
        const x = Math.min(xOf(value), width - (label.length * LABEL_CHARACTER_PX) / 2);
        return svg("text", { x, y: bottom + 17, "text-anchor": "middle" }, label);
    });
    const peak = { cx: xOf(peakTime), cy: yOf(peakBytes) };
    const peakLabel = {
        x: clamp(peak.cx, margin.left + 48, right - 50),
        y: peak.cy - 9,
        "text-anchor": "middle",
    };
    const marks = heap.marks.filter(([time]) => time >= range.from && time <= range.to);
    const above = [
        ...markLines(marks, xOf, right, bottom),
        peakBytes > 0 &&
            peakTime >= range.from &&
            svg(
                "g",
                { class: "peak" },
                svg("circle", { ...peak, r: 3.5 }),
                svg(
                    "text",
                    peakLabel,
                    (peakPoint === heap.peak_point ? "peak " : "at most ") +
                        formatAmount(peakBytes, "bytes"),
                ),
            ),
    ];
    const parts = isBare ? [plot] : [...byteTicks, ...residentTicks, ...timeTicks, plot, ...above];
    const chart = svg("svg", { class: "chart", width, height, "aria-hidden": "true" }, ...parts);

    /** @param {MouseEvent} event */
    function timeAt(event) {
        const share =
            (event.clientX - chart.getBoundingClientRect().left - margin.left) / plotWidth;
        return range.from + clamp(share, 0, 1) * (range.to - range.from);
    }
    return {
        chart,
        shade,
        timeAt,

        /**
         * Adds an upright line, and returns what moves it to a point.
         * @param {string} kind its class
         */
        addRule(kind) {
            const rule = svg("line", { class: kind, x1: -9, x2: -9, y1: margin.top, y2: bottom });
            chart.insertBefore(rule, chart.querySelector(".peak"));
            return (/** @type {number} */ point) => {
                const x = inside.includes(point) ? xOf(heap.points[point][0]) : -9;
                for (const name of ["x1", "x2"]) rule.setAttribute(name, String(x));
            };
        },

        /** @param {MouseEvent} event */
        pointAt: (event) => nearestPoint(heap, inside, timeAt(event)),
    };
}

/**
 * The later, on a tie.
 * @param {Heap} heap
 * @param {number[]} indexes
 * @param {number} time
 */
export function nearestPoint({ points }, indexes, time) {
    const distance = (/** @type {number} */ i) => Math.abs(points[i][0] - time);
    return indexes.reduce((best, i) => (distance(i) <= distance(best) ? i : best));
}
