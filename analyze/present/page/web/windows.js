// Adds up a window of time from the run's slices. That needs no replay, so a file can do it too.
import { addNode, addNoSpan, CPU_KEY, otherLabel, ROOT_LABEL } from "./tree.js";

/** @typedef {import("./tree.js").TreeNode} TreeNode */
/** @typedef {ReturnType<typeof sumWindow>} WindowSums */
/** @typedef {{spans: Label[], functions: Label[], site: Source | undefined}} Place */

// As enum cell_kind.
const [CELL_FREED, CELL_LEFT, CELL_SPANS, CELL_TIME] = [0, 1, 2, 3];
const CELL_FIELDS = 6;
const SLICED_KEYS = [
    "time_ns",
    CPU_KEY,
    "allocations",
    "allocated_bytes",
    "live_bytes",
    "live_blocks",
];

/** @type {WeakMap<Slices, Place[]>} */
const placesOfSlices = new WeakMap();

/**
 * For each node, the labels on the way to it.
 * @param {number[]} pairs
 * @param {Label[]} labels
 * @param {Label} other
 */
function chainsOf(pairs, labels, other) {
    /** @type {Label[][]} */
    const chains = [[]];
    for (let i = 2; i < pairs.length; i += 2)
        chains.push([...chains[pairs[i]], labels[pairs[i + 1]] ?? other]);
    return chains;
}

/**
 * @param {Part} run
 * @param {Slices} slices
 */
export function placesOf({ scope, data }, slices) {
    let places = placesOfSlices.get(slices);
    if (places) return places;
    const other = otherLabel(0);
    const spans = chainsOf(slices.spans, data.labels, other);
    const stacks = chainsOf(slices.stacks, data.labels, other);
    places = [];
    for (let i = 0; i < slices.places.length; i += 3) {
        const [span, stack, site] = slices.places.slice(i, i + 3);
        places.push({
            spans: spans[span],
            functions: stacks[stack],
            site: scope.sites[site]?.site,
        });
    }
    placesOfSlices.set(slices, places);
    return places;
}

/**
 * The range from the edge `first` to the edge `end`.
 * @param {Scope} scope
 * @param {Slices} slices
 * @param {number} first
 * @param {number} end
 */
export function rangeOfSlices(scope, { start_ns: start, slice_ns: length }, first, end) {
    return {
        from: Math.max(start + first * length, scope.start_ns),
        to: Math.min(start + end * length - 1, scope.end_ns),
    };
}

/**
 * @param {Slices} slices
 * @param {TimeRange} range
 * @returns {[first: number, end: number]}
 */
function edgesAround({ start_ns: start, slice_ns: length, count }, { from, to }) {
    const end = Math.min(Math.floor((to - start) / length) + 1, count);
    return [Math.min(Math.floor((from - start) / length), end - 1), end];
}

/**
 * That of the slices which the range touches.
 * @param {Scope} scope
 * @param {Slices} slices
 * @param {TimeRange} range
 */
export function touchedRange(scope, slices, range) {
    return rangeOfSlices(scope, slices, ...edgesAround(slices, range));
}

/**
 * The first edge at which a cell's blocks are no longer held. What a process has left as the run
 * ends stays.
 * @param {Slices} slices
 * @param {number} at the cell's index
 */
function releaseEdge({ cells, count }, at) {
    return cells[at + 1] === CELL_LEFT && cells[at + 3] === count - 1
        ? count + 1
        : cells[at + 3] + 1;
}

/**
 * @param {Part} run
 * @param {Slices} slices
 * @param {TimeRange} wanted
 */
