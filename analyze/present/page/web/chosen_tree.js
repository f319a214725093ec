// The tree that the route names: from the file, from the window's sums, or from the server.
import { segmented } from "./controls.js";
import { amount, formatShare } from "./format.js";
import { html } from "./dom.js";
import { routeChoice, routeText } from "./route.js";
import { currentSelection, NO_SELECTION } from "./selection.js";
import { answerTo, IS_SERVED } from "./server.js";
import {
    addNoSpan,
    CPU_KEY,
    isSpanNode,
    lineage,
    linkTree,
    METRIC_NAMES,
    shortName,
    spanPathOf,
} from "./tree.js";
import { matchingNodes, nodeSet, nodesNamed, treeIndex } from "./tree_search.js";
import { windowTree } from "./windows.js";

/** @typedef {import("./tree.js").TreeNode} TreeNode */
/** @typedef {import("./selection.js").PageSelection} PageSelection */
/** @typedef {import("./tree_search.js").NodeSet} NodeSet */
/** @typedef {ReturnType<typeof chosenTree>} ChosenTree */
/**
 * @typedef {object} LinkedTree
 * @property {TreeNode[]} nodes
 * @property {TreeNode[]} opening the "other"s that the server is asked to open
 * @property {Record<string, string>} wanted what the server kept first
 * @property {Map<string, NodeSet>} found by search and by selection, the latest of each
 */

/** @type {WeakMap<object, Map<string, LinkedTree>>} */
const linkedTrees = new WeakMap();

/**
 * @param {object} source
 * @param {string} key
 * @param {() => TreeNode[]} link
 * @param {Record<string, string>} wanted
 */
function linkedOnce(source, key, link, wanted = {}) {
    const trees = linkedTrees.get(source) ?? new Map();
    linkedTrees.set(source, trees);
    if (!trees.has(key)) trees.set(key, { nodes: link(), opening: [], wanted, found: new Map() });
    return /** @type {LinkedTree} */ (trees.get(key));
}

/**
 * @param {Tree} tree
 * @param {Label[]} labels
 * @param {Direction} direction
 * @param {Record<string, string>} [wanted]
 */
function writtenTree(tree, labels, direction, wanted) {
    const link = () => linkTree([], tree, labels);
    return linkedOnce(tree, "", direction === "up" ? () => addNoSpan(link()) : link, wanted);
}

/** @param {Page} page */
function isSliced({ sums, isOfWindow }) {
    return Boolean(sums) && !isOfWindow;
}

/**
 * @param {Page} page
 * @param {string} by
 * @param {Direction} direction
 */
export function treeOf(page, by, direction) {
    const { scope, data, sums } = page;
    if (!sums || !isSliced(page))
        return writtenTree(scope.trees[by][direction], data.labels, direction);
    return linkedOnce(sums, by + direction, () =>
        windowTree(sums, by, direction, data.metrics.length),
    );
}

/**
 * @param {LinkedTree} tree
 * @param {string} key a letter for the kind of question, and the question
 * @param {() => NodeSet} find
 */
function foundOnce({ found }, key, find) {
    for (const old of found.keys()) if (old !== key && old[0] === key[0]) found.delete(old);
    const set = found.get(key) ?? find();
    found.set(key, set);
    return set;
}

/**
 * @param {TreeNode[]} nodes
 * @param {Set<string>} functions
 * @param {(node: TreeNode) => boolean} [isKept]
 */
function callsOf(nodes, functions, isKept) {
    return nodesNamed(nodes, (label) => !label[0] && functions.has(shortName(label)), isKept);
}

/**
 * The spans that are selected, or in which the selected functions allocate.
 * @param {Page} page
 * @param {PageSelection} selection
 */
export function selectedSpans(page, { span, functions }) {
    if (span || !functions.size || !page.scope.trees.both) return new Set(span ? [span] : []);
    const { nodes } = treeOf(page, "both", "down");
    return new Set(callsOf(nodes, functions).list().map(spanPathOf).filter(Boolean));
}

