// The leak findings, each with its evidence and its growth curve.
import { card, html, note, numberTable, svg } from "./dom.js";
import { amount, formatAmount, formatCount, sourceLine } from "./format.js";
import { routeLink } from "./route.js";

const OPEN_FINDINGS = 4;

/**
 * A link to the span's row of the table.
 * @param {number} path
 * @param {string} text
 */
export function spanLink(path, text) {
    const row = { view: "table", by: "span", span: path };
    const href = routeLink({ ...row, direction: null, row: null, search: null, zoom: null });
    return html("a", { href }, text);
}

/** @param {Suspect} finding */
function growthCurve({ curve, growth_bytes: growth, certainty }) {
    if (!curve.length) return undefined;
    const [start, end] = [curve[0][0], curve[curve.length - 1][0]];
    const most = Math.max(growth, ...curve.map(([, bytes]) => bytes));
    const xOf = (/** @type {number} */ time) => (100 * (time - start)) / (end - start || 1);
    const line = curve
        .map(([time, bytes]) => `${xOf(time)},${100 - (97 * bytes) / (most || 1)}`)
        .join(" ");
    const state = certainty === "proven" ? "lost" : "live";
    const description = `Bytes ${state} over time, on a scale to ${formatAmount(most, "bytes")}`;
    const frame = { viewBox: "0 0 100 100", preserveAspectRatio: "none" };
    return html(
        "figure",
        { class: "curve" },
        html("span", {}, `${formatAmount(most, "bytes")} ${state}`),
        svg(
            "svg",
            { ...frame, role: "img", "aria-label": description },
            svg("polygon", { points: `0,100 ${line} 100,100` }),
            svg("polyline", { points: line }),
        ),
        html(
            "figcaption",
            {},
            amount(start, "ns"),

            amount(end, "ns"),
        ),
    );
}

/**
 * @param {Page} page
 * @param {Finding} finding
 */
function findingPlace({ report, scope }, finding) {
    const hasSeveral = !scope.pid && report.processes.some(({ pid }) => pid !== finding.pid);
    const others = [
        hasSeveral && `pid ${finding.pid}`,
        finding.pool !== "heap" && `pool ${finding.pool}`,
    ];
    return html(
        "span",
        { class: "where" },
        sourceLine(finding.site),
        finding.span !== null &&
            html("span", { class: "place" }, " in ", spanLink(finding.path, finding.span)),
        ...others.map((text) => text && html("span", { class: "place" }, ` · ${text}`)),
    );
}

/** @param {Finding} finding */
function verdictBadge({ verdict, is_runtime: isRuntime }) {
    return html("span", { class: `badge ${verdict}` }, isRuntime ? "runtime" : verdict);
}

/**
 * @param {Page} page
 * @param {Suspect} finding
 */
function suspectRow(page, finding) {
    const frames = finding.stack.map((source) => html("li", {}, sourceLine(source)));
    const growth = html(
        "strong",
        { class: "growth" },
        "+",
        amount(finding.growth_bytes, "bytes", "growth_bytes"),
    );
    const certainty = html("span", { class: `certainty ${finding.certainty}` }, finding.certainty);
    const text = html(
        "div",
        {},
        html("h3", {}, verdictBadge(finding), certainty, growth, findingPlace(page, finding)),
        html(
            "ul",
            {},
            ...finding.evidence.map((sentence) =>
                html("li", {}, sentence.replace(new RegExp(`^${finding.certainty}: `), "")),
            ),
            ...finding.other_sites.map((site) =>
                html("li", {}, "grows in step with ", sourceLine(site)),
            ),
        ),
        html(
            "details",
            {},
            html("summary", {}, "Call stack"),
            html("ol", {}, ...frames, finding.is_stack_cut && html("li", {}, "…")),
        ),
    );
    return html("article", { class: `finding ${finding.verdict}` }, text, growthCurve(finding));
}

/**
 * @param {number} count
 * @param {string} command
 */
function moreNote(count, command) {
    return count > 0 && note(`${formatCount(count)} more: `, html("code", {}, command));
}

/** @param {Page} page */
export function findingsCard(page) {
    const { conclusion, notes, suspects, suspect_count: count } = page.scope.leaks;
    const rows = suspects.map((finding) => suspectRow(page, finding));
    return card(
        conclusion[0].toUpperCase() + conclusion.slice(1),
        ...notes.map((text) => note(text)),
        ...rows.slice(0, OPEN_FINDINGS),
        count > OPEN_FINDINGS &&
            html(
                "details",
                { class: "rest" },
                html("summary", {}, `The other ${formatCount(count - OPEN_FINDINGS)}`),
                ...rows.slice(OPEN_FINDINGS),
                moreNote(count - suspects.length, "spananalyze leaks"),
            ),
    );
}

/** @param {Page} page */
export function healthySitesCard(page) {
    const { others, other_count: count } = page.scope.leaks;
    const rows = others.map((finding) => [
        html("span", {}, verdictBadge(finding), " ", findingPlace(page, finding)),
        amount(finding.held_bytes, "bytes"),
        amount(finding.live_bytes, "bytes"),
    ]);
    if (!rows.length) return undefined;
    return card(
        "Memory that was held, but did not keep growing",
        numberTable("healthy-sites", ["Site", "Held", "Live at the end"], rows),
        moreNote(count - others.length, "spananalyze leaks --all"),
    );
}
