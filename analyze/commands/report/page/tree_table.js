// A tree as a table that can be sorted, searched and expanded.
import { button, searchBox } from "./controls.js";
import { fill, html, onKeys } from "./dom.js";
import { formatCount } from "./format.js";
import { adjustRoute, navigate, routeChoice, routeNumber, routeText } from "./route.js";
import { lineage, matchingNodes, METRIC_NAMES, shortName } from "./tree.js";

/** @typedef {import("./tree.js").TreeNode} TreeNode */
/** @typedef {import("./tree.js").NodeCosts} NodeCosts */
/** @typedef {{key: string, title: string, unit: Unit, of: (costs: NodeCosts) => number}} Column */
/** @typedef {(node: TreeNode, column: Column, isSorted: boolean) => HTMLElement} CellMaker */
/** @typedef {ReturnType<typeof tableState>} TableState */

const OPENING_ROWS = 40;
const CHILDREN_AT_ONCE = 100;
const MOST_REVEALED_ROWS = 300;
const MOST_INDENTS = 24;

/**
 * With what the route chooses.
 * @param {TreeNode[]} nodes
 * @param {Column[]} columns
 * @param {string} usualSort
 * @param {CellMaker} cell
 */
export function tableState(nodes, columns, usualSort, cell) {
    const sort = routeChoice("sort", [usualSort, "name", ...columns.map(({ key }) => key)]);
    const path = routeNumber("span", NaN);
    const selected = nodes[routeNumber("row", -1)] ?? nodes.find((node) => node.path === path);
    const isReversed = routeText("order") === "reversed";
    return { nodes, columns, cell, sort, isReversed, selected, search: routeText("search") };
}

/**
 * @param {HTMLElement} cell
 * @param {number} part
 * @param {number} whole
 */
export function showShare(cell, part, whole) {
    cell.className = "bar";
    cell.style.setProperty("--share", `${whole ? (100 * part) / whole : 0}%`);
}

/**
 * @param {TableState} state
 * @param {TreeNode} node
 */
function sortedChildren({ columns, sort, isReversed }, node) {
    const column = columns.find(({ key }) => key === sort);
    /** @type {(a: TreeNode, b: TreeNode) => number} */
    const order = (a, b) =>
        (column ? column.of(b.now) - column.of(a.now) : 0) ||
        shortName(a.label).localeCompare(shortName(b.label));
    return [...node.children].sort(
        (a, b) => +a.isOther - +b.isOther || (isReversed ? order(b, a) : order(a, b)),
    );
}

/**
 * What is open at first: the weightiest nodes, which come first, while they fit on a screen.
 * @param {TreeNode[]} nodes
 * @param {TreeNode[]} musts open however many rows that takes
 */
function openingNodes(nodes, musts) {
    const open = new Set([nodes[0], ...musts]);
    let rowCount = nodes[0].children.length;
    for (const node of nodes) {
        if (!node.parent || !open.has(node.parent)) continue;
        if (rowCount + node.children.length > OPENING_ROWS) break;
        open.add(node);
        rowCount += node.children.length;
    }
    return open;
}

/** @param {TableState} state */
function tableHead({ columns, sort, isReversed }) {
    const cells = [{ key: "name", title: "name" }, ...columns].map(({ key, title }) => {
        const order = key === sort && !isReversed ? "reversed" : null;
        const direction = isReversed === (key === "name") ? "descending" : "ascending";
        const sorter = button(`sort-${key}`, title, () => navigate({ sort: key, order }), {
            title: METRIC_NAMES[key],
        });
        return html("th", { scope: "col", "aria-sort": key === sort && direction }, sorter);
    });
    return html("thead", {}, html("tr", {}, ...cells));
}

/** @param {TreeNode} node */
function indentOf(node) {
    return `padding-left:${6 + Math.min(node.depth, MOST_INDENTS) * 12}px`;
}

/**
 * @param {TableState} state
 * @param {TreeNode} node
 * @param {boolean} isOpen
 * @param {boolean} isMatch
 */
function nodeRow(state, node, isOpen, isMatch) {
    const isBranch = node.children.length > 0;
    const kind = node.isOther ? "other" : node.label[0] ? "span" : "function";
    const name = html(
        "th",
        { scope: "row", style: indentOf(node), title: node.label[1] },
        html("span", { class: "twist", "aria-hidden": "true" }, isBranch && (isOpen ? "▾" : "▸")),
        node.depth > MOST_INDENTS && html("span", { class: "level" }, String(node.depth)),
        html(isMatch ? "mark" : "span", { class: `label ${kind}` }, shortName(node.label)),
        node.place && html("span", { class: "place" }, ` ${node.place}`),
    );
    const attributes = {
        id: `row-${node.id}`,
        tabindex: node === (state.selected ?? state.nodes[0]) ? 0 : -1,
        "aria-level": node.depth + 1,
        "aria-expanded": isBranch && String(isOpen),
        "aria-selected": String(node === state.selected),
    };
    return html(
        "tr",
        attributes,
        name,
        ...state.columns.map((each) => state.cell(node, each, each.key === state.sort)),
    );
}

