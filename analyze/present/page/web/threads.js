// Each thread's spans, and each task's life, on a time axis.
import { outlineBox, paintBox, ROW_PX, scrollingCanvas } from "./canvas.js";
import { selectedSpans } from "./chosen_tree.js";
import { labelColor, themeColor } from "./colors.js";
import { button, searchBox } from "./controls.js";
import { clamp, emptyState, fill, html, note, numberTable, onKeys, swatch } from "./dom.js";
import { amount, axisTicks, counted, formatAmount, formatCount, formatMoment } from "./format.js";
import { adjustRoute, navigate, routeText } from "./route.js";
import { currentSelection, NO_SELECTION } from "./selection.js";
import { isSpanMatch, lanesToDraw, matchList } from "./thread_data.js";
import { LANE_TITLE_PX, markedInstance, stackLanes, visibleBoxes } from "./thread_layout.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { fittedRange, WHOLE_RUN, wholeRange, zoomedRange } from "./window_bar.js";

/** @typedef {import("./thread_layout.js").ThreadBox} ThreadBox */

/** @param {ThreadBox} box */
function boxName({ label, count, isUnfinished }) {
    if (!label) return counted(count, "span");
    return count > 1
        ? `${label[1]} ×${formatCount(count)}`
        : label[1] + (isUnfinished ? " (open)" : "");
}