/**
 * The spans from a node of a bottom-up tree inwards, as "a > b".
 * @param {TreeNode} node
 */
function spanSuffixOf(node) {
    return lineage(node)
        .filter(isSpanNode)
        .reverse()
        .map(({ label }) => label[1])
        .join(" > ");
}

/** @type {(path: string, suffix: string) => boolean} */
const endsWithSpans = (path, suffix) => path === suffix || path.endsWith(` > ${suffix}`);

/**
 * @param {Page} page
 * @param {TreeNode[]} nodes
 * @param {string} by
 * @param {Direction} direction
 * @param {PageSelection} selection
 */
function selectedNodes(page, nodes, by, direction, selection) {
    const { span, functions } = selection;
    if (by === "stack" || (by === "both" && (selection.function || selection.holder)))
        return by === "stack" || direction === "up" || !span
            ? callsOf(nodes, functions)
            : callsOf(nodes, functions, (node) => selection.hasSpan(spanPathOf(node)));
    const paths = [...selectedSpans(page, selection)];
    return nodesNamed(
        nodes,
        (label) => paths.some((path) => path.includes(label[1])),
        (node) =>
            isSpanNode(node) &&
            (direction === "down"
                ? paths.includes(spanPathOf(node))
                : paths.some((path) => endsWithSpans(path, spanSuffixOf(node)))),
    );
}

/**
 * Puts the children that the server has sent in the place of each "other" that is being opened.
 * @param {Page} page
 * @param {LinkedTree} tree
 * @param {Record<string, string>} which
 */
function graft(page, tree, which) {
    for (let other; (other = tree.opening[0]) && other.parent; tree.opening.shift()) {
        const { parent } = other;
        const node = lineage(parent)
            .slice(1)
            .map(({ label }) => `${label[2]}.`)
            .join("");
        const skip = parent.children.filter(({ label }) => label[2] > 2).length;
        const answer = answerTo("tree", { ...page.key, ...which, ...tree.wanted, node, skip });
        if (!answer) return;
        parent.children = parent.children.filter((child) => child !== other);
        const kept = tree.nodes.filter((each) => each !== other);
        kept.forEach((each, id) => (each.id = id));
        tree.nodes = linkTree(kept, answer.tree, answer.labels, parent);
        tree.found.clear();
    }
}

/** @param {Page} page */
export function chosenTree(page) {
    const { report, scope, sums } = page;
    const by = routeChoice("by", Object.keys(scope.trees));
    const direction = routeChoice("direction", /** @type {Direction[]} */ (["down", "up"]));
    const [search, selection] = [routeText("search"), currentSelection(page)];
    /** @param {LinkedTree} each */
    const markedIn = (each) =>
        foundOnce(each, `m${selection.key}`, () =>
            selection.isEmpty
                ? nodeSet(each.nodes)
                : selectedNodes(page, each.nodes, by, direction, selection),
        );
    let tree = treeOf(page, by, direction);
    const canOpen = IS_SERVED && !isSliced(page);
    const isLacking = !selection.isEmpty && !selection.holder && markedIn(tree).isEmpty;
    /** @type {Record<string, string>} */
    const wanted = search ? { search } : { function: selection.function, span: selection.span };
    const answer =
        canOpen && scope.trees[by][direction].is_pruned && (search || isLacking)
            ? answerTo("tree", { ...page.key, by, direction, ...wanted })
            : undefined;
    if (answer) tree = writtenTree(answer.tree, answer.labels, direction, wanted);
    graft(page, tree, { by, direction });

    const { nodes } = tree;
    const down = direction === "up" ? treeOf(page, by, "down") : tree;
    treeIndex(down.nodes);
    /** @param {LinkedTree} each */
    const matchesIn = (each) =>
        foundOnce(each, `s${search}`, () => matchingNodes(each.nodes, search));
    const metrics = report.metrics
        .map((metric, index) => ({ ...metric, index }))
        .filter((metric) => by !== "stack" || !metric.needs_spans)
        .filter((metric) => scope.cpu_coverage || metric.key !== CPU_KEY)
        .filter((metric) => !isSliced(page) || sums?.keys.includes(metric.key));
    const has = (/** @type {string} */ wantedKey) =>
        metrics.some(({ key, index }) => key === wantedKey && nodes[0].now.total[index]);
    // Time differs between any two runs, so a comparison opens on bytes.
    const usualKeys = [
        ...(nodes[0].before ? [] : [by === "span" ? "time_ns" : CPU_KEY]),
        "allocated_bytes",
        "time_ns",
    ];
    const metricKey = [routeText("metric"), usualKeys.find(has), "allocated_bytes"].find((each) =>
        metrics.some(({ key }) => key === each),
    );
    return {
        by,
        direction,
        nodes,
        metrics,
        metric: metrics.find(({ key }) => key === metricKey) ?? metrics[0],
        isPruned: treeIndex(nodes).isPruned,
        search,
        matches: matchesIn(tree),
        /** A bottom-up tree has only self costs, and loses callers first when it is pruned. */
        matchesFromTop: matchesIn(down),
        /** Exact, though the tree is pruned. */
        matchedCosts: search ? answer?.matched : undefined,
        marked: markedIn(tree),
        hasSelection: !selection.isEmpty,
        open: canOpen
            ? (/** @type {TreeNode} */ other) =>
                  tree.opening.includes(other) || tree.opening.push(other)
            : undefined,
    };
}

