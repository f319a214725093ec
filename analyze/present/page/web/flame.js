// The flame graph: zoom, search and breadcrumb.
import { paintBox, ROW_PX, scrollingCanvas } from "./canvas.js";
import { choosingNode, chosenTree, foundShare, metricName, treeControls } from "./chosen_tree.js";
import { changeColor, labelColor, themeColor, themeName } from "./colors.js";
import { dropdown, searchBox, segmented } from "./controls.js";
import { emptyState, fill, html, note, onKeys, swatch } from "./dom.js";
import { flameWeights, layOutFlame } from "./flame_layout.js";
import { formatAmount, formatChange, formatShare } from "./format.js";
import { describeNode } from "./node_metrics.js";
import { navigate, redrawPage, routeChoice, routeLink, routeNumber } from "./route.js";
import { IS_SERVED, serveNote } from "./server.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { LATENCY_KEY, lineage, shortName } from "./tree.js";
import { nodeWithKey } from "./tree_search.js";

/** @typedef {import("./tree.js").TreeNode} TreeNode */
/** @typedef {import("./flame_layout.js").FlameBox} FlameBox */
/** @typedef {ReturnType<typeof flameState>} FlameState */

const MOST_CRUMBS = 6;

/**
 * A zoom or a search reuses the widths of the state before it.
 * @param {Page} page
 * @param {{key: string, nodes: TreeNode[], weights: Float64Array}} [last]
 */
function flameState(page, last) {
    const tree = chosenTree(page);
    const { nodes, metric } = tree;
    const side = routeChoice("widths", /** @type {("now" | "before")[]} */ (["now", "before"]));
    const zoom = routeNumber("zoom", 0);
    const zoomed = nodeWithKey(nodes, zoom) ?? nodes[0];
    const key = metric.key + side;
    const isSame = last?.key === key && last.nodes === nodes;
    const weights = isSame ? last.weights : flameWeights(nodes, metric, side);
    return { key, tree, nodes, metric, side, weights, zoomed };
}