/** @param {ThreadBox} box */
function describeBox(box) {
    const isOne = box.count === 1;
    const length = box.task ? "Latency" : isOne ? "Duration" : "First to last";
    const start = amount(box.start, "ns", "start_ns");
    fill(start, formatMoment(box.start, (box.end - box.start) / 10));
    return [
        html("code", { class: "name" }, boxName(box)),
        isOne ? box.detail && note(box.detail) : note("Merged: each is too small to draw"),
        isOne && box.isUnfinished && note("It did not end: it is closed at the last event."),
        numberTable(
            "span-facts",
            [],
            [
                ["Start", start],
                [length, amount(box.end - box.start, "ns")],
                ...(box.task ? [["Time", amount(box.task.time_ns, "ns", "time_ns")]] : []),
                ["Allocations", amount(box.allocations, "count", "allocations")],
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

/** @type {View} */
export function threadsView(parent, page) {
    let { titles, rows, heightPx } = stackLanes([]);
    let range = wholeRange(page.run.scope);
    /** @type {string[]} the paths of the spans that the selection marks */
    let selected = [];
    let revealedMark = "";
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
    const reset = () => navigate(WHOLE_RUN);
    const controls = html(
        "div",
        { class: "controls" },
        button("zoom-in", "Zoom in", zoomer(0.25)),
        button("zoom-out", "Zoom out", zoomer(4)),
        shownRange,
    );
    const search = searchBox("names, labels");
    const matches = html("div", { id: "matches" });
    const legend = html("div", { class: "legend" });
    const help = note(
        "Click zooms to a span · drag pans · Ctrl+wheel or W, S zoom · A, D pan · arrow keys move",
    );
    const toolbar = html("div", { class: "toolbar" }, controls, search);
    const footer = html("div", { class: "footer" }, legend, help);
    const limits = html("div");
    const section = html(
        "section",
        { class: "card" },
        toolbar,
        matches,
        axis,
        viewport,
        footer,
        limits,
    );

    /** @param {number} index */
    function boxesOf(index) {
        return rows[index]
            ? visibleBoxes(rows[index].row, rows[index].y, range, viewport.clientWidth)
            : [];
    }

    function cursorBox() {
        if (!cursor) return undefined;
        const { row, time } = cursor;
        const boxes = boxesOf(row);
        return boxes.find((box) => box.end > time || box.start === time) ?? boxes[boxes.length - 1];
    }

    /** @param {number} time */
    function xOf(time) {
        return ((time - range.from) * viewport.clientWidth) / (range.to - range.from);
    }

    function markedLane() {
        const mark = markedInstance();
        const title = titles.find(({ lane }) => lane.pid === mark?.pid && lane.tid === mark.tid);
        if (!mark || !title) return undefined;
        const exact = rows.find(
            ({ lane, row }) =>
                lane === title.lane &&
                row.some(({ start, end }) => start === mark.start && end === mark.end),
        );
        return { ...mark, ...title, rowY: exact?.y };
    }

    /**
     * @param {CanvasRenderingContext2D} pen
     * @param {ThreadBox} box
     * @param {Record<string, string>} theme
     * @param {string} wanted the search, in lower case
     */
    function paintSpan(pen, box, theme, wanted) {
        const name = box.label?.[1];
        const isMarked = selected.some((path) => path === name || path.endsWith(` > ${name}`));
        const isDimmed = wanted && !isSpanMatch(box, wanted);
        const color = isDimmed
            ? theme.dimmed
            : isMarked
              ? theme.mark
              : box.label
                ? labelColor(box.label)
                : theme.other;
        if (box.task) paintTask(pen, box, runsOf(box.task).map(xOf), color);
        paintBox(pen, box, {
            color: box.task ? "transparent" : color,
            ink: isDimmed ? theme.muted : isMarked && !box.task ? theme.card : theme.text,
            name: box.width > 20 ? boxName(box) : "",
            detail: () =>
                box.count > 1
                    ? ""
                    : [formatAmount(box.end - box.start, "ns"), box.detail]
                          .filter(Boolean)
                          .join("  "),
        });
    }

    function paint() {
        const { pen, width, top, bottom } = drawing.begin();
        const names = ["text", "line", "other", "mark", "card", "dimmed", "muted", "selected"];
        const theme = Object.fromEntries(names.map((name) => [name, themeColor(name)]));
        const ticks = axisTicks(range.from, range.to, width / 130, "ns");
        fill(
            axis,
            ...ticks
                .filter(({ value, label }) => xOf(value) + 7 * label.length < width)
                .map(({ value, label }) => html("span", { style: `left:${xOf(value)}px` }, label)),
        );
        const mark = markedLane();
        const markBox = mark && {
            x: Math.max(xOf(mark.start), 0),
            width: Math.max(Math.min(xOf(mark.end), width) - Math.max(xOf(mark.start), 0), 0),
        };
        pen.fillStyle = theme.selected;
        if (markBox)
            pen.fillRect(
                markBox.x,
                mark.y,
                markBox.width,
                LANE_TITLE_PX + mark.lane.rows.length * ROW_PX + 6,
            );
        pen.fillStyle = theme.line;
        for (const { value } of ticks) pen.fillRect(Math.floor(xOf(value)), top, 1, bottom - top);
        for (const { y } of titles) pen.fillRect(0, y, width, 1);
        pen.fillStyle = theme.text;
        for (const { y, lane } of titles) pen.fillText(lane.text, 4, y + LANE_TITLE_PX / 2 + 1);
        const wanted = routeText("search").toLowerCase();
        rows.forEach(({ y }, index) => {
            if (y + ROW_PX >= top && y <= bottom)
                for (const box of boxesOf(index)) paintSpan(pen, box, theme, wanted);
        });
        if (markBox?.width && mark?.rowY) outlineBox(pen, { ...markBox, y: mark.rowY }, theme.text);
        const box = viewport.matches(":focus-visible") && cursorBox();
        if (box) outlineBox(pen, box, theme.text);
    }

    /**
     * @param {number} share of the width: the place that stays put
     * @param {number} factor
     */
    function zoomAround(share, factor) {
        adjustRoute({
            ...zoomedRange(
                page.run.scope,
                range,
                range.from + share * (range.to - range.from),
                factor,
            ),
        });
    }

    /** @param {number} share of the width */
    function pan(share, origin = range) {
        const length = origin.to - origin.from;
        adjustRoute({ ...fittedRange(page.run.scope, origin.from + length * share, length) });
    }

    /**
     * From the spans around it on its thread; empty if one of those has no name here.
     * @param {ThreadBox} box
     */
    function pathOf(box) {
        const own = rows.find(({ y }) => y === box.y);
        const around = box.task
            ? []
            : rows.filter(({ lane, y }) => lane === own?.lane && y < box.y);
        const spans = [
            ...around.map(({ row }) =>
                row.find(({ start, end }) => start <= box.start && end >= box.end),
            ),
            box,
        ];
        const names = spans.map((span) => span?.label?.[1]);
        return names.every(Boolean)
            ? names.filter((name, i) => name !== names[i - 1]).join(" > ")
            : "";
    }

    /** @param {ThreadBox | undefined} box */
    function zoomToBox(box) {
        if (!box) return;
        const length = box.end - box.start;
        const span = box.count === 1 && pathOf(box);
        const choice = span
            ? { ...NO_SELECTION, span, by: "span", direction: null, zoom: null }
            : {};
        navigate({
            ...fittedRange(page.run.scope, box.start - length * 0.05, length * 1.1),
            ...choice,
        });
    }

    /**
     * @param {number} rowStep
     * @param {number} boxStep
     */
    const moveCursor = (rowStep, boxStep) => () => {
        if (!rows.length) return;
        if (cursor) {
            cursor.row = clamp(cursor.row + rowStep, 0, rows.length - 1);
            const boxes = boxesOf(cursor.row);
            const start = cursorBox()?.start;
            const next = boxes[boxes.findIndex((box) => box.start === start) + boxStep];
            if (boxStep && next) cursor.time = next.start;
        } else cursor = { row: 0, time: range.from };
        const box = cursorBox();
        const { x, y } = drawing.reveal(box ? box.x + box.width / 2 : 0, rows[cursor.row].y);
        if (box) showTooltip(x, y, ...describeBox(box));
        else hideTooltip();
        paint();
    };

    /** @param {MouseEvent} event */
    function boxAt(event) {
        const { x, y } = drawing.pointOf(event);
        const index = rows.findIndex((row) => row.y <= y && y < row.y + ROW_PX);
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
    onKeys(search, { Enter: () => matches.querySelector("a")?.click() });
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
        if (box) showTooltip(event.x, event.y, ...describeBox(box));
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

    return (next) => {
        page = next;
        const { scope } = page.run;
        if (!scope.span_count) {
            const advice =
                "No spans were recorded. Mark units of work with spantrace.h, " +
                "or name functions with record --span.";
            return fill(parent, html("section", { class: "card" }, emptyState(advice)));
        }
        if (!section.isConnected) fill(parent, section);
        range = page.range ?? wholeRange(scope);
        const found = lanesToDraw(page, range);
        ({ titles, rows, heightPx } = stackLanes(found.lanes));
        selected = [...selectedSpans({ ...page, sums: undefined }, currentSelection(page))];
        search.value = routeText("search");
        fill(matches, ...matchList(page, found.lanes));
        fill(limits, found.limits);
        fill(
            shownRange,
            amount(range.to - range.from, "ns"),
            ` from ${formatMoment(range.from, (range.to - range.from) / 10)}`,
        );
        fill(
            legend,
            html("span", {}, swatch(themeColor("other")), "merged spans of several names"),
            selected.length > 0 && html("span", {}, swatch(themeColor("mark")), "selected"),
            found.lanes.some(({ tid }) => !tid) &&
                html("span", {}, "A task is pale while it waits."),
        );
        drawing.setHeight(heightPx);
        const mark = markedLane();
        if (mark && revealedMark !== routeText("mark")) {
            revealedMark = routeText("mark");
            viewport.scrollTop = Math.max(mark.y, (mark.rowY ?? 0) - viewport.clientHeight / 2);
            // Once the page has gone back to the view's place.
            queueMicrotask(() => viewport.scrollIntoView({ block: "nearest" }));
        }
        paint();
    };
}