/**
 * The parts of a table, for a view to place, and what brings them up to date.
 * @param {string} title
 * @param {TableState} state
 * @param {TreeNode[]} openAtFirst
 */
export function treeTable(title, state, openAtFirst = []) {
    /** @type {Set<TreeNode>} */
    let open = new Set();
    /** @type {Set<TreeNode>} the search's matches, and the nodes that lead to them */
    let revealed = new Set();
    /** @type {Set<TreeNode>} */
    let matches = new Set();
    /** @type {Map<TreeNode, number>} */
    const childLimits = new Map();
    /** @type {TreeNode[]} */
    let shown = [];

    const search = searchBox();
    const matched = html("span", { id: "matched", role: "status" });
    const table = html("table", { id: "costs", role: "treegrid", "aria-label": title });

    /**
     * @param {TreeNode} node
     * @param {number} limit
     * @param {number} hiddenCount
     */
    function moreRow(node, limit, hiddenCount) {
        const more = button(`more-${node.id}`, `${formatCount(hiddenCount)} more…`, () => {
            childLimits.set(node, limit * 2);
            drawRows();
        });
        return html("tr", {}, html("th", { style: indentOf(node.children[0]) }, more));
    }

    function drawRows() {
        const body = html("tbody");
        const hadFocus = table.tBodies[0]?.contains(document.activeElement);
        const toSelected = new Set(state.selected ? lineage(state.selected) : []);
        /** @type {(TreeNode | HTMLElement)[]} */
        const pending = [state.nodes[0]];
        shown = [];
        for (let node; (node = pending.pop());) {
            if (node instanceof HTMLElement) {
                body.append(node);
                continue;
            }
            shown.push(node);
            body.append(nodeRow(state, node, open.has(node), matches.has(node)));
            if (!open.has(node)) continue;
            let children = sortedChildren(state, node);
            if (state.search && children.some((child) => revealed.has(child)))
                children = children.filter((child) => revealed.has(child));
            const limit = childLimits.get(node) ?? CHILDREN_AT_ONCE;
            const listed = children.filter(
                (child, i) => i < limit || child.isOther || toSelected.has(child),
            );
            if (listed.length < children.length)
                pending.push(moreRow(node, limit, children.length - listed.length));
            pending.push(...listed.reverse());
        }
        fill(table, tableHead(state), body);
        if (hadFocus) document.getElementById(`row-${state.selected?.id ?? 0}`)?.focus();
    }

    function revealMatches() {
        matches = new Set(matchingNodes(state.nodes, state.search));
        revealed = new Set();
        open = matches.size ? new Set() : openingNodes(state.nodes, openAtFirst);
        for (const match of matches) {
            if (revealed.size > MOST_REVEALED_ROWS) break;
            for (const node of lineage(match)) {
                revealed.add(node);
                if (node.parent) open.add(node.parent);
            }
        }
        const shownCount = [...matches].filter((node) => revealed.has(node)).length;
        const rest = shownCount < matches.size ? `, the ${shownCount} largest shown` : "";
        fill(matched, state.search && `${formatCount(matches.size)} matching${rest}`);
    }

    const current = () => state.selected ?? state.nodes[0];
    const select = (/** @type {TreeNode | undefined} */ node) =>
        node && adjustRoute({ row: node.id, span: null });
    /** @param {TreeNode} node */
    function toggle(node) {
        if (!open.delete(node)) open.add(node);
        drawRows();
    }

    onKeys(table, {
        ArrowDown: () => select(shown[shown.indexOf(current()) + 1]),
        ArrowUp: () => select(shown[shown.indexOf(current()) - 1]),
        ArrowRight: () => open.has(current()) || toggle(current()),
        ArrowLeft: () =>
            open.has(current()) && current().children.length
                ? toggle(current())
                : select(current().parent),
        Home: () => select(shown[0]),
        End: () => select(shown[shown.length - 1]),
    });
    table.addEventListener("click", ({ target }) => {
        const clicked = /** @type {Element} */ (target);
        const node = state.nodes[Number(clicked.closest("tr[id]")?.id.slice("row-".length))];
        if (!node) return;
        if (clicked.matches(".twist") || node === state.selected) toggle(node);
        else navigate({ row: node.id, span: null });
    });

    /** @param {TableState} next */
    function update(next) {
        const old = state;
        state = next;
        const { selected } = state;
        const isNew = !shown.length || old.nodes !== state.nodes;
        if (isNew || old.search !== state.search) revealMatches();
        for (let above = selected?.parent; above; above = above.parent) open.add(above);
        search.value = state.search;
        drawRows();
        if (selected && (isNew || selected !== old.selected))
            document.getElementById(`row-${selected.id}`)?.scrollIntoView({ block: "nearest" });
    }

    return { search, matched, scroller: html("div", { class: "scroll tall" }, table), update };
}