/** @param {TreeNode} zoomed */
function breadcrumb(zoomed) {
    const crumbs = lineage(zoomed).map((node) =>
        html(
            "a",
            {
                href: routeLink({ zoom: node.key || null }),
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
        if (tree.by !== "stack") entries.push([labelColor([1, "span", 0]), "span"]);
        if (tree.by !== "span") entries.push([labelColor([0, "", 0]), "function"]);
        const why = tree.matchedCosts ? "each is small, or has no match" : "each is small";
        if (tree.isPruned) entries.push([themeColor("other"), `other: ${why}`]);
    }
    if (!tree.marked.isEmpty) entries.push([themeColor("mark"), "selected"]);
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
function flameLook({ metric, side, tree, zoomed }, node, theme) {
    const now = node.now.total[metric.index];
    const before = node.before?.total[metric.index];
    const isDimmed = tree.search ? !tree.matches.has(node) : node.depth < zoomed.depth;
    let color = theme.dimmed;
    if (!isDimmed && before !== undefined) color = changeColor(now, before);
    else if (!isDimmed)
        color = node.isOther || !node.parent ? theme.other : labelColor(node.label, theme.name);
    const detail = () =>
        formatAmount(side === "before" ? (before ?? now) : now, metric.unit) +
        (before === undefined || before === now
            ? ""
            : ` (${formatChange(now - before, metric.unit)})`);
    const name = shortName(node.label) + (node.isUnfinished ? " (open)" : "");
    if (tree.marked.has(node)) return { color: theme.mark, ink: theme.card, name, detail };
    return { color, ink: isDimmed ? theme.muted : theme.text, name, detail };
}

/** @type {View} */
export function flameView(parent, page) {
    let state = flameState(page);
    let layout = layOutFlame(state.nodes, state.zoomed, state.weights, 0);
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
    const help = note("Click or Enter zooms in and selects · Escape zooms out · arrow keys move");
    const footer = html("div", { class: "footer" }, legend, help);
    const lack = serveNote("This file has only the sums of “other”.", "opens them.");
    fill(
        parent,
        html("section", { class: "card" }, toolbar, crumbs, nothing, viewport, footer, lack),
    );

    function paint() {
        const { pen, top, bottom } = drawing.begin();
        const names = ["text", "muted", "dimmed", "other", "mark", "card"];
        const theme = Object.fromEntries(names.map((name) => [name, themeColor(name)]));
        theme.name = themeName();
        for (let depth = Math.floor(top / ROW_PX); depth * ROW_PX < bottom; depth++)
            for (const box of layout.row(depth))
                paintBox(pen, box, flameLook(state, box.node, theme));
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
        return layout
            .row(Math.floor(y / ROW_PX))
            .find((box) => box.x <= x && x < box.x + box.width);
    }

    /** @param {(row: FlameBox[], from: FlameBox) => FlameBox | undefined} pick */
    const moveCursor =
        (pick, rowStep = 0) =>
        () => {
            if (!cursor) return;
            cursor = pick(layout.row(cursor.node.depth + rowStep), cursor) ?? cursor;
            describe(cursor, drawing.reveal(cursor.x + cursor.width / 2, cursor.y));
            drawing.showCursor(cursor);
        };
    const zoomTo = (/** @type {TreeNode | undefined} */ node) =>
        navigate({ zoom: node?.key || null });
    /** @param {TreeNode | undefined} node */
    function choose(node) {
        if (node?.isOther && state.tree.open) {
            state.tree.open(node);
            redrawPage();
            zoomTo(node.parent);
        } else if (node)
            navigate({ ...choosingNode(page, state.tree, node), zoom: node.key || null });
    }

    onKeys(viewport, {
        ArrowLeft: moveCursor((row, from) => row[row.indexOf(from) - 1]),
        ArrowRight: moveCursor((row, from) => row[row.indexOf(from) + 1]),
        ArrowUp: moveCursor((row, from) => row.find((box) => box.node === from.node.parent), -1),
        ArrowDown: moveCursor((row, from) => row.find((box) => box.node.parent === from.node), 1),
        Enter: () => choose(cursor?.node),
        Escape: () => zoomTo(state.zoomed.parent),
        Home: () => zoomTo(undefined),
    });
    viewport.addEventListener("pointermove", (event) => {
        const box = boxAt(event);
        viewport.style.cursor = box ? "pointer" : "";
        if (box) describe(box, event);
        else hideTooltip();
    });
    viewport.addEventListener("click", (event) => choose(boxAt(event)?.node));

    return (next) => {
        const shown = cursor && state.zoomed.key;
        page = next;
        state = flameState(page, state);
        const { tree, metric, side, weights, zoomed } = state;
        /** @type {[string, string][]} */
        const metrics = tree.metrics.map(({ key }) => [key, metricName(page, key)]);
        fill(
            controls,
            ...treeControls(page, tree),
            dropdown("Metric", "metric", metrics, metric.key, { sort: null }),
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
        search.value = tree.search;
        lack.hidden = IS_SERVED || !tree.isPruned;
        fill(matched, ...foundShare(tree));
        fill(crumbs, ...breadcrumb(zoomed));
        fill(legend, ...flameLegend(state));
        fill(nothing, `Nothing to draw: “${metricName(page, metric.key)}” is zero here.`);
        nothing.hidden = weights[zoomed.id] > 0;
        viewport.hidden = footer.hidden = !nothing.hidden;
        const { clientWidth } = viewport;
        if (
            layout.zoomed !== zoomed ||
            layout.weights !== weights ||
            layout.widthPx !== clientWidth
        )
            layout = layOutFlame(state.nodes, zoomed, weights, clientWidth);
        drawing.setHeight(layout.rowCount * ROW_PX);
        [cursor] = layout.row(zoomed.depth);
        if (shown !== zoomed.key) viewport.scrollTop = (zoomed.depth - 3) * ROW_PX;
        drawing.showCursor(cursor);
        paint();
    };
}
