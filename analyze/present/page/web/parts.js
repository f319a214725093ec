// Finds the data for the process, the pool and the window that the route names.
import { routeNumber, routeRange, routeText } from "./route.js";
import { answerTo, IS_SERVED } from "./server.js";
import { sumWindow, touchedRange } from "./windows.js";

/** @type {{source: object, sums: import("./windows.js").WindowSums} | undefined} */
let lastSums;

/** @param {ReportData} report */
export function choosablePids({ processes, process_scopes: scopes, whole }) {
    const pids = [
        ...new Set(
            IS_SERVED
                ? [...processes].sort((a, b) => a.id - b.id).map(({ pid }) => pid)
                : [...scopes].sort((a, b) => a.start_ns - b.start_ns).map(({ pid }) => pid),
        ),
    ];
    return whole.pid || (IS_SERVED && pids.length < 2) ? [] : pids;
}

/** @param {ReportData} report */
export function choosablePools({ whole, pool_scopes: scopes }) {
    const others = IS_SERVED
        ? whole.pools.map(({ name }) => name)
        : scopes.map(({ pool }) => pool ?? "");
    return whole.pool ? [] : ["heap", ...others];
}

/**
 * Undefined while a server reads it.
 * @param {ReportData} report
 * @param {string[]} remarks gets what cannot be as the route says
 * @returns {Part | undefined}
 */
function chosenRun(report, remarks) {
    const pid = routeNumber("pid", 0) === report.whole.pid ? 0 : routeNumber("pid", 0);
    const pool = routeText("pool") === (report.whole.pool ?? "heap") ? "" : routeText("pool");
    const whole = { scope: report.whole, data: report, key: {} };
    if (!pid && !pool) return whole;
    if (IS_SERVED) {
        const data = answerTo("report", { pid, pool });
        return data && { scope: data.whole, data, key: { pid, pool } };
    }
    const scope = pool
        ? report.pool_scopes.find((each) => each.pool === pool)
        : report.process_scopes.find((each) => each.pid === pid);
    const lacking = pool && !scope ? `pool ${pool}` : `process ${pid}${pool && " in this pool"}`;
    if (!scope || (pool && pid))
        remarks.push(
            `This file has nothing on ${lacking} alone; ` +
                "spananalyze serve shows any that the trace has.",
        );
    return scope ? { ...whole, scope } : whole;
}

/**
 * Until a server has sent the range's own sums, they are those of the slices that it touches.
 * @param {Part} run
 * @param {TimeRange | undefined} range
 */
function sumsFor(run, range) {
    const { slices } = run.scope;
    if (!range || !slices) return undefined;
    const touched = touchedRange(run.scope, slices, range);
    const isFitting = touched.from === range.from && touched.to === range.to;
    const sent = IS_SERVED && !isFitting ? answerTo("window", { ...range }) : undefined;
    // It refers to the trees of its own picture.
    const answer = sent?.picture === run.data.picture ? sent : undefined;
    const source = answer ?? slices;
    const known = lastSums?.source === source ? lastSums.sums.range : undefined;
    if (!known || (!answer && (known.from !== touched.from || known.to !== touched.to)))
        lastSums = {
            source,
            sums: sumWindow(run, answer ? { ...slices, ...answer } : slices, range),
        };
    return lastSums?.sums;
}

/**
 * @param {ReportData} report
 * @param {boolean} needsWindow the view shows numbers of the window, and not only a part of an axis
 * @param {string[]} remarks
 * @returns {Page | undefined} undefined while a server reads the process or the pool
 */
export function chosenPage(report, needsWindow, remarks) {
    const run = chosenRun(report, remarks);
    if (!run) return undefined;
    const range = routeRange(run.scope);
    const sums = needsWindow ? sumsFor(run, range) : undefined;
    const page = { report, run, ...run, range, isOfWindow: false, sums };
    if (report.baseline && (range || run.scope !== report.whole))
        remarks.push(
            "The baseline is compared only with the whole run, all processes and the heap.",
        );
    if (!range || !needsWindow) return page;
    if (!IS_SERVED) {
        if (!page.sums)
            remarks.push(
                "This file has windows only for all processes together, so these numbers are " +
                    "of the whole run; spananalyze serve has them for each.",
            );
        return page;
    }
    const key = { ...run.key, from: range.from, to: range.to < run.scope.end_ns ? range.to : null };
    const data = answerTo("report", key);
    return data ? { ...page, scope: data.whole, data, key, isOfWindow: true } : page;
}
