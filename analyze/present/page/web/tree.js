// Trees of costs, linked up for the flame graph and the table.
import { formatCount } from "./format.js";

/**
 * @typedef {object} TreeNode
 * @property {number} id its index among the tree's nodes
 * @property {number} key made from the names on the way to it, so the same in every window
 * @property {TreeNode | undefined} parent
 * @property {TreeNode[]} children
 * @property {number} depth
 * @property {Label} label
 * @property {boolean} isOther it stands for the siblings that were pruned
 * @property {boolean} [isUnfinished]
 * @property {Source} [site]
 * @property {NodeCosts} now
 * @property {NodeCosts | undefined} before in the baseline
 */
/** @typedef {{count: number, self: number[], total: number[]}} NodeCosts */

// As in analyze/present/page/names.c.
const MOST_PATH_NAMES = 16;

/** @type {TreeNode[]} */
const NO_CHILDREN = [];

/** @type {Label} */
export const ROOT_LABEL = [1, "all", 0];
/** @type {Label} */
export const NO_SPAN_LABEL = [1, "[no span]", 2];

export const CPU_KEY = "sampled_cpu_ns";
export const LATENCY_KEY = "latency_ns";

/** @type {Record<string, string>} */
export const METRIC_NAMES = {
    time_ns: "Time",
    corrected_time_ns: "Corrected time",
    [LATENCY_KEY]: "Latency",
    span_count: "Spans",
    [CPU_KEY]: "Sampled CPU time",
    allocations: "Allocations",
    allocated_bytes: "Allocated bytes",
    deallocations: "Deallocations",
    freed_bytes: "Freed bytes",
    persistent_bytes: "Persistent bytes",
    net_bytes: "Net bytes",
    live_bytes: "Live bytes at the end",
    live_blocks: "Live blocks at the end",
    peak_bytes: "Bytes at the peak",
    temporary_allocations: "Temporary allocations",
};

/**
 * Adds a node to the end of `nodes`. A parent comes before its children.
 * @param {TreeNode[]} nodes
 * @param {TreeNode | undefined} parent
 * @param {Label} label
 * @param {NodeCosts} now
 * @param {NodeCosts} [before]
 */
export function addNode(nodes, parent, label, now, before) {
    /** @type {TreeNode} */
    const node = {
        id: nodes.length,
        key: parent ? (Math.imul(parent.key + 1, 0x01000193) ^ label[2]) >>> 0 : 0,
        parent,
        children: NO_CHILDREN,
        depth: parent ? parent.depth + 1 : 0,
        label,
        isOther: label[2] === 1,
        now,
        before,
    };
    if (parent?.children.length) parent.children.push(node);
    else if (parent) parent.children = [node]; // a push would make room for 16 more
    nodes.push(node);
    return node;
}

/**
 * @param {number} count of the siblings that it stands for; 0 if that is not known
 * @returns {Label}
 */
export function otherLabel(count) {
    return [0, count ? `other (${formatCount(count)})` : "other", 1];
}

/**
 * Adds the nodes of `tree` to `nodes`. With `root`, that stands for the tree's own.
 * @param {TreeNode[]} nodes
 * @param {Tree} tree
 * @param {Label[]} labels
 * @param {TreeNode} [root]
 */
export function linkTree(nodes, tree, labels, root) {
    const fields = tree.nodes;
    /**
     * Along a chain of callers they are the same, and every object slows the garbage collector.
     * @type {(at: number, above?: NodeCosts) => NodeCosts}
     */
    const costs = (at, above) => {
        const count = fields[at];
        const self = tree.records[fields[at + 1]];
        const total = tree.records[fields[at + 2]];
        const isSame = above?.count === count && above.self === self && above.total === total;
        return isSame ? above : { count, self, total };
    };
    const linked = root ? [root] : [];
    const stride = 2 + 3 * tree.sides;
    for (let at = linked.length * stride; at < fields.length; at += stride) {
        const parent = fields[at] < 0 ? undefined : linked[fields[at]];
        const id = fields[at + 1];
        const label = !parent ? ROOT_LABEL : id < 0 ? otherLabel(-id) : labels[id];
        const before = tree.sides > 1 ? costs(at + 5, parent?.before) : undefined;
        linked.push(addNode(nodes, parent, label, costs(at + 2, parent?.now), before));
    }
    for (const index of tree.unfinished) linked[index].isUnfinished = true;
    return nodes;
}

/**
 * Gives what happened outside every span a row of a bottom-up tree, so that the rows add up.
 * @param {TreeNode[]} nodes
 */
export function addNoSpan(nodes) {
    const [{ now, before }] = nodes;
    const own = (/** @type {NodeCosts} */ { self }) => ({ count: 0, self, total: self });
    if (now.self.some(Boolean) || before?.self.some(Boolean))
        addNode(nodes, nodes[0], NO_SPAN_LABEL, own(now), before && own(before));
    return nodes;
}

/** @param {Label} label */
export function shortName(label) {
    return label[3] ?? label[1];
}

/** @param {TreeNode} node */
export function isSpanNode({ parent, label }) {
    return Boolean(parent && label[0]) && label !== NO_SPAN_LABEL;
}

/**
 * The innermost span at or above a node of a top-down tree, as "a > b"; empty if there is none.
 * @param {TreeNode} node
 */
export function spanPathOf(node) {
    const names = [];
    for (let at = node; at.parent && names.length <= MOST_PATH_NAMES; at = at.parent)
        if (at.label[0]) names.unshift(at.label[1]);
    if (names.length > MOST_PATH_NAMES) names[0] = "…";
    return names.join(" > ");
}

/**
 * From the root down to the node.
 * @param {TreeNode} node
 */
export function lineage(node) {
    const nodes = [node];
    for (let above = node.parent; above; above = above.parent) nodes.push(above);
    return nodes.reverse();
}
