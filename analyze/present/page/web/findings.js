// The leak findings, each with its evidence and its growth curve.
import { card, foldout, html, note, numberTable, svg } from "./dom.js";
import {
    amount,
    counted,
    formatAmount,
    formatCount,
    formatShare,
    marginOf,
    placeOf,
} from "./format.js";
import { routeLink } from "./route.js";
import { choosing, currentSelection, siteChoice, siteLink, spanLink } from "./selection.js";
import { IS_SERVED, serveNote } from "./server.js";

const OPEN_FINDINGS = 4;

/** @param {Finding} finding */
function metricOf({ live_bytes: live, held_bytes: held }) {
    return live >= held / 2 ? "live_bytes" : "peak_bytes";
}

/** @param {Finding} finding */
function poolOf({ pool }) {
    return { pool: pool === "heap" ? null : pool };
}

/**
 * The changes of the route that show the finding's memory, or the part of it that passes `site`.
 * @param {Finding} finding
 */
function choosingFinding(finding, site = finding.site) {
    return {
        ...choosing({ ...siteChoice(site), span: finding.span ?? "" }, metricOf(finding)),
        ...poolOf(finding),
    };
}

/**
 * @param {Page} page
 * @param {Finding} finding
 */
function isSelected(page, { site, span }) {
    const selection = currentSelection(page);
    if (!selection.span) return selection.hasSite(site);
    return selection.hasSpan(span) && (!selection.function || selection.hasSite(site));
}

/** @param {Suspect} finding */
function growthCurve(finding) {
    const { curve, growth_bytes: growth, certainty } = finding;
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
        html(
            "a",
            { href: routeLink({ ...choosingFinding(finding), view: "heap" }) },
            svg(
                "svg",
                { ...frame, role: "img", "aria-label": description },
                svg("polygon", { points: `0,100 ${line} 100,100` }),
                svg("polyline", { points: line }),
            ),
        ),
        html("figcaption", {}, amount(start, "ns"), amount(end, "ns")),
    );
}

/**
 * @param {Page} page
 * @param {Finding} finding
 */
function findingPlace({ report, scope }, finding) {
    const hasSeveral = !scope.pid && report.processes.some(({ pid }) => pid !== finding.pid);
    const others = [
        finding.process_count > 1 && `in ${formatCount(finding.process_count)} processes`,
        hasSeveral && `${finding.process_count > 1 ? "the most in " : ""}pid ${finding.pid}`,
        finding.pool !== "heap" && `pool ${finding.pool}`,
    ];
    return html(
        "span",
        { class: "where" },
        siteLink(finding.site, choosingFinding(finding)),
        finding.span !== null &&
            html(
                "span",
                { class: "place" },
                " in ",
                spanLink(finding.span, metricOf(finding), poolOf(finding)),
            ),
        ...others.map((text) => text && html("span", { class: "place" }, ` · ${text}`)),
    );
}

/** @param {Finding} finding */
function verdictBadge({ verdict, is_runtime: isRuntime }) {
    return html("span", { class: `badge ${verdict}` }, isRuntime ? "runtime" : verdict);
}

/**
 * A frame that is on the way to it already is a turn of a recursion, and is only counted. Frames
 * are indented where the callers branch.
 * @param {Suspect} finding
 */
function callerList(finding) {
    const [whole, ...rows] = finding.callers;
    /** @type {{name: string, indent: number, bytes: number}[]} by depth */
    const way = [{ name: "", indent: 0, bytes: whole.amounts[0] }];
    const list = html("ol", { class: "callers" });
    let repeats = 0;
    for (const {
        depth,
        site,
        left_out: leftOut,
        amounts: [bytes],
    } of rows) {
        const name = site ? `${site.function} ${placeOf(site)}` : "";
        way.length = depth;
        const above = way[depth - 1];
        const isBranch = bytes < above.bytes;
        const isRepeat = !isBranch && way.some((frame) => frame.name === name);
        const indent = above.indent + +isBranch;
        way.push({ name, indent, bytes });
        repeats = isRepeat ? repeats + 1 : 0;
        if (repeats > 1) list.lastChild?.remove();
        list.append(
            html(
                "li",
                { style: `padding-left:${Math.min(indent, 8) * 14}px` },
                isBranch && html("strong", {}, `${formatShare(bytes, whole.amounts[0])} `),
                isRepeat
                    ? `↻ ${counted(repeats, "more frame")} of this recursion`
                    : site
                      ? siteLink(site, choosingFinding(finding, site))
                      : counted(leftOut, "other caller"),
                site && leftOut > 0 && " …",
            ),
        );
    }
    return list;
}

/**
 * @param {Page} page
 * @param {Suspect} finding
 */
function suspectRow(page, finding) {
    const growth = html(
        "strong",
        { class: "growth" },
        "+",
        amount(finding.growth_bytes, "bytes", "growth_bytes"),
        marginOf(finding.growth_error, "bytes"),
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
                html(
                    "li",
                    {},
                    "grows in step with ",
                    siteLink(site, choosingFinding(finding, site)),
                ),
            ),
        ),
        foldout(
            JSON.stringify([finding.site, finding.span, finding.verdict]),
            {},
            "Call stack",
            callerList(finding),
        ),
    );
    const kind = `finding ${finding.verdict}${isSelected(page, finding) ? " marked" : ""}`;
    return html("article", { class: kind }, text, growthCurve(finding));
}

/** @param {number} count */
function moreNote(count) {
    const command = html("code", {}, "spananalyze leaks --all");
    return count > 0 && note(`${formatCount(count)} more: `, command);
}

/** @param {Page} page */
export function findingsCard(page) {
    const { conclusion, notes, suspects, more_suspects: more } = page.scope.leaks;
    const rows = suspects.map((finding) => suspectRow(page, finding));
    const rest = rows.slice(OPEN_FINDINGS);
    const open = rest.some((row) => row.matches(".marked"));
    const whole = "These findings are of the whole run.";
    return card(
        conclusion[0].toUpperCase() + conclusion.slice(1),
        page.range &&
            !page.isOfWindow &&
            (IS_SERVED ? note(whole) : serveNote(whole, "judges a window.")),
        ...notes.map((text) => note(text)),
        ...rows.slice(0, OPEN_FINDINGS),
        rest.length > 0 &&
            foldout(
                "other findings",
                { class: "rest", open },
                `The other ${formatCount(rest.length + more)}`,
                ...rest,
                moreNote(more),
            ),
    );
}

/** @param {Page} page */
export function healthySitesCard(page) {
    const { others, more_others: more } = page.scope.leaks;
    const rows = others.map((finding) => [
        html("span", {}, verdictBadge(finding), " ", findingPlace(page, finding)),
        amount(finding.held_bytes, "bytes"),
        amount(finding.live_bytes, "bytes"),
    ]);
    if (!rows.length) return undefined;
    return card(
        "Memory that was held, but did not keep growing",
        numberTable("healthy-sites", ["Site", "Held", "Live at the end"], rows, (index) =>
            isSelected(page, others[index]),
        ),
        moreNote(more),
    );
}
