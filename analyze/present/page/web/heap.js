// The heap over time, and who held it at a chosen moment.
import { button, segmented } from "./controls.js";
import { card, clamp, emptyState, fill, html, note, numberTable, onKeys, swatch } from "./dom.js";
import { amount, formatCount, formatMoment, formatShare } from "./format.js";
import {
    greatestPoint,
    heapChart,
    layerColor,
    nearestPoint,
    needsResidentAxis,
    pointsIn,
} from "./heap_chart.js";
import { adjustRoute, navigate, routeChoice, routeLink, routeNumber, routeText } from "./route.js";
import { currentSelection, NO_SELECTION, sourceLine, spanLink } from "./selection.js";
import { IS_SERVED, serveNote } from "./server.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { shortName } from "./tree.js";
import { chooseWindowOn, WHOLE_RUN, wholeRange, zoomedRange } from "./window_bar.js";
import { pathOfPlace, windowCard } from "./window_sums.js";
import { heldCurve } from "./windows.js";

/** @typedef {ReturnType<typeof heapState>} HeapState */

const TOOLTIP_HOLDERS = 5;
// A window with fewer points of the run's curve is drawn from a replay of its own.
const FEWEST_POINTS = 24;
const NO_ALLOCATIONS = "No allocation was recorded.";

/**
 * @param {Stacking} stacking
 * @param {number} holder
 */
function holderKey(stacking, holder) {
    const { site, span } = stacking.holders[holder];
    const name = site
        ? sourceLine(site, "peak_bytes")
        : span
          ? spanLink(span, "peak_bytes", { view: routeText("view") })
          : "outside every span";
    return html("span", {}, swatch(layerColor(stacking, holder)), name);
}

/**
 * What the selection held over the run; undefined if that is not known.
 * @param {Page} page
 */
function selectedCurve(page) {
    const { slices } = page.run.scope;
    const selection = currentSelection(page);
    if (!slices || selection.isEmpty) return undefined;
    const { functions, span, line, holder } = selection;
    const isSite =
        Boolean(holder) || page.run.scope.sites.some(({ site }) => line && selection.hasSite(site));
    const curve = heldCurve(page.run, slices, (place) => {
        if (span && !selection.hasSpan(pathOfPlace(place))) return false;
        if (!selection.function && !holder) return true;
        return (
            selection.hasSite(place.site) ||
            (!isSite && place.functions.some((label) => functions.has(shortName(label))))
        );
    });
    return curve.some(([, bytes]) => bytes) ? curve : undefined;
}

/**
 * @param {Page} page
 * @param {boolean} isZoomed to the window
 */
function heapState(page, isZoomed) {
    const range = (isZoomed && page.range) || wholeRange(page.run.scope);
    const isCoarse =
        isZoomed &&
        Boolean(page.range) &&
        pointsIn(page.run.scope.heap, range).length < FEWEST_POINTS;
    const isOfWindow = isCoarse && page.isOfWindow;
    const { heap } = isOfWindow ? page.scope : page.run.scope;
    const kind = routeChoice("stack", [heap.usual_stacking, ...Object.keys(heap.stackings)]);
    const inside = pointsIn(heap, range);
    const point = routeText("at")
        ? nearestPoint(heap, inside, routeNumber("at", 0))
        : greatestPoint(heap, inside);
    const selected = isOfWindow ? undefined : selectedCurve(page);
    return {
        heap,
        range,
        kind,
        stacking: heap.stackings[kind],
        inside,
        point,
        selected,
        isCoarse,
        isOfWindow,
    };
}

/**
 * @param {HeapState} state
 * @param {string | false} residentName
 */
function heapLegend({ stacking, selected }, residentName) {
    const count = stacking.layer_count;
    return html(
        "div",
        { class: "legend" },
        ...stacking.holders.slice(0, count).map((_, holder) => holderKey(stacking, holder)),
        stacking.points.some(({ layers }) => layers[count]) &&
            html("span", {}, swatch("var(--other)"), "other"),
        selected &&
            html(
                "span",
                {},
                html("span", { class: "swatch line selected" }),
                "held by the selection",
            ),
        residentName && html("span", {}, html("span", { class: "swatch line" }), residentName),
    );
}