export function sumWindow(run, slices, wanted) {
    const { cells } = slices;
    const [first, end] = edgesAround(slices, wanted);
    const { metrics } = run.data;
    const [time, cpu, allocations, allocated, live, liveBlocks] = SLICED_KEYS.map((key) =>
        metrics.findIndex((metric) => metric.key === key),
    );
    const rows = placesOf(run, slices).map((place) => ({
        place,
        count: 0,
        grown: 0,
        costs: metrics.map(() => 0),
    }));
    for (let at = 0; at < cells.length; at += CELL_FIELDS) {
        const row = rows[cells[at]];
        const [kind, born, gone] = [cells[at + 1], cells[at + 2], cells[at + 3]];
        const [count, amount] = [cells[at + 4], cells[at + 5]];
        if (born >= end || gone < first) continue;
        if (kind === CELL_SPANS) row.count += count;
        // A window ends a nanosecond before the next slice begins.
        else if (kind === CELL_TIME) row.costs[time] += amount - (gone === end - 1 ? count : 0);
        else if (kind > CELL_TIME) row.costs[cpu] += amount;
        else {
            row.grown += (+(releaseEdge(slices, at) > end) - +(born < first)) * amount;
            if (born < first) continue;
            row.costs[allocations] += count;
            row.costs[allocated] += amount;
            if (kind === CELL_FREED && gone < end) continue;
            row.costs[liveBlocks] += count;
            row.costs[live] += amount;
        }
    }
    return {
        range: rangeOfSlices(run.scope, slices, first, end),
        keys: SLICED_KEYS,
        indexes: { allocations, allocated, live, liveBlocks },
        rows: rows.filter(({ count, grown, costs }) => count || grown || costs.some(Boolean)),
    };
}

/**
 * What the wanted places held at each edge between two slices.
 * @param {Part} run
 * @param {Slices} slices
 * @param {(place: Place) => boolean} isWanted
 * @returns {[time: number, bytes: number][]}
 */
export function heldCurve(run, slices, isWanted) {
    const { cells, count } = slices;
    const wanted = placesOf(run, slices).map(isWanted);
    const changes = new Float64Array(count + 2);
    for (let at = 0; at < cells.length; at += CELL_FIELDS) {
        if (!wanted[cells[at]] || cells[at + 1] > CELL_LEFT) continue;
        changes[cells[at + 2] + 1] += cells[at + 5];
        changes[releaseEdge(slices, at)] -= cells[at + 5];
    }
    let bytes = 0;
    return [...changes.slice(0, -1)].map((change, edge) => [
        Math.min(slices.start_ns + edge * slices.slice_ns, run.scope.end_ns),
        (bytes += change),
    ]);
}

/**
 * @param {number[]} sum
 * @param {number[]} part
 */
function addCosts(sum, part) {
    for (let i = 0; i < sum.length; i++) sum[i] += part[i];
}

/**
 * @param {WindowSums} sums
 * @param {string} by
 * @param {Direction} direction
 * @param {number} metricCount
 */
export function windowTree({ rows }, by, direction, metricCount) {
    /** @type {TreeNode[]} */
    const nodes = [];
    const zeros = () => Array(metricCount).fill(0);
    /** @type {Map<Label, TreeNode>[]} */
    const childrenByLabel = [];
    /** @type {(parent: TreeNode | undefined, label: Label) => TreeNode} */
    const add = (parent, label) => {
        const total = zeros();
        const self = direction === "up" && parent ? total : zeros();
        childrenByLabel.push(new Map());
        return addNode(nodes, parent, label, { count: 0, self, total });
    };
    const root = add(undefined, ROOT_LABEL);
    for (const { place, count, costs } of rows) {
        if ((by === "stack" && !place.functions.length) || !(count || costs.some(Boolean)))
            continue;
        const chain = [
            ...(by === "stack" ? [] : place.spans),
            ...(by === "span" ? [] : place.functions),
        ];
        let node = root;
        addCosts(root.now.total, costs);
        for (const label of direction === "up" ? chain.reverse() : chain) {
            if (label === node.label) continue;
            const known = childrenByLabel[node.id];
            node = known.get(label) ?? add(node, label);
            known.set(label, node);
            addCosts(node.now.total, costs);
            if (direction === "up") node.now.count += count;
        }
        if (direction === "down") node.now.count += count;
        if (direction === "down" || node === root) addCosts(node.now.self, costs);
    }
    return direction === "up" && by !== "stack" ? addNoSpan(nodes) : nodes;
}