/**
 * @param {Page} page
 * @param {string} key
 */
export function metricName({ range }, key) {
    return range && key.startsWith("live_")
        ? METRIC_NAMES[key].replace("the end", "the window’s end")
        : METRIC_NAMES[key];
}

/**
 * The changes of the route that select a node, and leave the tree as it is.
 * @param {Page} page
 * @param {ChosenTree} tree
 * @param {TreeNode} node
 * @returns {import("./route.js").RouteChanges}
 */
export function choosingNode(page, { by, direction }, node) {
    if (!node.parent || node.isOther) return NO_SELECTION;
    const ownPath = direction === "down" ? spanPathOf(node) : "";
    if (!node.label[0])
        return {
            ...NO_SELECTION,
            function: shortName(node.label),
            span: by === "both" ? ownPath : null,
        };
    if (direction === "down" || !isSpanNode(node)) return { ...NO_SELECTION, span: ownPath };
    const suffix = spanSuffixOf(node);
    const spans = treeOf(page, "span", "down").nodes.filter(
        (each) => isSpanNode(each) && suffix.endsWith(each.label[1]),
    );
    return {
        ...NO_SELECTION,
        span: spans.map(spanPathOf).find((path) => endsWithSpans(path, suffix)) ?? suffix,
    };
}

/**
 * How much the search, or else the selection, has of the metric.
 * @param {ChosenTree} tree
 * @returns {import("./dom.js").Child[]}
 */
export function foundShare(tree) {
    const { nodes, metric, search, matchedCosts, isPruned } = tree;
    if (!search && !tree.hasSelection) return [];
    const found = search ? tree.matchesFromTop : tree.marked;
    const isExact = Boolean(matchedCosts) || !isPruned;
    if (found.isEmpty && !matchedCosts?.some(Boolean)) {
        const lack = search ? "No match" : "The selection is not here";
        if (isExact) return [lack];
        return [
            `${lack}, unless in “other”`,
            !IS_SERVED &&
                html("span", {}, "; ", html("code", {}, "spananalyze serve"), " looks there"),
        ];
    }
    const sum = matchedCosts?.[metric.index] ?? found.sum(metric.index);
    const whole = nodes[0].now.total[metric.index];
    return [
        `${search ? "Matched" : "Selected"}${isExact ? " " : " at least "}`,
        sum <= whole && html("strong", {}, formatShare(sum, whole)),
        sum <= whole && " · ",
        amount(sum, metric.unit),
    ];
}

/**
 * @param {Page} page
 * @param {ChosenTree} tree
 */
export function treeControls({ scope }, { by, direction }) {
    const resets = { zoom: null, row: null };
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
