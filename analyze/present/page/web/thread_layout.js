// Where the spans of threads go, and which of them are drawn as one.
import { ROW_PX } from "./canvas.js";
import { counted } from "./format.js";
import { routeLink, routeText } from "./route.js";

/**
 * A span, or neighbours that are drawn as one.
 * @typedef {object} ThreadSpan
 * @property {number} start
 * @property {number} end
 * @property {Label | undefined} label undefined for several names
 * @property {number} count
 * @property {number} bytes
 * @property {number} allocations
 * @property {boolean} isUnfinished
 * @property {string | undefined} detail
 * @property {Task | undefined} task if it is one task, from its open to its close
 */
/** @typedef {ThreadSpan & {x: number, y: number, width: number}} ThreadBox */
/**
 * The lane of a process's tasks has tid 0.
 * @typedef {{pid: number, tid: number, text: string, rows: ThreadSpan[][]}} ThreadLane
 */

const MERGED_BELOW_PX = 3;
export const LANE_TITLE_PX = 26;

/** @type {WeakMap<object, ThreadLane[]>} */
const lanesOfLists = new WeakMap();

/** @param {Thread} thread */
export function threadName({ name, tid }) {
    return `${name || "thread"} (tid ${tid})`;
}

/**
 * A link that zooms to one instance, and marks it.
 * @param {{pid: number, tid: number}} thread
 * @param {number} start
 * @param {number} end
 */
export function instanceLink({ pid, tid }, start, end) {
    const margin = Math.ceil((end - start) / 10) + 50;
    const mark = [pid, tid, start, end].join(".");
    return routeLink({
        view: "threads",
        from: Math.max(start - margin, 0),
        to: end + margin,
        mark,
    });
}

export function markedInstance() {
    const [pid, tid, start, end] = routeText("mark").split(".").map(Number);
    return end >= start ? { pid, tid, start, end } : undefined;
}

/**
 * @param {LaneBox} box
 * @param {Label[]} labels
 * @param {Task} [task]
 * @returns {ThreadSpan}
 */
export function spanOfBox(
    [start, duration, name, count, bytes, allocations, isOpen, detail],
    labels,
    task,
) {
    const label = labels[name];
    return {
        start,
        end: start + duration,
        label,
        count,
        bytes,
        allocations,
        isUnfinished: Boolean(isOpen),
        detail,
        task,
    };
}

/**
 * @param {ThreadSpan[]} row
 * @param {number} y
 * @param {TimeRange} range
 * @param {number} widthPx
 */
export function visibleBoxes(row, y, { from, to }, widthPx) {
    const scale = widthPx / (to - from);
    /** @type {ThreadBox[]} */
    const boxes = [];
    /** @type {ThreadBox | undefined} */
    let run;
    for (const span of row) {
        const { start, end } = span;
        if (end < from) continue;
        if (start > to) break;
        const x = Math.max((start - from) * scale, 0);
        const right = Math.max(Math.min((end - from) * scale, widthPx), x + 1);
        const isSmall = (end - start) * scale < MERGED_BELOW_PX;
        if (run && isSmall && x - (run.x + run.width) < 1) {
            run.width = right - run.x;
            run.end = end;
            run.count += span.count;
            run.bytes += span.bytes;
            run.allocations += span.allocations;
            run.task = undefined;
            if (run.label !== span.label) run.label = undefined;
            continue;
        }
        boxes.push({ ...span, x, y, width: right - x });
        run = isSmall ? boxes[boxes.length - 1] : undefined;
    }
    return boxes;
}

/**
 * @param {object} list
 * @param {() => ThreadLane[]} make
 */
function lanesOnce(list, make) {
    const lanes = lanesOfLists.get(list) ?? make();
    lanesOfLists.set(list, lanes);
    return lanes;
}

/**
 * In order of pid and tid.
 * @param {Lane[]} lanes
 * @param {Label[]} labels
 */
export function threadLanes(lanes, labels) {
    return lanesOnce(lanes, () =>
        lanes
            .map(({ name, pid, tid, span_count: count, rows }) => ({
                pid,
                tid,
                text: `${name || "thread"} · pid ${pid} · tid ${tid} · ${counted(count, "span")}`,
                rows: rows.map((row) => row.map((box) => spanOfBox(box, labels))),
            }))
            .sort((a, b) => a.pid - b.pid || a.tid - b.tid),
    );
}

/**
 * A lane for each process, in which each task has the first row that is free.
 * @param {Task[]} tasks in order of start
 * @param {Label[]} labels
 */
export function taskLanes(tasks, labels) {
    /** @param {number} pid */
    const laneOf = (pid) => {
        const own = tasks.filter((task) => task.pid === pid);
        /** @type {ThreadSpan[][]} */
        const rows = [];
        for (const task of own) {
            const span = spanOfBox(task.box, labels, task);
            const free = rows.find((row) => row[row.length - 1].end <= span.start);
            if (free) free.push(span);
            else rows.push([span]);
        }
        return {
            pid,
            tid: 0,
            text: `tasks, open to close · pid ${pid} · ${counted(own.length, "task")}`,
            rows,
        };
    };
    return lanesOnce(tasks, () => [...new Set(tasks.map(({ pid }) => pid))].map(laneOf));
}

/** @param {ThreadLane[]} lanes */
export function stackLanes(lanes) {
    let heightPx = 0;
    const titles = [];
    const rows = [];
    for (const lane of lanes) {
        titles.push({ y: heightPx, lane });
        heightPx += LANE_TITLE_PX;
        for (const row of lane.rows) {
            rows.push({ y: heightPx, row, lane });
            heightPx += ROW_PX;
        }
        heightPx += 6;
    }
    return { titles, rows, heightPx };
}
