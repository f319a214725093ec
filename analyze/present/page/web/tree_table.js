// A tree as a table that can be sorted, searched and expanded. Only the rows in sight are in the
// page, so a key costs the same in a tree of any size.
import { button, searchBox } from "./controls.js";
import { arrange, clamp, fill, html, onKeys } from "./dom.js";
import { placeOf } from "./format.js";
import { adjustRoute, navigate, redrawPage, routeChoice, routeNumber, routeText } from "./route.js";
import { METRIC_NAMES, shortName } from "./tree.js";
import { nodeWithKey } from "./tree_search.js";

/** @typedef {import("./tree.js").TreeNode} TreeNode */
/** @typedef {import("./tree.js").NodeCosts} NodeCosts */
/** @typedef {{key: string, title: string, unit: Unit, of: (costs: NodeCosts) => number}} Column */
/** @typedef {(node: TreeNode, column: Column, isSorted: boolean) => HTMLElement} CellMaker */
/**
 * @typedef {object} TableContent
 * @property {string} subject trees of one subject share what is open
 * @property {TreeNode[]} nodes
 * @property {Column[]} columns
 * @property {string} usualSort
 * @property {boolean} sortsByChange
 * @property {CellMaker} cell
 * @property {import("./tree_search.js").NodeSet} matches of the search
 * @property {import("./tree_search.js").NodeSet} marked by the selection
 * @property {(node: TreeNode) => import("./route.js").RouteChanges} choosing
 * @property {((other: TreeNode) => unknown) | undefined} open
 */
/** @typedef {ReturnType<typeof tableState>} TableState */

const OPENING_ROWS = 40;
const MOST_REVEALED = 100;
const INDENTS_A_TURN = 12;
const ROWS_DRAWN_WHOLE = 80;
const SPARE_ROWS = 3;

/** @type {Map<string, Set<number>>} the keys of the open nodes, by subject and search */
const openKeys = new Map();

/**
 * @param {TableContent} content
 * @param {{order: string, nodes: TreeNode[], weights: Float64Array}} [last]
 */
