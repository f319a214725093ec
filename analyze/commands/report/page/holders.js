// The heap at a scan, by what retains it.
import { card, emptyState, fill, html, note, numberTable } from "./dom.js";
import { amount, changeOf, formatCount, formatShare, placeOf, sourceLine } from "./format.js";
import { routeLink } from "./route.js";
import { showShare, tableState, treeTable } from "./tree_table.js";

const ROOTS_AT_A_GLANCE = 5;
// A real program has too many roots for a screen, so the rows above this share start open.
const OPEN_SHARE = 0.2;

/** @type {import("./tree_table.js").Column[]} */
const HOLDER_COLUMNS = [
    { key: "retained_bytes", title: "retained", unit: "bytes", of: ({ total }) => total[0] },
    { key: "retained_blocks", title: "blocks", unit: "count", of: ({ total }) => total[1] },
    { key: "gained_bytes", title: "gained", unit: "bytes", of: ({ total }) => total[2] },
    { key: "gained_blocks", title: "blocks gained", unit: "count", of: ({ total }) => total[3] },
];

/**
 * The weightiest first, as a table wants them, and numbered in that order.
 * @param {HolderRow[]} rows
 */
function linkHolders(rows) {
    /** @type {import("./tree.js").TreeNode[]} */
    const lastAtDepth = [];
    const nodes = rows.map(({ depth, site, left_out: leftOut, amounts }) => {
        const mark = leftOut ? " …" : "";
        const name = site ? site.function + mark : `other (${formatCount(leftOut)})`;
        const parent = depth ? lastAtDepth[depth - 1] : undefined;
        lastAtDepth[depth] = {
            id: 0,
            parent,
            children: [],
            depth,
            label: [depth ? 0 : 1, name],
            isOther: !site,
            path: -1,
            place: site && placeOf(site),
            now: { count: 0, self: amounts, total: amounts },
            before: undefined,
        };
        parent?.children.push(lastAtDepth[depth]);
        return lastAtDepth[depth];
    });
    nodes.sort((a, b) => b.now.total[0] - a.now.total[0]);
    nodes.forEach((node, id) => (node.id = id));
    return nodes;
}

/**
 * @param {number} retained
 * @param {number} gained
 * @param {Unit} unit
 */
function gainOf(retained, gained, unit) {
    return changeOf(retained, retained - gained, unit, "at the earlier scan");
}

/** @type {View} */
export function holdersView({ scope }, parent) {
    const { subject, is_compared: isCompared, notes, rows } = scope.holders;
    if (!rows.length)
        return () => fill(parent, card("Holders", emptyState(`Holders are unknown: ${subject}.`)));
    const nodes = linkHolders(rows);
    const columns = HOLDER_COLUMNS.slice(0, isCompared ? 4 : 2);
    /** @type {import("./tree_table.js").CellMaker} */
    const holderCell = ({ now }, column, isSorted) => {
        const { key, unit, of } = column;
        const retained = columns[columns.indexOf(column) - 2];
        if (retained) return html("td", {}, gainOf(retained.of(now), of(now), unit));
        const cell = html("td", {}, amount(of(now), unit, key));
        if (isSorted) showShare(cell, of(now), of(nodes[0].now));
        return cell;
    };
    const state = () => tableState(nodes, columns, "retained_bytes", holderCell);
    const weighty = nodes.filter(({ now }) => now.total[0] > OPEN_SHARE * nodes[0].now.total[0]);
    const { search, matched, scroller, update } = treeTable("Holders", state(), weighty);
    const title = html("div", { class: "controls" }, html("h2", {}, `Holders in ${subject}`));
    const meaning =
        "A root, such as a variable, and below it the lines that allocated the blocks that it " +
        "leads to. Retained is what would be lost if that row went.";
    const toolbar = html("div", { class: "toolbar" }, title, matched, search);
    const remarks = [meaning, ...notes].map((text) => note(text));
    fill(parent, html("section", { class: "card retention" }, toolbar, scroller, ...remarks));
    return () => update(state());
}

/** @param {Page} page */
export function holdersGlance({ scope }) {
    const { subject, is_compared: isCompared, rows } = scope.holders;
    const roots = rows.flatMap(({ depth, site, amounts: [bytes, , gained] }) => {
        if (depth !== 1 || !site) return [];
        const share = formatShare(bytes, rows[0].amounts[0]);
        const gains = isCompared ? [gainOf(bytes, gained, "bytes")] : [];
        return [[sourceLine(site), amount(bytes, "bytes"), share, ...gains]];
    });
    if (!roots.length) return undefined;
    const titles = ["Holder", "Retained", "Share", ...(isCompared ? ["Gained"] : [])];
    const href = routeLink({ view: "holders", row: null, span: null, search: null });
    return card(
        "Who holds the heap",
        numberTable("roots", titles, roots.slice(0, ROOTS_AT_A_GLANCE)),
        note(`In ${subject}. `, html("a", { href }, "All holders")),
    );
}
