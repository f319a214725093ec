// A selected span: its distribution over instances, its counters, and its allocation sites.
import { segmented } from "./controls.js";
import { card, html, note, numberTable } from "./dom.js";
import { amount, counted, formatAmount, formatCount, formatMoment, formatShare } from "./format.js";
import { routeText } from "./route.js";
import { choosing, siteChoice, siteLink } from "./selection.js";
import { answerTo, IS_SERVED, isWaiting, serveNote } from "./server.js";
import { instanceLink, threadName } from "./thread_layout.js";

const STATISTICS = /** @type {const} */ (["min", "median", "p90", "p99", "max", "mean", "stddev"]);

/**
 * @param {Distribution} distribution
 * @param {Unit} unit
 */
function histogram({ bars, samples }, unit) {
    const tallest = Math.max(...bars.map(([, , count]) => count));
    const columns = bars.map(([low, high, count]) => {
        const range = `${formatAmount(low, unit)} to ${formatAmount(high, unit)}`;
        const title = `${range}: ${counted(count, "instance")}, ${formatShare(count, samples)}`;
        const style = `height:${count ? Math.max((100 * count) / tallest, 3) : 0}%`;
        return html(
            "div",
            { title, role: "img", "aria-label": title, "data-count": count },
            html("div", { style }),
        );
    });
    const ends = bars.length > 1 ? [bars[0][0], bars[bars.length - 1][1]] : [bars[0][0]];
    if (bars.length > 3 && bars.length % 2 === 0) ends.splice(1, 0, bars[bars.length / 2][0]);
    return html(
        "figure",
        { id: "histogram" },
        html("div", {}, ...columns),
        html("figcaption", {}, ...ends.map((value) => amount(value, unit))),
    );
}

/**
 * @param {ReportData} report
 * @param {SpanDetails} details
 */
function distributionPart({ metrics }, { distributions }) {
    if (!distributions.length) return undefined;
    const shown =
        distributions.find(({ metric }) => metrics[metric].key === routeText("stat")) ??
        distributions[0];
    const { key, unit } = metrics[shown.metric];
    /** @type {[string, string][]} */
    const choices = distributions.map(({ metric }) => [metrics[metric].key, metrics[metric].title]);
    const error = shown.quantile_error
        ? `; quantiles within ${formatShare(shown.quantile_error, 1)}`
        : "";
    const statistics = STATISTICS.map((name) =>
        html("div", {}, html("dt", {}, name), html("dd", {}, amount(shown[name], unit, name))),
    );
    return html(
        "div",
        {},
        html(
            "div",
            { class: "toolbar" },
            segmented("Distribution of", "stat", choices, key),
            note(counted(shown.samples, "instance"), error),
        ),
        histogram(shown, unit),
        html("dl", { id: "statistics" }, ...statistics),
    );
}

/** @param {SpanDetails} details */
function slowestPart({ slowest }) {
    const rows = slowest.map((instance) => {
        const { time_ns: time, start_ns: start, end_ns: end, label } = instance;
        const link = html(
            "a",
            { href: instanceLink(instance, start, end) },
            `at ${formatMoment(start, time)}`,
        );
        const thread = html("span", { class: "place" }, ` on ${threadName(instance)}`);
        return [html("span", {}, link, label && ` ${label}`, thread), amount(time, "ns")];
    });
    return rows.length > 0 && numberTable("slowest", ["Slowest instances", "Time"], rows);
}

/** @param {SpanDetails} details */
function countersPart({ counters, counter_count: count }) {
    const rows = counters.map(([name, digits]) => [
        name,
        html("span", { "data-value": digits }, formatCount(BigInt(digits))),
    ]);
    return [
        rows.length > 0 && numberTable("counters", ["Counter", "Sum"], rows),
        count > rows.length && note(`${counted(count - rows.length, "more counter")}.`),
    ];
}

/** @param {SpanDetails} details */
function sitesPart({ sites, span }) {
    if (!sites.length) return note("Nothing was allocated in it.");
    const rows = sites.map((costs) => [
        costs.site.function === "other" && !costs.site.file
            ? "other"
            : siteLink(
                  costs.site,
                  choosing({ ...siteChoice(costs.site), span: span ?? "" }, "allocated_bytes"),
              ),
        amount(costs.allocations, "count", "allocations"),
        amount(costs.allocated_bytes, "bytes", "allocated_bytes"),
        amount(costs.peak_bytes, "bytes", "peak_bytes"),
        amount(costs.live_bytes, "bytes", "live_bytes"),
    ]);
    return numberTable(
        "sites",
        ["Sites in and below it", "Allocs", "Allocated", "At peak", "Live"],
        rows,
    );
}

/**
 * @param {Page} page
 * @param {string} span empty for the root
 */
export function spanDetails({ report, scope, key, range, isOfWindow }, span) {
    const title = span || "all";
    const details =
        scope.spans.find((each) => (each.span ?? "") === span) ??
        (IS_SERVED && span ? answerTo("selection", { ...key, span })?.spans[0] : undefined);
    if (!details)
        return card(
            title,
            IS_SERVED
                ? !isWaiting() && note("There is no such span here.")
                : serveNote("This file has details only of the weightiest spans.", "has all."),
        );
    const whole = "These details are of the whole run.";
    const unfinished = details.unfinished_count;
    return card(
        title,
        range &&
            !isOfWindow &&
            (IS_SERVED ? note(whole) : serveNote(whole, "has those of a window.")),
        unfinished > 0 && note(`${counted(unfinished, "instance")} did not end.`),
        html(
            "div",
            { class: "columns" },
            distributionPart(report, details),
            html("div", {}, sitesPart(details), ...countersPart(details), slowestPart(details)),
        ),
    );
}
