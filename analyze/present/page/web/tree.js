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
        children: [],
        depth: parent ? parent.depth + 1 : 0,
        label,
        isOther: label[2] === 1,
        now,
        before,
    };
    parent?.children.push(node);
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
    /** @type {(fields: number[], at: number) => NodeCosts} */
    const costs = (fields, at) => ({
        count: fields[at],
        self: tree.records[fields[at + 1]],
        total: tree.records[fields[at + 2]],
    });
    const linked = root ? [root] : [];
    for (const fields of tree.nodes.slice(linked.length)) {
        const [parent, id] = fields;
        const label = parent < 0 ? ROOT_LABEL : id < 0 ? otherLabel(-id) : labels[id];
        const before = fields.length > 6 ? costs(fields, 6) : undefined;
        linked.push(addNode(nodes, linked[parent], label, costs(fields, 3), before));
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

/**
 * Whether the name matches, by the rules of analyze/support/pattern.h for a search.
 * @param {string} pattern
 * @param {string} name
 */
export function matchesPattern(pattern, name) {
    if (name.includes(pattern)) return true;
    if (!/[*^$\\]/.test(pattern)) return false;
    // The anchors become a character that no name holds.
    const edge = "\0";
    const pieces = pattern.replace(/^\^|(?<!\\)\$$/g, edge).split(/(?<!\\)\*/);
    let from = 0;
    return pieces.every((escaped) => {
        const piece = escaped.replace(/\\([*^$])/g, "$1");
        const found = (edge + name + edge).indexOf(piece, from);
        from = found + piece.length;
        return found >= 0;
    });
}

/**
 * The nodes whose name matches the pattern, in either case.
 * @param {TreeNode[]} nodes
 * @param {string} text
 */
export function matchingNodes(nodes, text) {
    if (!text) return [];
    const wanted = text.toLowerCase();
    // Parameters are not shown, so only a text that goes on from the name into them finds them.
    const start = wanted.split(/[(<[]/)[0];
    /** @param {Label} label */
    const judge = (label) => {
        const shown = shortName(label).toLowerCase();
        if (matchesPattern(wanted, shown)) return true;
        if (start === "" || start === wanted || !matchesPattern(start, shown)) return false;
        return matchesPattern(wanted, label[1].toLowerCase());
    };
    /** @type {Map<Label, boolean>} */
    const verdicts = new Map();
    return nodes.filter(({ parent, isOther, label }) => {
        if (!parent || isOther) return false;
        if (!verdicts.has(label)) verdicts.set(label, judge(label));
        return verdicts.get(label);
    });
}

/**
 * Those of the nodes that are not inside another of them.
 * @param {TreeNode[]} nodes the whole tree
 * @param {Set<TreeNode>} chosen
 */
export function outermost(nodes, chosen) {
    const isCovered = new Uint8Array(nodes.length);
    return nodes.filter((node) => {
        const isInside = Boolean(node.parent && isCovered[node.parent.id]);
        isCovered[node.id] = +(isInside || chosen.has(node));
        return isCovered[node.id] && !isInside;
    });
}
