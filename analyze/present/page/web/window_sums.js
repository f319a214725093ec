// What was allocated in the window, what survived it, and what grew, by site or by span.
import { segmented } from "./controls.js";
import { card, html, note, numberTable } from "./dom.js";
import { amount, formatChange, formatRange } from "./format.js";
import { routeChoice, routeLink } from "./route.js";
import { currentSelection, NO_SELECTION, sourceLine, spanLink } from "./selection.js";

/** @typedef {import("./windows.js").WindowSums} WindowSums */
/** @typedef {import("./windows.js").Place} Place */

const WINDOW_ROWS = 12;

/**
 * @param {WindowSums} sums
 * @param {WindowSums["rows"]} rows
 */
export function addUp({ indexes }, rows) {
    /** @param {(row: WindowSums["rows"][0]) => number} of */
    const sum = (of) => rows.reduce((all, row) => all + of(row), 0);
    return {
        allocations: sum(({ costs }) => costs[indexes.allocations]),
        allocated: sum(({ costs }) => costs[indexes.allocated]),
        live: sum(({ costs }) => costs[indexes.live]),
        liveBlocks: sum(({ costs }) => costs[indexes.liveBlocks]),
        grown: sum(({ grown }) => grown),
    };
}

/** @param {number} bytes */
export function growthOf(bytes) {
    const kind = `change ${bytes > 0 ? "more" : bytes < 0 ? "less" : "zero"}`;
    const attributes = { class: kind, "data-key": "grown_bytes", "data-value": bytes };
    return html("span", attributes, formatChange(bytes, "bytes"));
}

/** @param {Place} place */
export function pathOfPlace({ spans }) {
    return spans.map((label) => label[1]).join(" > ");
}

/**
 * @param {Page} page
 * @param {WindowSums} sums
 */
export function windowCard(page, sums) {
    const by = page.run.scope.trees.span ? routeChoice("list", ["site", "span"]) : "site";
    /** @type {Map<Source | string | undefined, WindowSums["rows"]>} */
    const groups = new Map();
    for (const row of sums.rows) {
        const key =
            by === "site"
                ? row.place.site
                : row.place.spans.at(-1)?.[2] === 1
                  ? undefined
                  : pathOfPlace(row.place);
        groups.set(key, groups.get(key) ?? []);
        groups.get(key)?.push(row);
    }
    const named = [...groups]
        .map(([key, rows]) => ({ key, rows, ...addUp(sums, rows) }))
        .filter(({ key, allocated, grown }) => key !== undefined && (allocated || grown))
        .sort((a, b) => Math.abs(b.grown) - Math.abs(a.grown) || b.allocated - a.allocated)
        .slice(0, WINDOW_ROWS);
    const listed = new Set(named.flatMap(({ rows }) => rows));
    const rest = addUp(
        sums,
        sums.rows.filter((row) => !listed.has(row)),
    );
    const all = {
        ...NO_SELECTION,
        view: "table",
        by: by === "site" ? "stack" : "span",
        direction: "up",
    };
    /** @param {Source | string | undefined} key */
    const nameOf = (key) => {
        if (key === undefined)
            return html("a", { href: routeLink({ ...all, metric: "live_bytes" }) }, "other");
        if (typeof key !== "string") return sourceLine(key, "live_bytes");
        return key ? spanLink(key, "live_bytes") : "outside every span";
    };
    const rows = [...named, ...(rest.allocated || rest.grown ? [{ key: undefined, ...rest }] : [])];
    const cells = rows.map(({ key, grown, allocations, allocated, live }) => [
        nameOf(key),
        growthOf(grown),
        amount(live, "bytes", "live_bytes"),
        amount(allocated, "bytes", "allocated_bytes"),
        amount(allocations, "count", "allocations"),
    ]);
    const selection = currentSelection(page);
    /** @param {number} index */
    const isMarked = (index) => {
        const { key } = rows[index];
        return typeof key === "string" ? selection.hasSpan(key) : selection.hasSite(key);
    };
    const meaning = note(
        "Survived: allocated in the window, and not freed by its end. " +
            "Grew: that, less what was freed of older blocks.",
    );
    return card(
        `What grew from ${formatRange(sums.range)}`,
        page.run.scope.trees.span &&
            html(
                "div",
                { class: "toolbar" },
                segmented(
                    "List by",
                    "list",
                    [
                        ["site", "By site"],
                        ["span", "By span"],
                    ],
                    by,
                ),
            ),
        numberTable(
            "grown",
            ["Allocated by", "Grew", "Survived", "Allocated", "Allocations"],
            cells,
            isMarked,
        ),
        meaning,
    );
}
