// Finds nodes by name. A tree has far fewer names than nodes, so each name is looked at once.
import { shortName } from "./tree.js";

/** @typedef {import("./tree.js").TreeNode} TreeNode */
/** @typedef {ReturnType<typeof nodeSet>} NodeSet */

/** @type {WeakMap<TreeNode[], ReturnType<typeof makeIndex>>} */
const treeIndexes = new WeakMap();

/** @param {TreeNode[]} nodes */
function makeIndex(nodes) {
    const [parents, keys, labelIds] = [0, 0, 0].map(() => new Uint32Array(nodes.length));
    /** @type {Map<Label, number>} from 1, since the root and "other" have no name to find */
    const ids = new Map();
    for (const { id, key, parent, isOther, label } of nodes) {
        parents[id] = parent?.id ?? 0;
        keys[id] = key;
        if (!parent || isOther) continue;
        if (!ids.has(label)) ids.set(label, ids.size + 1);
        labelIds[id] = ids.get(label) ?? 0;
    }
    const labels = [...ids.keys()];
    const lowered = labels.map((label) => shortName(label).toLowerCase());
    return { parents, keys, labelIds, labels, lowered, isPruned: nodes.some((at) => at.isOther) };
}

/**
 * It is made once, so call it early for a tree that a key will search.
 * @param {TreeNode[]} nodes
 */
export function treeIndex(nodes) {
    const index = treeIndexes.get(nodes) ?? makeIndex(nodes);
    treeIndexes.set(nodes, index);
    return index;
}

/**
 * @param {TreeNode[]} nodes
 * @param {number} key
 * @returns {TreeNode | undefined}
 */
export function nodeWithKey(nodes, key) {
    return nodes[treeIndex(nodes).keys.indexOf(key)];
}

/**
 * Some nodes of one tree.
 * @param {TreeNode[]} nodes the whole tree
 * @param {Uint8Array} isIn by id
 */
export function nodeSet(nodes, isIn = new Uint8Array(nodes.length)) {
    const first = isIn.indexOf(1);
    return {
        isEmpty: first < 0,
        list: () => nodes.filter(({ id }) => isIn[id]),
        has: (/** @type {TreeNode} */ { id }) => isIn[id] === 1,

        /**
         * Of the totals of those that are not inside another of them.
         * @param {number} metric
         */
        sum(metric) {
            const { parents } = treeIndex(nodes);
            const isCovered = isIn.slice();
            let sum = 0;
            for (let id = first; id >= 0 && id < nodes.length; id++)
                if (isCovered[parents[id]]) isCovered[id] = 1;
                else if (isIn[id]) sum += nodes[id].now.total[metric];
            return sum;
        },

        /**
         * The earlier in the tree, on a tie.
         * @param {Float64Array} weights by id
         * @param {number} most
         */
        weightiest(weights, most) {
            /** @type {number[]} */
            const kept = [];
            const keepBest = () => kept.sort((a, b) => weights[b] - weights[a]).splice(most);
            for (let id = 0, least = -Infinity; id < isIn.length; id++) {
                if (!isIn[id] || weights[id] <= least || kept.push(id) < 2 * most) continue;
                keepBest();
                least = weights[kept[most - 1]];
            }
            keepBest();
            return kept.map((id) => nodes[id]);
        },
    };
}

/**
 * @param {TreeNode[]} nodes
 * @param {(label: Label, loweredName: string) => boolean} isWanted
 * @param {(node: TreeNode) => boolean} [isKept] of those with a wanted label
 */
export function nodesNamed(nodes, isWanted, isKept) {
    const { labelIds, labels, lowered } = treeIndex(nodes);
    const verdicts = new Uint8Array(labels.length + 1);
    for (let i = 0; i < labels.length; i++) verdicts[i + 1] = +isWanted(labels[i], lowered[i]);
    const isIn = new Uint8Array(nodes.length);
    for (let id = 0; id < isIn.length; id++)
        if (verdicts[labelIds[id]] && (!isKept || isKept(nodes[id]))) isIn[id] = 1;
    return nodeSet(nodes, isIn);
}

const hasWildcards = (/** @type {string} */ pattern) => /[*^$\\]/.test(pattern);

/**
 * Whether the name matches, by the rules of analyze/support/pattern.h for a search.
 * @param {string} pattern
 * @param {string} name
 */
export function matchesPattern(pattern, name) {
    if (name.includes(pattern)) return true;
    if (!hasWildcards(pattern)) return false;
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
    if (!text) return nodeSet(nodes);
    const wanted = text.toLowerCase();
    // Parameters are not shown, so only a text that goes on from the name into them finds them.
    const start = wanted.split(/[(<[]/)[0];
    const reachesParameters = start !== "" && start !== wanted;
    if (!reachesParameters && !hasWildcards(wanted))
        return nodesNamed(nodes, (_, lowered) => lowered.includes(wanted));
    return nodesNamed(
        nodes,
        (label, lowered) =>
            matchesPattern(wanted, lowered) ||
            (reachesParameters &&
                matchesPattern(start, lowered) &&
                matchesPattern(wanted, label[1].toLowerCase())),
    );
}
