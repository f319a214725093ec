// What the user has chosen, which every view marks: a function or one of its lines, a span, both as
// in a finding, or a holder. It is kept by name, so it holds in any window, process and pool.
import { html } from "./dom.js";
import { placeOf, withLine } from "./format.js";
import { routeLink, routeText } from "./route.js";

/** @typedef {{function: string, line: string, span: string, holder: string}} Chosen */
/** @typedef {ReturnType<typeof currentSelection>} PageSelection */
/** @typedef {import("./route.js").RouteChanges} RouteChanges */

export const NO_SELECTION = { function: null, line: null, span: null, holder: null, row: null };

/**
 * A holder's name may begin with its container, as in "map node in remember".
 * @param {string} name
 */
export function withoutContainer(name) {
    return name.replace(/^[a-z ]+ in /, "");
}

/**
 * The functions that allocated what a root holds.
 * @param {OutlineRow[]} rows
 * @param {string} holder
 */
function functionsHeldBy(rows, holder) {
    let isInside = false;
    return rows.flatMap(({ depth, site }) => {
        if (depth === 1) isInside = site?.function === holder;
        return isInside && depth > 1 && site ? [withoutContainer(site.function)] : [];
    });
}

/** @param {Page} page */
export function currentSelection({ scope }) {
    const [name, line, span, holder] = ["function", "line", "span", "holder"].map(routeText);
    const ofSpan = scope.spans.find((details) => details.span === span)?.sites ?? [];
    /** Also those that a holder holds, or that allocate in a span. */
    const functions = new Set(
        name
            ? [name]
            : holder
              ? functionsHeldBy(scope.holders.rows, holder)
              : ofSpan.map(({ site }) => site.function),
    );
    return {
        function: name,
        line,
        span,
        holder,
        functions,
        key: JSON.stringify([name, line, span, holder]),
        isEmpty: !name && !span && !holder,

        /** @param {Source | undefined} site */
        hasSite: (site) =>
            Boolean(site && functions.has(withoutContainer(site.function))) &&
            (!line || (site && placeOf(site)) === line),

        /** @param {string | null | undefined} path of a span, which may be below the chosen one */
        hasSpan: (path) =>
            Boolean(span) && (path === span || Boolean(path?.startsWith(`${span} > `))),
    };
}

/**
 * The changes of the route that choose something, and show it in the trees.
 * @param {Partial<Chosen>} chosen
 * @param {string} [metric] that matters for it
 * @returns {RouteChanges}
 */
export function choosing(chosen, metric) {
    const by = !chosen.span ? "stack" : chosen.function ? "both" : "span";
    const resets = { direction: null, zoom: null, search: null, sort: null, order: null };
    return { ...NO_SELECTION, ...chosen, ...resets, by, ...(metric ? { metric } : {}) };
}

/**
 * @param {Source} site
 * @returns {Partial<Chosen>}
 */
export function siteChoice(site) {
    return { function: withoutContainer(site.function), line: placeOf(site) ?? "" };
}

/**
 * A function and its line. The first chooses it, and the second also shows its source.
 * @param {Source} site
 * @param {RouteChanges} changes
 */
export function siteLink(site, changes) {
    const place = placeOf(site);
    const title = site.file ? withLine(site.file, site.line) : undefined;
    return html(
        "span",
        { class: "source", title },
        html("a", { href: routeLink(changes) }, html("code", {}, site.function)),
        place && " ",
        place &&
            html("a", { class: "place", href: routeLink({ ...changes, source: "on" }) }, place),
    );
}

/**
 * @param {Source} site
 * @param {string} metric
 */
export function sourceLine(site, metric) {
    return siteLink(site, choosing(siteChoice(site), metric));
}

/**
 * A link to the span's row of the table.
 * @param {string} span
 * @param {string} metric
 * @param {RouteChanges} changes
 */
export function spanLink(span, metric, changes = {}) {
    const href = routeLink({ ...choosing({ span }, metric), view: "table", ...changes });
    return html("a", { class: "span-link", href }, span);
}
