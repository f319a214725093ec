// The flame graph: zoom, search and breadcrumb.
import { outlineBox, paintBox, ROW_PX, scrollingCanvas } from "./canvas.js";
import { changeColor, labelColor, themeColor } from "./colors.js";
import { dropdown, searchBox, segmented } from "./controls.js";
import { emptyState, fill, html, note, onKeys, swatch } from "./dom.js";
import { flameWeights, layOutFlame, matchedWeight } from "./flame_layout.js";
import { amount, formatAmount, formatChange, formatShare } from "./format.js";
import { describeNode } from "./node_metrics.js";
import { navigate, routeChoice, routeLink, routeNumber, routeText } from "./route.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import {
    chosenTree,
    LATENCY_KEY,
    lineage,
    matchingNodes,
    METRIC_NAMES,
    shortName,
    treeControls,
} from "./tree.js";

/** @typedef {import("./tree.js").TreeNode} TreeNode */
/** @typedef {import("./flame_layout.js").FlameBox} FlameBox */
/** @typedef {ReturnType<typeof flameState>} FlameState */

const MOST_CRUMBS = 6;

/**
 * A zoom reuses the widths and the matches of the state before it.
 * @param {Page} page
 * @param {{key: string, weights: Float64Array, matches: Set<TreeNode>}} [last]
 */
function flameState(page, last) {
    const tree = chosenTree(page);
    const { nodes, metrics } = tree;
    const isEmpty = tree.usualKey === "allocated_bytes" && !page.scope.totals.allocations;
    const usual = isEmpty ? "time_ns" : tree.usualKey;
    const metric =
        metrics.find((each) => each.key === routeText("metric")) ??
        metrics.find((each) => each.key === usual) ??
        metrics[0];
    const side = routeChoice("widths", /** @type {("now" | "before")[]} */ (["now", "before"]));

    const zoomed = nodes[routeNumber("zoom", 0)] ?? nodes[0];
    const search = routeText("search");
    const key = [tree.by, tree.direction, metric.key, side, search].join();
    const { weights, matches } =
        last?.key === key
            ? last
            : {
                  weights: flameWeights(nodes, metric, side),
                  matches: new Set(matchingNodes(nodes, search)),
              };
    return { key, tree, metric, side, weights, zoomed, search, matches };
}

/** @param {TreeNode} zoomed */
function breadcrumb(zoomed) {
    const crumbs = lineage(zoomed).map((node) =>
        html(
            "a",
            {
                href: routeLink({ zoom: node.id || null }),
                title: node.label[1],
                "aria-current": node === zoomed && "location",
            },
            shortName(node.label),
        ),
    );
    if (crumbs.length <= MOST_CRUMBS) return crumbs;
    return [crumbs[0], html("span", {}, "…"), ...crumbs.slice(2 - MOST_CRUMBS)];
}

/** @param {FlameState} state */
function matchedShare({ tree, metric, weights, search, matches }) {
    if (!search) return [];
    if (!matches.size) return [tree.isPruned ? "No match outside “other”" : "No match"];
    const matched = matchedWeight(tree.nodes, matches, weights);
    return [
        tree.isPruned ? "Matched at least " : "Matched ",
        html("strong", {}, formatShare(matched, weights[0])),
        " · ",
        amount(matched, metric.unit),
    ];
}

/** @param {FlameState} state */
function flameLegend({ tree, metric }) {
    /** @type {[string, string][]} */
    const entries = [];
    if (tree.nodes[0].before) {
        entries.push(
            [changeColor(0, 1), "less than the baseline"],
            [changeColor(1, 1), "the same"],
        );
        entries.push([changeColor(1, 0), "more"]);
    } else {
        if (tree.by !== "stack") entries.push([labelColor([1, "span"]), "span"]);
        if (tree.by !== "span") entries.push([labelColor([0, ""]), "function"]);
        if (tree.isPruned) entries.push([themeColor("other"), "other: too small to keep"]);
    }
    return [
        ...entries.map(([color, text]) => html("span", {}, swatch(color), text)),
        metric.key === "persistent_bytes" &&
            tree.by !== "stack" &&
            tree.direction === "down" &&
            html("span", {}, "A span is drawn wide enough for what outlived the spans inside it."),
        metric.key === LATENCY_KEY &&
            tree.direction === "down" &&
            html("span", {}, "A span is drawn wide enough for the tasks that overlap inside it."),
    ];
}

/**
 * @param {FlameState} state
 * @param {TreeNode} node
 * @param {Record<string, string>} theme
 */
function flameLook({ metric, side, search, matches, zoomed }, node, theme) {
    const now = node.now.total[metric.index];
    const before = node.before?.total[metric.index];
    const isDimmed = search ? !matches.has(node) : node.depth < zoomed.depth;
    let color = theme.dimmed;
    if (!isDimmed && before !== undefined) color = changeColor(now, before);
    else if (!isDimmed) color = node.isOther || !node.parent ? theme.other : labelColor(node.label);
    const detail = () =>
        formatAmount(side === "before" ? (before ?? now) : now, metric.unit) +
        (before === undefined || before === now
            ? ""
            : ` (${formatChange(now - before, metric.unit)})`);
    return { color, ink: isDimmed ? theme.muted : theme.text, name: shortName(node.label), detail };
}

