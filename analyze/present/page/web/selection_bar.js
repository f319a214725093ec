// The bar below every view that says what is selected, and shows its source code.
import { button } from "./controls.js";
import { fill, html, note } from "./dom.js";
import { amount, placeOf } from "./format.js";
import { navigate, routeLink, routeText } from "./route.js";
import { currentSelection, NO_SELECTION } from "./selection.js";
import { answerTo, IS_SERVED, serveNote } from "./server.js";

/** @typedef {import("./selection.js").PageSelection} PageSelection */

const CONTEXT_LINES = 4;
const MOST_EXCERPTS = 4;
const SITE_COLUMNS = /** @type {const} */ ([
    ["allocated_bytes", "allocated"],
    ["peak_bytes", "at peak"],
    ["live_bytes", "live"],
]);

/**
 * The lines around the chosen sites, with the bytes of every site among them.
 * @param {Excerpt} excerpt
 * @param {SiteCosts[]} sites all of that file
 * @param {SiteCosts[]} chosen
 */
function excerptTable({ file, why_not: whyNot, lines }, sites, chosen) {
    if (whyNot) return note(html("code", {}, file), ` is not shown: ${whyNot}.`);
    const near = lines.filter(([number]) =>
        chosen.some(({ site }) => Math.abs(site.line - number) <= CONTEXT_LINES),
    );
    const rows = near.map(([number, text], i) => {
        const here = sites.filter(({ site }) => site.line === number);
        const cells = SITE_COLUMNS.map(([key]) =>
            html(
                "td",
                {},
                here.length > 0 &&
                    amount(
                        here.reduce((sum, costs) => sum + costs[key], 0),
                        "bytes",
                        key,
                    ),
            ),
        );
        const kinds = [
            chosen.some(({ site }) => site.line === number) && "marked",
            i > 0 && near[i - 1][0] < number - 1 && "gap",
        ];
        return html(
            "tr",
            { class: kinds.filter(Boolean).join(" ") },
            ...cells,
            html("td", { class: "place" }, String(number)),
            html("td", { class: "code" }, text),
        );
    });
    const titles = [
        ...SITE_COLUMNS.map(([, title]) => html("th", {}, title)),
        html("th"),
        html("th", { class: "code" }, file),
    ];
    return html(
        "table",
        { class: "excerpt" },
        html("thead", {}, html("tr", {}, ...titles)),
        html("tbody", {}, ...rows),
    );
}

/**
 * @param {Page} page
 * @param {PageSelection} selection
 * @returns {import("./dom.js").Child[]}
 */
function sourceParts({ scope, key, range, isOfWindow }, selection) {
    const known =
        IS_SERVED && selection.function
            ? answerTo("selection", { ...key, function: selection.function })
            : scope;
    if (!known) return [];
    if (!known.sources)
        return [
            note(
                "This file has no source code. ",
                html("code", {}, "spananalyze report --source"),
                " embeds it, and ",
                html("code", {}, "spananalyze serve"),
                " shows it.",
            ),
        ];
    const ofFunction = known.sites.filter(({ site }) => selection.functions.has(site.function));
    const atLine = ofFunction.filter(({ site }) => placeOf(site) === selection.line);
    const chosen = atLine.length ? atLine : ofFunction;
    const excerpts = known.sources.filter(({ file }) =>
        chosen.some(({ site }) => site.file === file),
    );
    if (!chosen.length && !IS_SERVED && known.sites.length < known.site_count)
        return [serveNote("This file has the source only of the weightiest sites.", "has all.")];
    if (!excerpts.length)
        return [
            note(
                chosen.length
                    ? "Its file and line are unknown: the program has no debug information."
                    : "No line of it allocates, other than through the functions that it calls.",
            ),
        ];
    /** @type {(sites: SiteCosts[], file: string) => SiteCosts[]} */
    const inFile = (sites, file) => sites.filter(({ site }) => site.file === file);
    return [
        ...excerpts
            .slice(0, MOST_EXCERPTS)
            .map((each) =>
                excerptTable(each, inFile(known.sites, each.file), inFile(chosen, each.file)),
            ),
        range && !isOfWindow && note("These bytes are of the whole run."),
    ];
}

/**
 * @param {Page} page
 * @param {HTMLElement} bar
 */
export function drawSelectionBar(page, bar) {
    const selection = currentSelection(page);
    bar.hidden = selection.isEmpty;
    if (selection.isEmpty) return fill(bar);
    const showsSource = routeText("source") === "on";
    const title = html(
        "div",
        { class: "chosen" },
        html("span", { class: "swatch selected" }),
        selection.holder && html("code", {}, `held by ${selection.holder}`),
        selection.function && html("code", {}, selection.function),
        selection.line && html("span", { class: "place" }, ` ${selection.line}`),
        selection.span && html("span", {}, selection.function && " in ", selection.span),
    );
    const views = [
        ["heap", "Heap"],
        ["holders", "Holders"],
        ["flame", "Flame graph"],
        ["table", "Table"],
    ];
    const toolbar = html(
        "div",
        { class: "toolbar" },
        title,
        ...views.map(
            ([view, name]) =>
                view !== routeText("view") && html("a", { href: routeLink({ view }) }, name),
        ),
        button("show-source", "Source", () => navigate({ source: showsSource ? null : "on" }), {
            "aria-pressed": String(showsSource),
        }),
        button("clear-selection", "✕", () => navigate(NO_SELECTION), {
            "aria-label": "Clear the selection",
        }),
    );
    fill(
        bar,
        toolbar,
        showsSource && html("div", { id: "source" }, ...sourceParts(page, selection)),
    );
}
