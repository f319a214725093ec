// Each thread's spans, and each task's life, on a time axis.
import { outlineBox, paintBox, ROW_PX, scrollingCanvas } from "./canvas.js";
import { labelColor, themeColor } from "./colors.js";
import { button } from "./controls.js";
import { clamp, emptyState, fill, html, note, numberTable, onKeys, swatch } from "./dom.js";
import { amount, axisTicks, counted, formatAmount, formatCount } from "./format.js";
import { adjustRoute, navigate, routeNumber } from "./route.js";
import { LANE_TITLE_PX, stackLanes, visibleBoxes } from "./thread_layout.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** @typedef {import("./thread_layout.js").ThreadBox} ThreadBox */
/** @typedef {import("./thread_layout.js").TimeRange} TimeRange */

const SHORTEST_RANGE_NS = 100;

/**
 * @param {ThreadBox} box
 * @param {Label[]} labels
 */
function boxName({ name, count }, labels) {
    if (name < 0) return counted(count, "span");
    return count === 1 ? labels[name][1] : `${labels[name][1]} ×${formatCount(count)}`;
}

/**
 * @param {ThreadBox} box
 * @param {Label[]} labels
 */
function describeBox(box, labels) {
    const isOne = box.count === 1;
    const length = box.task ? "Latency" : isOne ? "Duration" : "First to last";
    return [
        html("code", { class: "name" }, boxName(box, labels)),
        isOne ? box.detail && note(box.detail) : note("Merged: each is too small to draw"),
        numberTable(
            "span-facts",
            [],
            [
                ["Start", amount(box.start, "ns", "start_ns")],
                [length, amount(box.end - box.start, "ns")],
                ...(box.task ? [["Time", amount(box.task.time_ns, "ns", "time_ns")]] : []),
                ["Allocated", amount(box.bytes, "bytes", "allocated_bytes")],
            ],
        ),
    ];
}

/**
 * The start and the end of each time in which a thread was in the task.
 * @param {Task} task
 */
function runsOf({ box: [start, duration], waits }) {
    const edges = [start, ...waits, start + duration];
    return edges.filter((time, index) => time !== edges[index ^ 1]);
}

/**
 * Pale where the task waits. A run is drawn however short it is.
 * @param {CanvasRenderingContext2D} pen
 * @param {ThreadBox} box
 * @param {number[]} runsPx
 * @param {string} color
 */
function paintTask(pen, { x, y, width }, runsPx, color) {
    pen.fillStyle = color;
    pen.globalAlpha = 0.25;
    pen.fillRect(x, y, width, ROW_PX - 1);
    pen.globalAlpha = 1;
    for (let i = 0; i < runsPx.length; i += 2) {
        const [left, right] = [Math.max(runsPx[i], x), Math.min(runsPx[i + 1], x + width)];
        if (left <= right) pen.fillRect(left, y, Math.max(right - left, 1), ROW_PX - 1);
    }
}

/** @param {Threads} threads */
function threadLimits(threads) {
    const { resolution_ns: resolution, omitted_threads: omitted, too_deep: tooDeep } = threads;
    const sentences = [
        resolution && `Spans within ${formatAmount(resolution, "ns")} stay merged at any zoom.`,
        omitted && `${counted(omitted, "less busy thread")} left out.`,
        tooDeep && `${counted(tooDeep, "deeply nested span")} left out.`,
        threads.omitted_tasks && `${counted(threads.omitted_tasks, "shorter task")} left out.`,
        threads.shortest_wait_ns &&
            `Waits of less than ${formatAmount(threads.shortest_wait_ns, "ns")} are not drawn.`,
        threads.lacks_labels && "Later spans lack their labels.",
    ].filter(Boolean);
    if (!sentences.length) return undefined;
    return note(
        `${sentences.join(" ")} `,
        html("code", {}, "spananalyze tree"),
        " lists every span.",
    );
}

