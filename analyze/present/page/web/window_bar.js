// Choosing a window by a drag over the heap's curve, and the bar that shows it above every view.
import { button } from "./controls.js";
import { clamp, fill, html } from "./dom.js";
import { amount, formatRange } from "./format.js";
import { heapChart } from "./heap_chart.js";
import { navigate } from "./route.js";
import { IS_SERVED } from "./server.js";
import { hideTooltip } from "./tooltip.js";
import { rangeOfSlices } from "./windows.js";

const LEAST_DRAG_PX = 5;
const SHORTEST_RANGE_NS = 100;
// A server can tell a shorter window than this as it was dragged.
const LEAST_SNAPPED_EDGES = 4;

export const WHOLE_RUN = { from: null, to: null, at: null };

/** @param {Scope} scope */
export function wholeRange({ start_ns: from, end_ns: to }) {
    return { from, to: Math.max(to, from + SHORTEST_RANGE_NS) };
}

/**
 * The nearest range that lies within the run.
 * @param {Scope} scope
 * @param {number} from
 * @param {number} length
 */
export function fittedRange(scope, from, length) {
    const whole = wholeRange(scope);
    const kept = Math.round(clamp(length, SHORTEST_RANGE_NS, whole.to - whole.from));
    const start = Math.round(clamp(from, whole.from, whole.to - kept));
    return { from: start, to: start + kept };
}

/**
 * @param {Scope} scope
 * @param {TimeRange} range
 * @param {number} time that stays in its place
 * @param {number} factor
 */
export function zoomedRange(scope, { from, to }, time, factor) {
    return fittedRange(scope, time - (time - from) * factor, (to - from) * factor);
}

/**
 * To the nearest edges of the slices, or of a server's steps, where the window's sums are known.
 * @param {Scope} scope
 * @param {number} from
 * @param {number} to
 */
function snappedRange(scope, from, to) {
    const { slices } = scope;
    const length = [slices?.slice_ns, slices?.step_ns].find(
        (each) => each && (!IS_SERVED || to - from >= LEAST_SNAPPED_EDGES * each),
    );
    if (!slices || !length) return fittedRange(scope, from, to - from);
    const count = Math.floor((scope.end_ns - slices.start_ns) / length) + 1;
    const edgeAt = (/** @type {number} */ time) =>
        time >= scope.end_ns ? count : Math.round((time - slices.start_ns) / length);
    const first = Math.min(edgeAt(from), count - 1);
    const grid = { ...slices, slice_ns: length };
    return rangeOfSlices(scope, grid, first, Math.max(edgeAt(to), first + 1));
}

/**
 * @param {Scope} scope of the whole run
 * @param {ReturnType<typeof heapChart>} drawn
 * @param {(event: MouseEvent) => void} onClick
 */
export function chooseWindowOn(scope, { chart, timeAt, shade }, onClick) {
    /** @type {MouseEvent | undefined} */
    let start;
    /** @param {MouseEvent} event */
    const dragged = (event) => {
        if (!start || Math.abs(event.clientX - start.clientX) < LEAST_DRAG_PX) return undefined;
        const times = [timeAt(start), timeAt(event)];
        return snappedRange(scope, Math.min(...times), Math.max(...times));
    };
    chart.addEventListener("pointerdown", (event) => {
        if (event.button) return;
        start = event;
        chart.setPointerCapture(event.pointerId);
    });
    chart.addEventListener("pointermove", (event) => {
        const range = dragged(event);
        if (!range) return;
        shade(range);
        hideTooltip();
    });
    chart.addEventListener("pointerup", (event) => {
        const range = dragged(event);
        if (range) navigate({ ...range, at: null });
        else if (start) onClick(event);
        start = undefined;
    });
}

/**
 * @param {Page} page
 * @param {HTMLElement} parent
 * @param {boolean} showsSums the view's numbers are those of the slices
 */
export function drawWindowBar({ run: { scope }, range, sums }, parent, showsSums) {
    const shown = showsSums && sums ? sums.range : range;
    if (!shown) return fill(parent);
    const frame = html("div", { class: "strip" });
    const title = html(
        "strong",
        {
            "data-from": shown.from,
            "data-to": shown.to,
            title: "Blocks from before it, and their frees, are only in the heap’s curve.",
        },
        `Window: ${formatRange(shown)}`,
    );
    const reset = button("whole-run", "Whole run", () => navigate(WHOLE_RUN));
    const length = amount(shown.to - shown.from, "ns");
    fill(parent, html("div", { class: "banner window" }, title, length, frame, reset));
    const { heap } = scope;
    const look = { range: wholeRange(scope), height: 28, isBare: true, shaded: shown };
    const drawn = heapChart(heap, heap.stackings.site, frame.clientWidth, look);
    chooseWindowOn(scope, drawn, () => {});
    fill(frame, drawn.chart);
}