/**
 * A chart with a tooltip, as wide as `frame`.
 * @param {Page} page
 * @param {HeapState} state
 * @param {HTMLElement} frame
 * @param {Omit<import("./heap_chart.js").ChartLook, "range">} look
 */
function drawHeap({ run }, { heap, stacking, range, selected }, frame, look) {
    const drawn = heapChart(heap, stacking, frame.clientWidth, { ...look, range, selected });
    const hover = drawn.addRule("hover");
    drawn.chart.addEventListener("pointermove", (event) => {
        const point = drawn.pointAt(event);
        const [time, live, resident] = heap.points[point];
        const rows = stacking.points[point].held
            .slice(0, TOOLTIP_HOLDERS)
            .map(([holder, bytes]) => [holderKey(stacking, holder), amount(bytes, "bytes")]);
        hover(point);
        showTooltip(
            event.x,
            event.y,
            html(
                "strong",
                {},
                amount(live, "bytes"),
                ` at ${formatMoment(time, (range.to - range.from) / 50)}`,
            ),
            resident > 0 && note("resident ", amount(resident, "bytes")),
            numberTable("top-holders", [], rows),
        );
    });
    drawn.chart.addEventListener("pointerleave", () => {
        hover(-1);
        hideTooltip();
    });
    chooseWindowOn(run.scope, drawn, (event) =>
        navigate({ view: "heap", at: heap.points[drawn.pointAt(event)][0] }),
    );
    fill(frame, drawn.chart);
    return drawn;
}

/**
 * Adds a small chart to a card that is in the page already.
 * @param {Page} page
 * @param {HTMLElement} parent
 */
export function heapGlance(page, parent) {
    if (!page.run.scope.totals.peak_bytes) {
        parent.append(emptyState(NO_ALLOCATIONS));
        return;
    }
    const state = heapState(page, false);
    const frame = html("div", { id: "heap-glance" });
    parent.append(frame, heapLegend(state, false), note("Drag over the curve to choose a window."));
    drawHeap(page, state, frame, { height: 180, shaded: page.range });
}

/**
 * @param {Page} page
 * @param {HeapState} state
 */
function holdersCard(page, { heap, kind, stacking, point, range, isOfWindow }) {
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
    const isPeak = point === heap.peak_point && live > 0;
    // All that was held then is what survived the window up to then.
    const part =
        isPeak && !isOfWindow
            ? { ...WHOLE_RUN, metric: "peak_bytes" }
            : { from: isOfWindow ? range.from : null, to: time, metric: "live_bytes" };
    const table = {
        ...NO_SELECTION,
        view: "table",
        by: kind === "span" ? "span" : "stack",
        direction: "up",
        sort: null,
        search: null,
    };
    if (rest)
        rows.push(
            row(
                html(
                    "span",
                    {},
                    swatch("var(--other)"),
                    html("a", { href: routeLink({ ...table, ...part }) }, "other"),
                ),
                rest,
            ),
        );
    const selection = currentSelection(page);
    /** @param {number} index */
    const isMarked = (index) => {
        const holder = stacking.holders[held[index]?.[0]];
        return (
            Boolean(holder) &&
            (holder.site ? selection.hasSite(holder.site) : selection.hasSpan(holder.span))
        );
    };
    const remark = isPeak ? ", its peak" : point === heap.points.length - 1 ? ", the end" : "";
    return card(
        `Who held the heap at ${formatMoment(time, (range.to - range.from) / 50)}${remark}`,
        html(
            "p",
            { id: "moment", class: "facts", role: "status" },
            amount(live, "bytes", "live_bytes"),
            resident ? " live · " : " live",
            resident > 0 && amount(resident, "bytes", "resident_bytes"),
            resident > 0 && " resident",
        ),
        rows.length > 0 &&
            numberTable("holders", ["Allocated by", "Held", "Share"], rows, isMarked),
    );
}

