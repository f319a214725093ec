// The heap at a scan, by what retains it.
import { card, emptyState, fill, html, note, numberTable } from "./dom.js";
import { amount, changeOf, formatCount, formatMoment, formatShare } from "./format.js";
import { routeLink, routeText } from "./route.js";
import { choosing, currentSelection, NO_SELECTION, siteChoice, siteLink } from "./selection.js";
import { IS_SERVED, serveNote } from "./server.js";
import { addNode, otherLabel, ROOT_LABEL } from "./tree.js";
import { matchingNodes, nodeSet } from "./tree_search.js";
import { showShare, treeTable } from "./tree_table.js";

/** @typedef {import("./tree.js").TreeNode} TreeNode */

const ROOTS_AT_A_GLANCE = 5;

/** @type {import("./tree_table.js").Column[]} */
const HOLDER_COLUMNS = [
    { key: "retained_bytes", title: "retained", unit: "bytes", of: ({ total }) => total[0] },
    { key: "retained_blocks", title: "blocks", unit: "count", of: ({ total }) => total[1] },
    { key: "gained_bytes", title: "gained", unit: "bytes", of: ({ total }) => total[2] },
    { key: "gained_blocks", title: "blocks gained", unit: "count", of: ({ total }) => total[3] },
];

/** @type {WeakMap<OutlineRow[], TreeNode[]>} */
const linkedHolders = new WeakMap();

/** @param {OutlineRow[]} rows */
function linkHolders(rows) {
    /** @type {TreeNode[]} */
    const nodes = [];
    /** @type {TreeNode[]} */
    const lastAtDepth = [];
    for (const { depth, site, left_out: leftOut, amounts } of rows) {
        const parent = lastAtDepth[depth - 1];
        /** @type {Label} */
        const label = site
            ? [0, site.function + (leftOut ? " …" : ""), 3 + nodes.length]
            : otherLabel(leftOut);
        const costs = { count: 0, self: amounts, total: amounts };
        lastAtDepth[depth] = addNode(nodes, parent, parent ? label : ROOT_LABEL, costs);
        lastAtDepth[depth].site = site;
    }
    linkedHolders.set(rows, nodes);
    return nodes;
}

/** @param {TreeNode} node */
function choosingHolder({ site, depth }) {
    if (!site || !depth) return NO_SELECTION;
    return {
        ...choosing(depth === 1 ? { holder: site.function } : siteChoice(site), "live_bytes"),
        search: routeText("search"),
        sort: routeText("sort"),
        order: routeText("order"),
    };
}

/**
 * @param {number} retained
 * @param {number} gained
 * @param {Unit} unit
 */
function gainOf(retained, gained, unit) {
    return changeOf(retained, retained - gained, unit, "at the earlier scan");
}

/**
 * @param {TreeNode[]} nodes
 * @param {import("./tree_table.js").Column[]} columns
 * @returns {import("./tree_table.js").CellMaker}
 */
function holderCells(nodes, columns) {
    return ({ now }, column, isSorted) => {
        const { key, unit, of } = column;
        const retained = columns[columns.indexOf(column) - 2];
        if (retained) return html("td", {}, gainOf(retained.of(now), of(now), unit));
        const cell = html("td", {}, amount(of(now), unit, key));
        if (isSorted) showShare(cell, of(now), of(nodes[0].now));
        return cell;
    };
}

/** @param {Page} page */
function holderNotes({ scope: { holders }, range, isOfWindow }) {
    const meaning =
        "A root, such as a variable, and below it the lines that allocated the blocks that it " +
        "leads to. Retained is what would be lost if that row went.";
    const moment = formatMoment(holders.time_ns, holders.time_ns / 100);
    return [
        ...[meaning, ...holders.notes].map((text) => note(text)),
        range && !isOfWindow && note(`This is all of the heap at ${moment}, whatever the window.`),
        holders.rows.some(({ left_out: count }) => count) &&
            (IS_SERVED
                ? note(html("code", {}, "spananalyze holders --all"), " has the smallest rows too.")
                : serveNote("This file has only the greatest rows.", "has more.")),
    ];
}

/** @type {View} */
export function holdersView(parent) {
    const { search, scroller, update } = treeTable("Holders");
    const title = html("h2");
    const matched = html("span", { id: "matched", role: "status" });
    const toolbar = html(
        "div",
        { class: "toolbar" },
        html("div", { class: "controls" }, title),
        matched,
        search,
    );
    const remarks = html("div");
    const section = html("section", { class: "card retention" }, toolbar, scroller, remarks);

    return (page) => {
        const { subject, is_compared: isCompared, rows } = page.scope.holders;
        if (!rows.length)
            return fill(parent, card("Holders", emptyState(`Holders are unknown: ${subject}.`)));
        if (!section.isConnected) fill(parent, section);
        const nodes = linkedHolders.get(rows) ?? linkHolders(rows);
        const columns = HOLDER_COLUMNS.slice(0, isCompared ? 4 : 2);
        const selection = currentSelection(page);
        const matches = matchingNodes(nodes, routeText("search"));
        const isMarked = (/** @type {TreeNode} */ { depth, site }) =>
            selection.holder
                ? depth === 1 && site?.function === selection.holder
                : depth > 1 && selection.hasSite(site);
        const marked = nodeSet(
            nodes,
            Uint8Array.from(nodes, (node) => +isMarked(node)),
        );
        fill(title, `Holders in ${subject}`);
        fill(
            matched,
            routeText("search")
                ? `${formatCount(matches.list().length)} matching`
                : !selection.isEmpty && marked.isEmpty && "The selection holds nothing here",
        );
        fill(remarks, ...holderNotes(page));
        update({
            subject: `holders ${subject}`,
            nodes,
            columns,
            usualSort: "retained_bytes",
            sortsByChange: false,
            cell: holderCells(nodes, columns),
            matches,
            marked,
            choosing: choosingHolder,
            open: undefined,
        });
    };
}

/** @param {Page} page */
export function holdersGlance(page) {
    const { subject, is_compared: isCompared, rows } = page.scope.holders;
    const roots = rows
        .flatMap(({ depth, site, amounts }) => (depth === 1 && site ? [{ site, amounts }] : []))
        .slice(0, ROOTS_AT_A_GLANCE);
    if (!roots.length) return undefined;
    const cells = roots.map(({ site, amounts: [bytes, , gained] }) => [
        siteLink(site, { ...choosing({ holder: site.function }, "live_bytes"), view: "holders" }),
        amount(bytes, "bytes"),
        formatShare(bytes, rows[0].amounts[0]),
        ...(isCompared ? [gainOf(bytes, gained, "bytes")] : []),
    ]);
    const titles = ["Holder", "Retained", "Share", ...(isCompared ? ["Gained"] : [])];
    const href = routeLink({ view: "holders", row: null, search: null });
    return card(
        "Who holds the heap",
        numberTable(
            "roots",
            titles,
            cells,
            (index) => roots[index].site.function === routeText("holder"),
        ),
        note(`In ${subject}. `, html("a", { href }, "All holders")),
    );
}
