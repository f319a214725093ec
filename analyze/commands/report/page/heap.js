// The heap over time, and who held it at a chosen moment.
import { button, segmented } from "./controls.js";
import { card, clamp, emptyState, fill, html, note, numberTable, onKeys, swatch } from "./dom.js";
import { spanLink } from "./findings.js";
import { amount, formatAmount, formatCount, formatShare, sourceLine } from "./format.js";
import { heapChart, layerColor, nearestIndex, needsResidentAxis } from "./heap_chart.js";
import { adjustRoute, navigate, routeChoice, routeNumber, routeText } from "./route.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

const TOOLTIP_HOLDERS = 5;
const NO_ALLOCATIONS = "No allocation was recorded.";

/** @param {Holder} holder */
function holderName({ site, path, span }) {
    if (site) return sourceLine(site);
    return path && typeof span === "string" ? spanLink(path, span) : "outside every span";
}

/**
 * @param {Stacking} stacking
 * @param {number} holder
 */
function holderKey(stacking, holder) {
    return html(
        "span",
        {},
        swatch(layerColor(stacking, holder)),
        holderName(stacking.holders[holder]),
    );
}

/**
 * @param {Stacking} stacking
 * @param {string | false} residentName
 */
function heapLegend(stacking, residentName) {
    const count = stacking.layer_count;
    return html(
        "div",
        { class: "legend" },
        ...stacking.holders.slice(0, count).map((_, holder) => holderKey(stacking, holder)),
        stacking.points.some(({ layers }) => layers[count]) &&
            html("span", {}, swatch("var(--other)"), "other"),
        residentName && html("span", {}, html("span", { class: "swatch dashed" }), residentName),
    );
}

/**
 * A chart with a tooltip, as wide as `frame`.
 * @param {Scope} scope
 * @param {Stacking} stacking
 * @param {HTMLElement} frame
 * @param {{height: number, hasResident: boolean}} look
 */
function drawHeap(scope, stacking, frame, look) {
    fill(frame);
    const drawn = heapChart(scope, stacking, { ...look, width: frame.clientWidth });
    const hover = drawn.addRule("hover");
    drawn.chart.addEventListener("pointermove", (event) => {
        const point = drawn.pointAt(event);
        const [time, live, resident] = scope.heap.points[point];
        const rows = stacking.points[point].held
            .slice(0, TOOLTIP_HOLDERS)
            .map(([holder, bytes]) => [holderKey(stacking, holder), amount(bytes, "bytes")]);
        hover(point);
        showTooltip(
            event.x,
            event.y,
            html("strong", {}, amount(live, "bytes"), " at ", amount(time, "ns")),
            resident > 0 && note("resident ", amount(resident, "bytes")),
            numberTable("top-holders", [], rows),
        );
    });
    drawn.chart.addEventListener("pointerleave", () => {
        hover(-1);
        hideTooltip();
    });
    drawn.chart.addEventListener("click", (event) =>
        navigate({ view: "heap", at: scope.heap.points[drawn.pointAt(event)][0] }),
    );
    fill(frame, drawn.chart);
    return drawn;
}

/** @param {Heap} heap */
function chosenStacking(heap) {
    return routeChoice("stack", Object.keys(heap.stackings));
}

/**
 * Adds a small chart to a card that is in the page already.
 * @param {Page} page
 * @param {HTMLElement} parent
 */
export function heapGlance({ scope }, parent) {
    if (!scope.totals.peak_bytes) {
        parent.append(emptyState(NO_ALLOCATIONS));
        return;
    }
    const stacking = scope.heap.stackings[chosenStacking(scope.heap)];
    const frame = html("div");
    parent.append(frame, heapLegend(stacking, false));
    drawHeap(scope, stacking, frame, { height: 180, hasResident: false });
}

/**
 * @param {Heap} heap
 * @param {Stacking} stacking
 * @param {number} point
 */
