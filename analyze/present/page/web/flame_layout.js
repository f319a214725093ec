// Where the boxes of a flame graph go.
import { ROW_PX } from "./canvas.js";
import { LATENCY_KEY, lineage } from "./tree.js";
import { treeIndex } from "./tree_search.js";

/** @typedef {import("./tree.js").TreeNode} TreeNode */
/** @typedef {{node: TreeNode, x: number, y: number, width: number}} FlameBox */

const NARROWEST_PX = 1;

/**
 * Each node's width, by id. It is the node's total, except for persistent bytes: what a child
 * returns and its parent frees is missing from the parent's total, yet the child needs the room.
 * So do tasks that wait side by side, whose latencies add up to more than their parent's.
 * @param {TreeNode[]} nodes
 * @param {{index: number, key: string}} metric
 * @param {"now" | "before"} side
 */
export function flameWeights(nodes, { index: metric, key }, side) {
    const weights = new Float64Array(nodes.length);
    for (let id = nodes.length - 1; id >= 0; id--) {
        const { parent, now, before } = nodes[id];
        const costs = side === "before" && before ? before : now;
        // In a bottom-up tree a node's self is its total, and its children only divide it.
        const own = costs.self === costs.total || key === LATENCY_KEY ? 0 : costs.self[metric];
        weights[id] = Math.max(costs.total[metric], weights[id] + own);
        if (parent) weights[parent.id] += weights[id];
    }
    return weights;
}

/**
 * The zoomed node and its ancestors fill the width. A row is laid out when it is first asked for.
 * @param {TreeNode[]} nodes
 * @param {TreeNode} zoomed
 * @param {Float64Array} weights
 * @param {number} widthPx
 */
export function layOutFlame(nodes, zoomed, weights, widthPx) {
    /** @type {FlameBox[][]} */
    const rows = lineage(zoomed).map((node) => [
        { node, x: 0, y: node.depth * ROW_PX, width: widthPx },
    ]);
    const scale = widthPx / (weights[zoomed.id] || 1);
    const isWide = (/** @type {number} */ id) => weights[id] * scale >= NARROWEST_PX;

    const { parents } = treeIndex(nodes);
    const rowCounts = new Uint32Array(nodes.length); // down to each node that is drawn
    let rowCount = (rowCounts[zoomed.id] = rows.length);
    for (let id = zoomed.id + 1; id < nodes.length; id++)
        if (rowCounts[parents[id]] && isWide(id))
            rowCount = Math.max(rowCount, (rowCounts[id] = rowCounts[parents[id]] + 1));

    function addRow() {
        const row = [];
        for (const parent of rows[rows.length - 1]) {
            const children = parent.node.children.filter(({ id }) => isWide(id));
            if (children.length > 1)
                children.sort((a, b) => +a.isOther - +b.isOther || weights[b.id] - weights[a.id]);
            let x = parent.x;
            for (const node of children) {
                const width = weights[node.id] * scale;
                row.push({ node, x, y: parent.y + ROW_PX, width });
                x += width;
            }
        }
        rows.push(row);
    }
    return {
        zoomed,
        weights,
        widthPx,
        rowCount,

        /**
         * Its boxes, from left to right.
         * @param {number} depth
         */
        row(depth) {
            while (rows.length <= Math.min(depth, rowCount - 1)) addRow();
            return rows[depth] ?? [];
        },
    };
}