/** @type {View} */
export function flameView(page, parent) {
    let state = flameState(page);
    /** @type {FlameBox[][]} */
    let rows = [];
    /** @type {FlameBox | undefined} */
    let cursor;

    const controls = html("div", { class: "controls" });
    const search = searchBox();
    const matched = html("span", { id: "matched", role: "status" });
    const crumbs = html("nav", { id: "breadcrumb", "aria-label": "Zoom" });
    const legend = html("div", { class: "legend" });
    const nothing = emptyState();
    const drawing = scrollingCanvas("flame", "Flame graph. Arrow keys move, Enter zooms.", paint);
    const { viewport } = drawing;
    const toolbar = html("div", { class: "toolbar" }, controls, matched, search);
    const help = note("Click or Enter zooms in · Escape zooms out · arrow keys move");
    const footer = html("div", { class: "footer" }, legend, help);
    fill(parent, html("section", { class: "card" }, toolbar, crumbs, nothing, viewport, footer));

    function paint() {
        const { pen, top, bottom } = drawing.begin();
        const names = ["text", "muted", "dimmed", "other"];
        const theme = Object.fromEntries(names.map((name) => [name, themeColor(name)]));
        for (const row of rows.slice(Math.floor(top / ROW_PX), Math.ceil(bottom / ROW_PX)))
            for (const box of row) paintBox(pen, box, flameLook(state, box.node, theme));
        if (cursor && viewport.matches(":focus-visible")) outlineBox(pen, cursor, theme.text);
    }

    /**
     * @param {FlameBox} box
     * @param {{x: number, y: number}} point
     */
    function describe({ node }, { x, y }) {
        const share = formatShare(state.weights[node.id], state.weights[0]);
        showTooltip(x, y, ...describeNode(page, state.tree, node, state.metric.key, share));
    }

    /** @param {MouseEvent} event */
    function boxAt(event) {
        const { x, y } = drawing.pointOf(event);
        return rows[Math.floor(y / ROW_PX)]?.find((box) => box.x <= x && x < box.x + box.width);
    }

    /** @param {(row: FlameBox[], from: FlameBox) => FlameBox | undefined} pick */
    const moveCursor =
        (pick, rowStep = 0) =>
        () => {
            if (!cursor) return;
            cursor = pick(rows[cursor.node.depth + rowStep] ?? [], cursor) ?? cursor;
            describe(cursor, drawing.reveal(cursor.x + cursor.width / 2, cursor.y));
            paint();
        };
    const zoomTo = (/** @type {TreeNode | undefined} */ node) =>
        navigate({ zoom: node?.id || null });

    onKeys(viewport, {
        ArrowLeft: moveCursor((row, from) => row[row.indexOf(from) - 1]),
        ArrowRight: moveCursor((row, from) => row[row.indexOf(from) + 1]),
        ArrowUp: moveCursor((row, from) => row.find((box) => box.node === from.node.parent), -1),
        ArrowDown: moveCursor((row, from) => row.find((box) => box.node.parent === from.node), 1),
        Enter: () => zoomTo(cursor?.node),
        Escape: () => zoomTo(state.zoomed.parent),
        Home: () => zoomTo(undefined),
    });
    viewport.addEventListener("focus", paint);
    viewport.addEventListener("blur", paint);
    viewport.addEventListener("pointermove", (event) => {
        const box = boxAt(event);
        viewport.style.cursor = box ? "pointer" : "";
        if (box) describe(box, event);
        else hideTooltip();
    });
    viewport.addEventListener("click", (event) => {
        const box = boxAt(event);
        if (box) zoomTo(box.node);
    });

    return () => {
        const shown = cursor && state.zoomed;
        state = flameState(page, state);
        const { tree, metric, side, weights, zoomed } = state;
        /** @type {[string, string][]} */
        const metrics = tree.metrics.map(({ key }) => [key, METRIC_NAMES[key]]);
        fill(
            controls,
            ...treeControls(page, tree),
            dropdown("Metric", "metric", metrics, metric.key),
            zoomed.before &&
                segmented(
                    "Widths",
                    "widths",
                    [
                        ["now", "This trace"],
                        ["before", "Baseline"],
                    ],
                    side,
                ),
        );
        search.value = state.search;
        fill(matched, ...matchedShare(state));
        fill(crumbs, ...breadcrumb(zoomed));
        fill(legend, ...flameLegend(state));
        fill(nothing, `Nothing to draw: “${METRIC_NAMES[metric.key]}” is zero here.`);
        nothing.hidden = weights[zoomed.id] > 0;
        viewport.hidden = footer.hidden = !nothing.hidden;
        rows = layOutFlame(zoomed, weights, viewport.clientWidth);
        drawing.setHeight(rows.length * ROW_PX);
        cursor = rows[zoomed.depth][0];
        if (shown !== zoomed) viewport.scrollTop = (zoomed.depth - 3) * ROW_PX;
        paint();
    };
}
