// Where the spans of threads go, and which of them are drawn as one.
import { ROW_PX } from "./canvas.js";
import { counted } from "./format.js";

/**
 * What is drawn as one: a span, or neighbours too small to tell apart.
 * @typedef {object} ThreadBox
 * @property {number} x
 * @property {number} y
 * @property {number} width
 * @property {number} start
 * @property {number} end
 * @property {number} name a label, or -1 for several
 * @property {number} count
 * @property {number} bytes
 * @property {string | undefined} detail
 * @property {Task | undefined} task if it is one task, from its open to its close
 */
/** @typedef {{from: number, to: number}} TimeRange */

/** @type {WeakMap<LaneBox, Task>} */
const tasksOfBoxes = new WeakMap();

const MERGED_BELOW_PX = 3;
export const LANE_TITLE_PX = 26;

/**
 * @param {LaneBox[]} row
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
    for (const kept of row) {
        if (kept[0] + kept[1] < from) continue;
        if (kept[0] > to) break;
        const { 0: start, 1: duration, 2: name, 3: count, 4: bytes, 5: detail } = kept;
        const end = start + duration;
        const x = Math.max((start - from) * scale, 0);
        const right = Math.max(Math.min((end - from) * scale, widthPx), x + 1);
        const isSmall = duration * scale < MERGED_BELOW_PX;
        if (run && isSmall && x - (run.x + run.width) < 1) {
            run.width = right - run.x;
            run.end = end;
            run.count += count;
            run.bytes += bytes;
            run.task = undefined;
            if (run.name !== name) run.name = -1;
            continue;
        }
        const task = tasksOfBoxes.get(kept);
        boxes.push({ x, y, width: right - x, start, end, name, count, bytes, detail, task });
        run = isSmall ? boxes[boxes.length - 1] : undefined;
    }
    return boxes;
}

/**
 * A lane for each process, in which each task has the first row that is free.
 * @param {Task[]} tasks in order of start
 */
function taskLanes(tasks) {
    return [...new Set(tasks.map(({ pid }) => pid))].map((pid) => {
        const own = tasks.filter((task) => task.pid === pid);
        /** @type {LaneBox[][]} */
        const rows = [];
        for (const task of own) {
            tasksOfBoxes.set(task.box, task);
            const free = rows.find((row) => {
                const [start, duration] = row[row.length - 1];
                return start + duration <= task.box[0];
            });
            if (free) free.push(task.box);
            else rows.push([task.box]);
        }
        return { text: `tasks, open to close · pid ${pid} · ${counted(own.length, "task")}`, rows };
    });
}

/**
 * @param {Lane[]} lanes
 * @param {Task[]} tasks
 */
export function stackLanes(lanes, tasks) {
    let heightPx = 0;
    const titles = [];
    const rows = [];
    const ofThreads = lanes.map(({ name, pid, tid, span_count: count, rows: laneRows }) => ({
        text: `${name || "thread"} · pid ${pid} · tid ${tid} · ${counted(count, "span")}`,
        rows: laneRows,
    }));
    for (const { text, rows: laneRows } of [...ofThreads, ...taskLanes(tasks)]) {
        titles.push({ y: heightPx, text });
        heightPx += LANE_TITLE_PX;
        for (const row of laneRows) {
            rows.push({ y: heightPx, row });
            heightPx += ROW_PX;
        }
        heightPx += 6;
    }
    return { titles, rows, heightPx };
}
