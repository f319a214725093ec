// The spans of the time axis, and those that a search finds: from the file, or from the server.
import { html, note } from "./dom.js";
import { amount, counted, formatAmount, formatMoment } from "./format.js";
import { routeLink, routeNumber, routeText } from "./route.js";
import { answerTo, IS_SERVED, serveNote } from "./server.js";
import {
    instanceLink,
    markedInstance,
    spanOfBox,
    taskLanes,
    threadLanes,
} from "./thread_layout.js";
import { matchesPattern } from "./tree_search.js";

/** @typedef {import("./thread_layout.js").ThreadLane} ThreadLane */
/** @typedef {import("./thread_layout.js").ThreadSpan} ThreadSpan */
/** @typedef {{pid: number, tid: number, span: ThreadSpan}} SpanMatch */

const MATCHES_AT_ONCE = 50;

/** @type {Answers["lanes"] | undefined} it is drawn until the next has come */
let lastLanes;

/**
 * @param {Threads} threads
 * @returns {(string | number)[]}
 */
function taskLimits({ omitted_tasks: omitted, shortest_wait_ns: shortest }) {
    return [
        omitted && `${counted(omitted, "shorter task")} left out.`,
        shortest && `Waits of less than ${formatAmount(shortest, "ns")} are not drawn.`,
    ];
}

/** @param {Threads} threads */
function limitsOfFile(threads) {
    const { resolution_ns: resolution, omitted_threads: omitted, too_deep: tooDeep } = threads;
    const text = [
        resolution &&
            `Spans within ${formatAmount(resolution, "ns")} stay merged at any zoom, ` +
                "and cannot be found.",
        omitted && `${counted(omitted, "less busy thread")} left out.`,
        tooDeep && `${counted(tooDeep, "deeply nested span")} left out.`,
        ...taskLimits(threads),
        threads.shortest_labelled_ns &&
            `Spans of less than ${formatAmount(threads.shortest_labelled_ns, "ns")} ` +
                "lack their labels.",
    ]
        .filter(Boolean)
        .join(" ");
    return text && serveNote(text, "has every span.");
}

/**
 * @param {Threads} threads
 * @param {Answers["lanes"] | undefined} lanes
 */
function limitsOfServer(threads, lanes) {
    const text = [
        lanes?.omitted_threads &&
            `${counted(lanes.omitted_threads, "thread")} with fewer spans in this range left out.`,
        lanes?.omitted_levels && `The ${counted(lanes.omitted_levels, "deepest level")} left out.`,
        lanes?.index_failure &&
            `Some spans stay merged, since the index could not be written ` +
                `to TMPDIR: ${lanes.index_failure}.`,
        ...taskLimits(threads),
        threads.omitted_tasks && "Zoom in for more tasks; their runs are all on the threads.",
    ]
        .filter(Boolean)
        .join(" ");
    return text && note(text);
}

/**
 * @param {Page} page
 * @param {TimeRange} range
 */
export function lanesToDraw({ report, run, data }, range) {
    const { pid } = run.scope;
    if (IS_SERVED)
        lastLanes = answerTo("lanes", { pid, ...range, tid: markedInstance()?.tid }) ?? lastLanes;
    const { lanes, labels } = IS_SERVED
        ? (lastLanes ?? { lanes: [], labels: [] })
        : { ...report.threads, labels: report.labels };
    const all = [...threadLanes(lanes, labels), ...taskLanes(data.threads.tasks, data.labels)];
    return {
        lanes: all.filter((lane) => !pid || lane.pid === pid),
        limits: IS_SERVED ? limitsOfServer(data.threads, lastLanes) : limitsOfFile(report.threads),
    };
}

/**
 * @param {ThreadSpan} span
 * @param {string} search in lower case
 */
export function isSpanMatch({ label, detail }, search) {
    return [label?.[1], detail].some((text) => text && matchesPattern(search, text.toLowerCase()));
}

/**
 * Undefined while the server looks.
 * @param {Page} page
 * @param {ThreadLane[]} lanes
 * @param {string} search
 * @param {number} from
 * @returns {{matches: SpanMatch[], hasMore: boolean} | undefined}
 */
function findMatches({ run }, lanes, search, from) {
    if (IS_SERVED) {
        const answer = answerTo("matches", { pid: run.scope.pid, search, from });
        return (
            answer && {
                matches: answer.matches.map(({ pid, tid, box }) => ({
                    pid,
                    tid,
                    span: spanOfBox(box, answer.labels),
                })),
                hasMore: answer.may_have_more,
            }
        );
    }
    const wanted = search.toLowerCase();
    const matches = lanes
        .flatMap(({ pid, tid, rows }) =>
            rows
                .flat()
                .filter(
                    (span) => span.count === 1 && span.start >= from && isSpanMatch(span, wanted),
                )
                .map((span) => ({ pid, tid, span })),
        )
        .sort((a, b) => a.span.start - b.span.start);
    return {
        matches: matches.slice(0, MATCHES_AT_ONCE),
        hasMore: matches.length > MATCHES_AT_ONCE,
    };
}

/**
 * A link to each of the first matches.
 * @param {Page} page
 * @param {ThreadLane[]} lanes
 * @returns {import("./dom.js").Child[]}
 */
export function matchList(page, lanes) {
    const search = routeText("search");
    const found =
        search &&
        findMatches(page, lanes, search, Math.max(Math.round(routeNumber("after", 0)), 0));
    if (!found) return [];
    const { matches, hasMore } = found;
    const marked = markedInstance();
    const links = matches.map((match, i) => {
        const { start, end, label, detail } = match.span;
        const isMarked = marked?.start === start && marked.end === end && marked.tid === match.tid;
        return html(
            "a",
            {
                id: `match-${i}`,
                class: isMarked && "marked",
                href: instanceLink(match, start, end),
            },
            html("code", {}, label?.[1]),
            detail && ` ${detail}`,
            html(
                "span",
                { class: "place" },
                ` · at ${formatMoment(start, end - start)} · `,
                amount(end - start, "ns"),
                match.tid ? ` · tid ${match.tid}` : " · task",
            ),
        );
    });
    if (!links.length) return ["No span has that name or label."];
    const after = matches[matches.length - 1].span.start + 1;
    return [
        ...links,
        hasMore && html("a", { id: "more-matches", href: routeLink({ after }) }, "Later matches…"),
    ];
}
