// Draws the heap over time: stacked layers, resident size, the peak and the marks.
import { seriesColor } from "./colors.js";
import { clamp, svg } from "./dom.js";
import { axisTicks, formatAmount } from "./format.js";

const MARGIN = { left: 64, right: 12, top: 24, bottom: 24 };
const LABEL_CHARACTER_PX = 6.5;
const MARK_CHARACTERS = 24;
const MOST_SHARED_RATIO = 4;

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
 * @param {Scope} scope
 * @param {Stacking} stacking
 * @param {{width: number, height: number, hasResident: boolean}} look
 */
export function heapChart(
    { heap, start_ns: start, end_ns: end },
    stacking,
    { width, height, hasResident },
) {
    const hasTwoAxes = hasResident && needsResidentAxis(heap);
    const [right, bottom] = [
        width - (hasTwoAxes ? MARGIN.left : MARGIN.right),
        height - MARGIN.bottom,
    ];
    const [peakTime, peakBytes] = heap.points[heap.peak_point];
    const mostResident = 1.08 * heap.peak_resident_bytes;
    const most = Math.max(
        (hasTwoAxes ? 1.4 : 1.08) * peakBytes,
        hasResident && !hasTwoAxes ? mostResident : 0,
        16,
    );
    const residentScale = hasTwoAxes ? most / mostResident : 1;
    const xOf = (/** @type {number} */ time) =>
        MARGIN.left + ((right - MARGIN.left) * (time - start)) / (end - start || 1);
    const yOf = (/** @type {number} */ bytes) => bottom - ((bottom - MARGIN.top) * bytes) / most;
    const xs = heap.points.map(([time]) => xOf(time));
    /** @param {number[]} values */
    const outline = (values) =>
        values.map((bytes, i) => `${xs[i].toFixed(1)},${yOf(bytes).toFixed(1)}`);

    const layers = [];
    let floor = xs.map(() => 0);
    for (let layer = 0; layer <= stacking.layer_count; layer++) {
        const roof = floor.map((bytes, i) => bytes + stacking.points[i].layers[layer]);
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
    const resident = outline(heap.points.map(([, , bytes]) => bytes * residentScale)).filter(
        (_, i) => heap.points[i][2],
    );
    const byteTicks = axisTicks(0, most, height / 45, "bytes").flatMap(({ value, label }) => [
        svg("line", { class: "grid", x1: MARGIN.left, x2: right, y1: yOf(value), y2: yOf(value) }),
        svg("text", { x: MARGIN.left - 8, y: yOf(value) + 4, "text-anchor": "end" }, label),
    ]);
    const residentTicks = (hasTwoAxes ? axisTicks(0, mostResident, height / 45, "bytes") : []).map(
        ({ value, label }) =>
            svg("text", { x: right + 8, y: yOf(value * residentScale) + 4 }, label),
    );
    const timeTicks = axisTicks(start, end, width / 110, "ns").map(({ value, label }) => {
        const x = Math.min(xOf(value), width - (label.length * LABEL_CHARACTER_PX) / 2);
        return svg("text", { x, y: bottom + 17, "text-anchor": "middle" }, label);
    });
    const peak = { cx: xOf(peakTime), cy: yOf(peakBytes) };
    const peakLabel = { x: clamp(peak.cx, MARGIN.left + 48, right - 50), y: peak.cy - 9 };
    const chart = svg(
        "svg",
        { class: "chart", width, height, "aria-hidden": "true" },
        ...byteTicks,
        ...residentTicks,
        ...timeTicks,
        ...layers,
        hasResident && svg("polyline", { class: "resident", points: resident.join(" ") }),
        ...markLines(heap.marks, xOf, right, bottom),
        peakBytes > 0 &&
            svg(
                "g",
                { class: "peak" },
                svg("circle", { ...peak, r: 3.5 }),
                svg(
                    "text",
                    { ...peakLabel, "text-anchor": "middle" },
                    `peak ${formatAmount(peakBytes, "bytes")}`,
                ),
            ),
    );
    return {
        chart,

        /**
         * Adds an upright line, and returns what moves it to a point.
         * @param {string} kind its class
         */
        addRule(kind) {
            const rule = svg("line", { class: kind, x1: -9, x2: -9, y1: MARGIN.top, y2: bottom });
            chart.insertBefore(rule, chart.querySelector(".peak"));
            return (/** @type {number} */ point) => {
                for (const name of ["x1", "x2"]) rule.setAttribute(name, String(xs[point] ?? -9));
            };
        },

        /** @param {MouseEvent} event */
        pointAt(event) {
            return nearestIndex(xs, event.clientX - chart.getBoundingClientRect().left);
        },
    };
}

/**
 * @param {number[]} values
 * @param {number} wanted
 */
export function nearestIndex(values, wanted) {
    const distances = values.map((value) => Math.abs(value - wanted));
    return distances.indexOf(Math.min(...distances));
}