function tableState(content, last) {
    const { nodes, columns, usualSort } = content;
    const sort = routeChoice("sort", [usualSort, "name", ...columns.map(({ key }) => key)]);
    const column = columns.find(({ key }) => key === sort);
    /** @param {TreeNode} node */
    const weigh = ({ now, before }) =>
        !column
            ? 0
            : content.sortsByChange && before
              ? Math.abs(column.of(now) - column.of(before))
              : column.of(now);
    const isReversed = routeText("order") === "reversed";
    const order = [sort, isReversed, content.sortsByChange, routeText("costs")].join();
    const isSame = last?.order === order && last.nodes === nodes;
    const weights = isSame ? last.weights : Float64Array.from(nodes, weigh);
    const row = routeNumber("row", NaN);
    const selected = nodeWithKey(nodes, row) ?? content.marked.weightiest(weights, 1)[0];
    return {
        ...content,
        sort,
        order,
        weights,
        weight: (/** @type {TreeNode} */ { id }) => weights[id],
        isReversed,
        selected,
        search: routeText("search"),
    };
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
 * @param {TreeNode[]} siblings
 */
function sortedSiblings({ weight, isReversed }, siblings) {
    /** @type {(a: TreeNode, b: TreeNode) => number} */
    const order = (a, b) => {
        const [left, right] = [shortName(a.label), shortName(b.label)];
        return weight(b) - weight(a) || +(left > right) - +(left < right);
    };
    return [...siblings].sort(
        (a, b) => +a.isOther - +b.isOther || (isReversed ? order(b, a) : order(a, b)),
    );
}

/**
 * What is open at first: the weightiest nodes, while they fit on a screen.
 * @param {TableState} state
 */
function openingKeys({ nodes: [root], weight }) {
    const open = new Set([root.key]);
    let candidates = root.children;
    for (let rowCount = root.children.length; candidates.length;) {
        const best = candidates.reduce((a, b) => (weight(b) > weight(a) ? b : a));
        rowCount += best.children.length;
        if (rowCount > OPENING_ROWS && weight(best) <= weight(root) / 5) break;
        if (open.size > OPENING_ROWS * 2) break;
        open.add(best.key);
        candidates = [...candidates.filter((node) => node !== best), ...best.children];
    }
    return open;
}

/** @param {TableState} state */
function tableHead({ columns, sort, isReversed }) {
    const cells = [{ key: "name", title: "name" }, ...columns].map(({ key, title }) => {
        const order = key === sort && !isReversed ? "reversed" : null;
        const direction = isReversed === (key === "name") ? "descending" : "ascending";
        const changes = { sort: key, order, ...(key in METRIC_NAMES ? { metric: key } : {}) };
        const sorter = button(`sort-${key}`, title, () => navigate(changes), {
            title: METRIC_NAMES[key],
        });
        return html("th", { scope: "col", "aria-sort": key === sort && direction }, sorter);
    });
    return html("tr", {}, ...cells);
}

/**
 * In a narrow column the namespaces give way before the name does. Overloads get their parameters.
 * @param {TreeNode} node
 * @param {boolean} isMatch
 */
function nameParts({ label, isOther, parent }, isMatch) {
    const name = shortName(label);
    const cut = label[0] ? 0 : name.lastIndexOf("::", name.length - 3) + 1;
    const isOverloaded =
        label[3] &&
        parent?.children.some((other) => other.label !== label && other.label[3] === name);
    const kind = isOther ? "other" : label[0] ? "span" : "function";
    return [
        html(
            isMatch ? "mark" : "span",
            { class: `label ${kind}` },
            cut > 0 && html("span", { class: "scope" }, name.slice(0, cut + 1)),
            html("span", {}, cut ? name.slice(cut + 1) : name),
        ),
        isOverloaded &&
            html(
                "span",
                { class: "place" },
                label[1].slice(label[1].indexOf(name.slice(-8)) + name.slice(-8).length),
            ),
    ];
}

/**
 * @param {TableState} state
 * @param {TreeNode} node
 * @param {boolean} isOpen
 */
function nodeRow(state, node, isOpen) {
    const isBranch = node.children.length > 0 || (node.isOther && Boolean(state.open));
    const indent = node.depth && ((node.depth - 1) % INDENTS_A_TURN) + 1;
    const name = html(
        "div",
        { style: `padding-left:${indent * 11}px` },
        html(
            "span",
            { class: "twist", "aria-hidden": "true" },
            isBranch && (isOpen && !node.isOther ? "▾" : "▸"),
        ),
        node.depth > INDENTS_A_TURN && html("span", { class: "level" }, String(node.depth)),
        ...nameParts(node, state.matches.has(node)),
        node.isUnfinished && html("span", { class: "place" }, "open"),
        node.site?.file && html("span", { class: "place" }, placeOf(node.site)),
    );
    const attributes = {
        id: `row-${node.key}`,
        "aria-level": node.depth + 1,
        "aria-expanded": isBranch && String(isOpen && !node.isOther),
    };
    return html(
        "tr",
        attributes,
        html("th", { scope: "row", title: node.label[1] }, name),
        ...state.columns.map((each) => state.cell(node, each, each.key === state.sort)),
    );
}

/**
 * The parts of a table, for a view to place, and what brings them up to date.
 * @param {string} title
 */
export function treeTable(title) {
    /** @type {TableState} */
    let state;
    /** @type {Set<number>} */
    let open = new Set();
    /** @type {Set<TreeNode>} the search's weightiest matches, and the nodes that lead to them */
    let revealed = new Set();
    /** @type {TreeNode[]} */
    let shown = [];
    let rowPx = 25;
    let drawnRows = "";
    /** All that the cells depend on, beside their node. */
    let look = "";
    /** @type {WeakMap<TreeNode, {key: string, row: HTMLElement}>} a key changes few of the rows */
    const madeRows = new WeakMap();

    const search = searchBox();
    const [head, body] = [html("thead"), html("tbody")];
    const roles = { role: "treegrid", tabindex: 0, "data-main": "", "aria-label": title };
    const table = html("table", { id: "costs", ...roles }, head, body);
    const scroller = html("div", { class: "scroll tall" }, table);

    const heightPx = () => Number.parseFloat(getComputedStyle(scroller).maxHeight);

    function listRows() {
        const pending = [state.nodes[0]];
        shown = [];
        for (let node; (node = pending.pop());) {
            shown.push(node);
            if (!open.has(node.key)) continue;
            const found = revealed.size ? node.children.filter((child) => revealed.has(child)) : [];
            const children = sortedSiblings(state, found.length ? found : node.children);
            for (let i = children.length; i-- > 0;) pending.push(children[i]);
        }
    }

    /** @param {TreeNode} node */
    function rowOf(node) {
        const key = [look, open.has(node.key), state.matches.has(node)].join();
        const made = madeRows.get(node);
        const row = made?.key === key ? made.row : nodeRow(state, node, open.has(node.key));
        madeRows.set(node, { key, row });
        row.classList.toggle("marked", state.marked.has(node));
        if (row.getAttribute("aria-selected") !== String(node === state.selected))
            row.setAttribute("aria-selected", String(node === state.selected));
        return row;
    }

    /**
     * @param {number} topPx
     * @param {boolean} hasChanged
     */
    function drawRows(topPx, hasChanged) {
        const count =
            shown.length <= ROWS_DRAWN_WHOLE
                ? shown.length
                : Math.min(Math.ceil(heightPx() / rowPx) + 2 * SPARE_ROWS, shown.length);
        const first = clamp(Math.floor(topPx / rowPx) - SPARE_ROWS, 0, shown.length - count);
        if (!hasChanged && drawnRows === `${first} ${count}`) return;
        drawnRows = `${first} ${count}`;
        const rows = shown.slice(first, first + count).map(rowOf);
        const spacer = (/** @type {number} */ rowCount) =>
            rowCount > 0 && html("tr", { class: "spacer", style: `height:${rowCount * rowPx}px` });
        arrange(body, [spacer(first), ...rows, spacer(shown.length - first - count)]);
        table.setAttribute("aria-activedescendant", `row-${state.selected?.key ?? 0}`);
        const measuredPx = rows[0].getBoundingClientRect().height;
        if (measuredPx && Math.abs(measuredPx - rowPx) > 0.1) {
            rowPx = measuredPx;
            drawRows(topPx, true);
        }
    }

    /** @param {TreeNode | undefined} node */
    function scrollToRow(node) {
        const index = Math.max(shown.indexOf(node ?? current()), 0);
        const roomPx = heightPx() - 2.5 * rowPx;
        const topPx = () => clamp(scroller.scrollTop, index * rowPx - roomPx, index * rowPx);
        drawRows(topPx(), true);
        scroller.scrollTop = topPx();
    }

    function findOpen() {
        const key = `${state.subject} ${state.search}`;
        revealed = new Set();
        for (const match of state.matches.weightiest(state.weights, MOST_REVEALED))
            for (let at = match; !revealed.has(at); at = at.parent ?? at) revealed.add(at);
        for (const old of openKeys.keys())
            if (!old.endsWith(" ") && old !== key) openKeys.delete(old);
        open = openKeys.get(key) ?? (revealed.size ? new Set() : openingKeys(state));
        openKeys.set(key, open);
        for (const { parent } of revealed) if (parent) open.add(parent.key);
    }

    const current = () => state.selected ?? state.nodes[0];
    const choosing = (/** @type {TreeNode} */ node) => ({ ...state.choosing(node), row: node.key });
    const select = (/** @type {TreeNode | undefined} */ node) =>
        node && adjustRoute(choosing(node));
    /** @param {TreeNode} node */
    function toggle(node) {
        if (node.isOther) {
            state.open?.(node);
            return redrawPage();
        }
        if (!open.delete(node.key)) open.add(node.key);
        listRows();
        drawRows(scroller.scrollTop, true);
    }
    const step = (/** @type {number} */ rows) => () =>
        select(shown[clamp(shown.indexOf(current()) + rows, 0, shown.length - 1)]);

    onKeys(table, {
        ArrowDown: step(1),
        ArrowUp: step(-1),
        PageDown: step(20),
        PageUp: step(-20),
        Home: step(-Infinity),
        End: step(Infinity),
        Enter: () =>
            document.activeElement instanceof HTMLButtonElement
                ? document.activeElement.click()
                : toggle(current()),
        ArrowRight: () =>
            open.has(current().key) && !current().isOther
                ? step(+(current().children.length > 0))()
                : toggle(current()),
        ArrowLeft: () =>
            open.has(current().key) && current().children.length
                ? toggle(current())
                : select(current().parent),
    });
    table.addEventListener("click", ({ target }) => {
        const clicked = /** @type {Element} */ (target);
        const id = clicked.closest("tr[id]")?.id;
        const node = shown.find(({ key }) => id === `row-${key}`);
        if (!node) return;
        if (clicked.matches(".twist") || node === state.selected) toggle(node);
        else navigate(choosing(node));
    });
    scroller.addEventListener("scroll", () => drawRows(scroller.scrollTop, false));

    /** @param {TableContent} content */
    function update(content) {
        const old = /** @type {TableState | undefined} */ (state);
        state = tableState(content, old);
        const isNew = old?.nodes !== state.nodes || old.search !== state.search;
        const hasMoved =
            old?.selected?.key !== state.selected?.key || old?.subject !== state.subject;
        if (isNew) findOpen();
        const openCount = open.size;
        for (let above = state.selected?.parent; above && (hasMoved || isNew); above = above.parent)
            open.add(above.key);
        if (isNew || open.size !== openCount || old?.order !== state.order) listRows();
        search.value = state.search;
        const oldLook = look;
        const choices = [routeText("costs"), document.documentElement.dataset.theme];
        look = [
            ...state.columns.map(({ key }) => key),
            state.sort,
            state.isReversed,
            ...choices,
        ].join();
        if (look !== oldLook) fill(head, tableHead(state));
        if (isNew && state.search) scrollToRow(shown.find((node) => state.matches.has(node)));
        else if (hasMoved || old?.search !== state.search) scrollToRow(current());
        else drawRows(scroller.scrollTop, true);
        return state;
    }

    return { search, scroller, update };
}