function holdersCard(heap, stacking, point) {
    const [time, live, resident] = heap.points[point];
    const { held, rest } = stacking.points[point];
    /**
     * @param {HTMLElement} name
     * @param {number} bytes
     */
    const row = (name, bytes) => [
        name,
        amount(bytes, "bytes"),
        html(
            "span",
            { class: "bar share", style: `--share:${(100 * bytes) / live}%` },
            formatShare(bytes, live),
        ),
    ];
    const rows = held.map(([holder, bytes]) => row(holderKey(stacking, holder), bytes));
    const remark = point === heap.peak_point && live ? ", its peak" : "";
    if (rest) rows.push(row(html("span", {}, swatch("var(--other)"), "other"), rest));
    return card(
        `Who held the heap at ${formatAmount(time, "ns")}${remark}`,
        html(
            "p",
            { id: "moment", class: "facts", role: "status" },
            amount(live, "bytes", "live_bytes"),
            resident ? " live · " : " live",
            resident > 0 && amount(resident, "bytes", "resident_bytes"),
            resident > 0 && " resident",
        ),
        rows.length > 0 && numberTable("holders", ["Allocated by", "Held", "Share"], rows),
    );
}

/** @type {View} */
export function heapView({ scope }, parent) {
    const { heap } = scope;
    if (!scope.totals.peak_bytes && !heap.peak_resident_bytes) {
        fill(parent, card("Heap over time", emptyState(NO_ALLOCATIONS)));
        return () => {};
    }
    const times = heap.points.map(([time]) => time);
    const chosenPoint = () =>
        routeText("at") ? nearestIndex(times, routeNumber("at", 0)) : heap.peak_point;

    const controls = html("div", { class: "toolbar" });
    const slider = {
        role: "slider",
        "aria-label": "Moment",
        "aria-valuemin": 0,
        "aria-valuemax": times.length - 1,
    };
    const frame = html("div", { id: "heap-chart", tabindex: 0, ...slider });
    const footer = html("div", { class: "footer" });
    const holders = html("div");
    fill(parent, html("section", { class: "card" }, controls, frame, footer), holders);

    const step = (/** @type {number} */ points) => () =>
        adjustRoute({ at: times[clamp(chosenPoint() + points, 0, times.length - 1)] });
    onKeys(frame, {
        ArrowLeft: step(-1),
        ArrowRight: step(1),
        PageUp: step(-20),
        PageDown: step(20),
        Home: step(-times.length),
        End: step(times.length),
    });

    return () => {
        const kind = chosenStacking(heap);
        const stacking = heap.stackings[kind];
        const hasResident = heap.peak_resident_bytes > 0 && routeText("resident") !== "off";
        const point = chosenPoint();
        fill(
            controls,
            "span" in heap.stackings &&
                segmented(
                    "Stack by",
                    "stack",
                    [
                        ["span", "By span"],
                        ["site", "By site"],
                    ],
                    kind,
                ),
            heap.peak_resident_bytes > 0 &&
                button(
                    "resident",
                    "Resident size",
                    () => navigate({ resident: hasResident ? "off" : null }),
                    {
                        "aria-pressed": String(hasResident),
                    },
                ),
            button("to-peak", "Go to the peak", () => navigate({ at: null })),
            note("Click or use the arrow keys to choose a moment"),
        );
        drawHeap(scope, stacking, frame, { height: 320, hasResident }).addRule("chosen")(point);
        frame.setAttribute("aria-valuenow", String(point));
        frame.setAttribute("aria-valuetext", formatAmount(times[point], "ns"));
        fill(
            footer,
            heapLegend(
                stacking,
                hasResident && `resident size${needsResidentAxis(heap) ? " (right axis)" : ""}`,
            ),
            heap.marks.length < heap.mark_count &&
                note(`${heap.marks.length} of ${formatCount(heap.mark_count)} marks are shown.`),
        );
        fill(holders, holdersCard(heap, stacking, point));
    };
}