/** @type {View} */
export function threadsView({ report, scope }, parent) {
    const isShown = (/** @type {{pid: number}} */ { pid }) => !scope.pid || pid === scope.pid;
    const lanes = report.threads.lanes.filter(isShown);
    const tasks = report.threads.tasks.filter(isShown);
    if (!lanes.length && !tasks.length) {
        const limits = scope.span_count > 0 && threadLimits(report.threads);
        const advice =
            "No spans were recorded. Mark units of work with spantrace.h to see them here.";
        fill(parent, html("section", { class: "card" }, limits || emptyState(advice)));
        return () => {};
    }
    const { titles, rows, heightPx } = stackLanes(lanes, tasks);
    const whole = {
        from: scope.start_ns,
        to: Math.max(scope.end_ns, scope.start_ns + SHORTEST_RANGE_NS),
    };
    let range = whole;
    /** @type {{row: number, time: number} | undefined} */
    let cursor;
    /** @type {{x: number, range: TimeRange, hasMoved: boolean} | undefined} */
    let drag;

    const description = "Spans by thread. Arrow keys move, Enter zooms to a span.";
    const drawing = scrollingCanvas("threads", description, paint);
    const { viewport } = drawing;
    const axis = html("div", { class: "time-axis", "aria-hidden": "true" });
    const shownRange = html("span", { id: "range", role: "status" });
    const zoomer = (/** @type {number} */ factor) => () => zoomAround(0.5, factor);
    const reset = () => navigate({ from: null, to: null });
    const controls = html(
        "div",
        { class: "controls" },
        button("zoom-in", "Zoom in", zoomer(0.25)),
        button("zoom-out", "Zoom out", zoomer(4)),
        button("zoom-reset", "Whole run", reset),
    );
    const legend = html("div", { class: "legend" });
    const help = note(
        "Click zooms to a span · drag pans · Ctrl+wheel or W, S zoom · A, D pan · arrow keys move",
    );
    const toolbar = html("div", { class: "toolbar" }, controls, shownRange);
    const footer = html("div", { class: "footer" }, legend, help);
    fill(
        parent,
        html(
            "section",
            { class: "card" },
            toolbar,
            axis,
            viewport,
            footer,
            threadLimits(report.threads),
        ),
    );

    /** @param {number} index */
    function boxesOf(index) {
        const { row, y } = rows[index];
        return visibleBoxes(row, y, range, viewport.clientWidth);
    }

    function cursorBox() {
        if (!cursor) return undefined;
        const { row, time } = cursor;
        const boxes = boxesOf(row);
        return boxes.find((box) => box.end > time || box.start === time) ?? boxes[boxes.length - 1];
    }

    function paint() {
        const { pen, width, top, bottom } = drawing.begin();
        const [ink, line, merged] = ["text", "line", "other"].map(themeColor);
        const xOf = (/** @type {number} */ time) =>
            ((time - range.from) * width) / (range.to - range.from);
        const ticks = axisTicks(range.from, range.to, width / 130, "ns");
        fill(
            axis,
            ...ticks
                .filter(({ value, label }) => xOf(value) + 7 * label.length < width)
                .map(({ value, label }) => html("span", { style: `left:${xOf(value)}px` }, label)),
        );
        pen.fillStyle = line;
        for (const { value } of ticks) pen.fillRect(Math.floor(xOf(value)), top, 1, bottom - top);
        for (const { y } of titles) pen.fillRect(0, y, width, 1);
        pen.fillStyle = ink;
        for (const { y, text } of titles) pen.fillText(text, 4, y + LANE_TITLE_PX / 2 + 1);
        rows.forEach(({ y }, index) => {
            if (y + ROW_PX < top || y > bottom) return;
            for (const box of boxesOf(index)) {
                const color = box.name < 0 ? merged : labelColor(report.labels[box.name]);
                if (box.task) paintTask(pen, box, runsOf(box.task).map(xOf), color);
                paintBox(pen, box, {
                    color: box.task ? "transparent" : color,
                    ink,
                    name: box.width > 20 ? boxName(box, report.labels) : "",
                    detail: () => (box.count > 1 ? "" : formatAmount(box.end - box.start, "ns")),
                });
            }
        });
        const box = viewport.matches(":focus-visible") && cursorBox();
        if (box) outlineBox(pen, box, ink);
    }

    /**
     * The nearest range that lies within the run.
     * @param {number} from
     * @param {number} length
     */
    function fitted(from, length) {
        const kept = Math.round(clamp(length, SHORTEST_RANGE_NS, whole.to - whole.from));
        const start = Math.round(clamp(from, whole.from, whole.to - kept));
        return { from: start, to: start + kept };
    }

    /**
     * @param {number} share of the width: the place that stays put
     * @param {number} factor
     */
    function zoomAround(share, factor) {
        const length = range.to - range.from;
        range = fitted(range.from + length * share * (1 - factor), length * factor);
        adjustRoute(range);
    }

    /** @param {number} share of the width */
    function pan(share, origin = range) {
        const length = origin.to - origin.from;
        range = fitted(origin.from + length * share, length);
        adjustRoute(range);
    }

    /** @param {ThreadBox | undefined} box */
    function zoomToBox(box) {
        if (!box) return;
        const length = box.end - box.start;
        navigate(fitted(box.start - length * 0.05, length * 1.1));
    }

    /**
     * @param {number} rowStep
     * @param {number} boxStep
     */
    const moveCursor = (rowStep, boxStep) => () => {
        if (cursor) {
            cursor.row = clamp(cursor.row + rowStep, 0, rows.length - 1);
            const boxes = boxesOf(cursor.row);
            const start = cursorBox()?.start;
            const next = boxes[boxes.findIndex((box) => box.start === start) + boxStep];
            if (boxStep && next) cursor.time = next.start;
        } else cursor = { row: 0, time: range.from };
        const box = cursorBox();
        const { x, y } = drawing.reveal(box ? box.x + box.width / 2 : 0, rows[cursor.row].y);
        if (box) showTooltip(x, y, ...describeBox(box, report.labels));
        else hideTooltip();
        paint();
    };

    /** @param {MouseEvent} event */
    function boxAt(event) {
        const { x, y } = drawing.pointOf(event);
        const index = rows.findIndex((row) => row.y <= y && y < row.y + ROW_PX);
        if (index < 0) return undefined;
        return boxesOf(index).find((box) => box.x - 1 <= x && x <= box.x + box.width);
    }

    onKeys(viewport, {
        w: zoomer(0.5),
        s: zoomer(2),
        a: () => pan(-0.2),
        d: () => pan(0.2),
        ArrowUp: moveCursor(-1, 0),
        ArrowDown: moveCursor(1, 0),
        ArrowLeft: moveCursor(0, -1),
        ArrowRight: moveCursor(0, 1),
        Enter: () => zoomToBox(cursorBox()),
        Escape: reset,
    });
    viewport.addEventListener("pointerdown", (event) => {
        drag = { x: event.clientX, range, hasMoved: false };
    });
    viewport.addEventListener("pointermove", (event) => {
        if (drag && event.buttons && (drag.hasMoved || Math.abs(event.clientX - drag.x) > 4)) {
            drag.hasMoved = true;
            viewport.setPointerCapture(event.pointerId);
            pan((drag.x - event.clientX) / viewport.clientWidth, drag.range);
            return;
        }
        const box = boxAt(event);
        if (box) showTooltip(event.x, event.y, ...describeBox(box, report.labels));
        else hideTooltip();
    });
    viewport.addEventListener("click", (event) => drag?.hasMoved || zoomToBox(boxAt(event)));
    viewport.addEventListener(
        "wheel",
        (event) => {
            const width = viewport.clientWidth;
            if (event.ctrlKey || event.metaKey)
                zoomAround(
                    drawing.pointOf(event).x / width,
                    1.005 ** clamp(event.deltaY, -120, 120),
                );
            else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(event.deltaX / width);
            else return;
            event.preventDefault();
        },
        { passive: false },
    );

    return () => {
        const from = routeNumber("from", whole.from);
        range = fitted(from, routeNumber("to", whole.to) - from);
        fill(shownRange, amount(range.to - range.from, "ns"), " from ", amount(range.from, "ns"));
        fill(
            legend,
            html("span", {}, swatch(themeColor("other")), "merged spans of several names"),
            tasks.length > 0 && html("span", {}, "A task is pale while it waits."),
        );
        drawing.setHeight(heightPx);
        paint();
    };
}
