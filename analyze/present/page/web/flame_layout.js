// Where the boxes of a flame graph go.
import { ROW_PX } from "./canvas.js";
import { LATENCY_KEY, lineage } from "./tree.js";

/** @typedef {import("./tree.js").TreeNode} TreeNode */
/** @typedef {{node: TreeNode, x: number, y: number, width: number}} FlameBox */

const NARROWEST_PX = 0.5;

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
 * Rows of boxes, each from left to right. The zoomed node and its ancestors fill the width.
 * @param {TreeNode} zoomed
 * @param {Float64Array} weights
 * @param {number} widthPx
 */
export function layOutFlame(zoomed, weights, widthPx) {
    /** @type {FlameBox[][]} */
    const rows = lineage(zoomed).map((node) => [
        { node, x: 0, y: node.depth * ROW_PX, width: widthPx },
    ]);
    const scale = widthPx / (weights[zoomed.id] || 1);
    for (;;) {
        const row = [];
        for (const parent of rows[rows.length - 1]) {
            const children = parent.node.children
                .filter((node) => weights[node.id] * scale >= NARROWEST_PX)
                .sort((a, b) => +a.isOther - +b.isOther || weights[b.id] - weights[a.id]);
            let x = parent.x;
            for (const node of children) {
                const width = weights[node.id] * scale;
                row.push({ node, x, y: parent.y + ROW_PX, width });
                x += width;
            }
        }
        if (!row.length) return rows;
        rows.push(row);
    }
}