/**
 * @param {HeapState} state
 * @param {boolean} hasResident
 */
function heapControls({ heap, kind }, hasResident) {
    const toggleResident = () => navigate({ resident: hasResident ? "off" : null });
    return [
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
            button("resident", "Resident size", toggleResident, {
                "aria-pressed": String(hasResident),
            }),
        button("to-peak", "Go to the peak", () => navigate({ at: null })),
        note("Drag to choose a window · wheel or W, S zoom · click or arrow keys choose a moment"),
    ];
}

/** @type {View} */
export function heapView(parent, page) {
    let state = heapState(page, true);
    /** @type {ReturnType<typeof drawHeap> | undefined} */
    let drawn;
    const controls = html("div", { class: "toolbar" });
    const slider = { role: "slider", "aria-label": "Moment", "aria-valuemin": 0 };
    const frame = html("div", { id: "heap-chart", tabindex: 0, "data-main": "", ...slider });
    const footer = html("div", { class: "footer" });
    const section = html("section", { class: "card" }, controls, frame, footer);
    const tables = html("div");

    const step = (/** @type {number} */ points) => () => {
        const { heap, inside, point } = state;
        const times = [...new Set(inside.map((i) => heap.points[i][0]))];
        adjustRoute({
            at: times[clamp(times.indexOf(heap.points[point][0]) + points, 0, times.length - 1)],
        });
    };
    /** @type {(time: number, factor: number) => void} */
    const zoom = (time, factor) =>
        adjustRoute({ ...zoomedRange(page.run.scope, state.range, time, factor) });
    onKeys(frame, {
        ArrowLeft: step(-1),
        ArrowRight: step(1),
        PageUp: step(-20),
        PageDown: step(20),
        Home: step(-Infinity),
        End: step(Infinity),
        w: () => zoom(state.heap.points[state.point][0], 0.5),
        s: () => zoom(state.heap.points[state.point][0], 2),
        Escape: () => navigate(WHOLE_RUN),
    });
    frame.addEventListener(
        "wheel",
        (event) => {
            if (!drawn || (event.deltaY > 0 && !page.range)) return; // then it scrolls the page
            event.preventDefault();
            zoom(drawn.timeAt(event), 1.004 ** clamp(event.deltaY, -120, 120));
        },
        { passive: false },
    );

    return (next) => {
        page = next;
        state = heapState(page, true);
        const { heap, point, isCoarse, isOfWindow } = state;
        if (!page.run.scope.totals.peak_bytes && !heap.peak_resident_bytes)
            return fill(parent, card("Heap over time", emptyState(NO_ALLOCATIONS)));
        if (!section.isConnected) fill(parent, section, tables);
        const hasResident = heap.peak_resident_bytes > 0 && routeText("resident") !== "off";
        fill(controls, ...heapControls(state, hasResident));
        drawn = drawHeap(page, state, frame, { height: 320, hasResident });
        drawn.addRule("chosen")(point);
        frame.setAttribute("aria-valuemax", String(heap.points.length - 1));
        frame.setAttribute("aria-valuenow", String(point));
        frame.setAttribute("aria-valuetext", formatMoment(heap.points[point][0], 1));
        fill(
            footer,
            heapLegend(
                state,
                hasResident &&
                    `resident size, where sampled${needsResidentAxis(heap) ? " (right axis)" : ""}`,
            ),
            heap.marks.length < heap.mark_count &&
                note(`${heap.marks.length} of ${formatCount(heap.mark_count)} marks are shown.`),
            isOfWindow &&
                note("So short a window shows only the blocks that were allocated in it."),
            isCoarse && !IS_SERVED && serveNote("This file has no finer curve.", "has."),
        );
        fill(tables, page.sums && windowCard(page, page.sums), holdersCard(page, state));
    };
}
