// The cost trees of the report, linked up for the flame graph and the table.
import { segmented } from "./controls.js";
import { formatCount } from "./format.js";
import { routeChoice } from "./route.js";

/**
 * @typedef {object} TreeNode
 * @property {number} id
 * @property {TreeNode | undefined} parent
 * @property {TreeNode[]} children
 * @property {number} depth
 * @property {Label} label
 * @property {boolean} isOther it stands for the siblings that were pruned
 * @property {number} path a span's, in a top-down tree; else -1
 * @property {string} [place] its file and line
 * @property {NodeCosts} now
 * @property {NodeCosts | undefined} before in the baseline
 */
/** @typedef {{count: number, self: number[], total: number[]}} NodeCosts */
/** @typedef {ReturnType<typeof chosenTree>} ChosenTree */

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

/** @type {WeakMap<Tree, TreeNode[]>} */
const linkedTrees = new WeakMap();

/**
 * A parent comes before its children.
 * @param {Tree} tree
 * @param {Label[]} labels
 */
function linkTree({ nodes, records }, labels) {
    /** @type {TreeNode[]} */
    const linked = [];
    /** @type {(fields: number[], at: number) => NodeCosts} */
    const costs = (fields, at) => ({
        count: fields[at],
        self: records[fields[at + 1]],
        total: records[fields[at + 2]],
    });
    for (const fields of nodes) {
        const parent = linked.length ? linked[fields[0]] : undefined;
        const labelId = fields[1];
        const isOther = labelId < 0;
        /** @type {TreeNode} */
        const node = {
            id: linked.length,
            parent,
            children: [],
            depth: parent ? parent.depth + 1 : 0,
            label: isOther
                ? [0, `other (${formatCount(-labelId)})`]
                : parent
                  ? labels[labelId]
                  : [1, "all"],
            isOther,
            path: fields[2],
            now: costs(fields, 3),
            before: fields.length > 6 ? costs(fields, 6) : undefined,
        };
        parent?.children.push(node);
        linked.push(node);
    }
    return linked;
}

/**
 * @param {Tree} tree
 * @param {Label[]} labels
 */
export function linkedTree(tree, labels) {
    const nodes = linkedTrees.get(tree) ?? linkTree(tree, labels);
    linkedTrees.set(tree, nodes);
    return nodes;
}

/**
 * The tree that the route names, and the metrics that it can have.
 * @param {Page} page
 */
export function chosenTree({ report, scope }) {
    const by = routeChoice("by", Object.keys(scope.trees));
    const direction = routeChoice("direction", /** @type {Direction[]} */ (["down", "up"]));
    const tree = scope.trees[by][direction];
    const nodes = linkedTree(tree, report.labels);
    const metrics = report.metrics
        .map((metric, index) => ({ ...metric, index }))
        .filter((metric) => by !== "stack" || !metric.needs_spans)
        .filter((metric) => scope.cpu_coverage || metric.key !== CPU_KEY);
    const hasCpu = metrics.some(({ key, index }) => key === CPU_KEY && nodes[0].now.total[index]);
    const usualKey = by === "span" ? "time_ns" : hasCpu ? CPU_KEY : "allocated_bytes";
    return { by, direction, nodes, metrics, usualKey, isPruned: tree.is_pruned };
}

/**
 * @param {Page} page
 * @param {ChosenTree} tree
 */
export function treeControls({ scope }, { by, direction }) {
    const resets = { zoom: null, row: null, span: null };
    /** @type {[string, string][]} */
    const kinds = [
        ["span", "Spans"],
        ["stack", "Stacks"],
        ["both", "Both"],
    ];
    /** @type {[string, string][]} */
    const directions = [
        ["down", "Top-down"],
        ["up", "Bottom-up"],
    ];
    return [
        "span" in scope.trees && segmented("Group by", "by", kinds, by, resets),
        segmented("Direction", "direction", directions, direction, resets),
    ];
}

/** @param {Label} label */
export function shortName(label) {
    return label[2] ?? label[1];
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
function matchesPattern(pattern, name) {
    if (name.includes(pattern)) return true;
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
    const named = nodes.filter((node) => node.parent && !node.isOther);
    const labels = [...new Set(named.map((node) => node.label))];
    // Parameters are not shown, so only a text that goes on from the name into them finds them.
    const start = wanted.split(/[(<[]/)[0];
    const matches = new Set(
        labels.filter((label) => {
            const shown = shortName(label).toLowerCase();
            if (matchesPattern(wanted, shown)) return true;
            if (start === "" || start === wanted || !matchesPattern(start, shown)) return false;
            return matchesPattern(wanted, label[1].toLowerCase());
        }),
    );
    return named.filter((node) => matches.has(node.label));
}
