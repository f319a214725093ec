// A cost tree as a table, with the details of the selected span.
import { choosingNode, chosenTree, foundShare, treeControls } from "./chosen_tree.js";
import { changeColor } from "./colors.js";
import { segmented } from "./controls.js";
import { fill, html, note } from "./dom.js";
import { amount, changeOf, marginOf } from "./format.js";
import { routeChoice, routeText } from "./route.js";
import { IS_SERVED, serveNote } from "./server.js";
import { spanDetails } from "./span_details.js";
import { isSpanNode } from "./tree.js";
import { showShare, treeTable } from "./tree_table.js";

/** @typedef {import("./chosen_tree.js").ChosenTree} ChosenTree */

/**
 * @param {Page} page
 * @param {ChosenTree} tree
 * @param {"total" | "self"} part
 * @returns {import("./tree_table.js").CellMaker}
 */
function costCells({ report }, tree, part) {
    return (node, { key, unit, of }, isSorted) => {
        if (key === "count" && !isSpanNode(node)) return html("td");
        const now = of(node.now);
        const index = tree.metrics.find((each) => each.key === key)?.index ?? NaN;
        const cell = html("td");
        fill(
            cell,
            amount(now, unit, key),
            node.before && changeOf(now, of(node.before), unit),
            marginOf(node.now[part][report.metrics.length + index], unit),
        );
        if (node.before && now !== of(node.before)) {
            const color = changeColor(now, of(node.before));
            cell.style.background = `color-mix(in srgb, ${color} 45%, transparent)`;
        } else if (!node.before && isSorted && key !== "count")
            showShare(cell, now, tree.nodes[0].now.total[index]);
        return cell;
    };
}

/**
 * @param {ChosenTree} tree
 * @param {"total" | "self"} part
 */
function costColumns(tree, part) {
    /** @type {import("./tree_table.js").Column[]} */
    const columns = tree.metrics
        .filter(({ key }) => key !== "span_count")
        .map((metric) => ({ ...metric, of: (costs) => costs[part][metric.index] }));
    // The sorted column must be in sight, also in a narrow window.
    const first = columns.findIndex(({ key }) => key === tree.metric.key && !routeText("sort"));
    if (first > 0) columns.unshift(...columns.splice(first, 1));
    if (tree.by !== "stack")
        columns.unshift({
            key: "count",
            title: "count",
            unit: "count",
            of: (costs) => costs.count,
        });
    return columns;
}

/** @type {View} */
export function tableView(parent) {
    const { search, scroller, update } = treeTable("Costs");
    const controls = html("div", { class: "controls" });
    const matched = html("span", { id: "matched", role: "status" });
    const details = html("div", { id: "details" });
    const toolbar = html("div", { class: "toolbar" }, controls, matched, search);
    const help = note("Select a row to mark it in every view · arrow keys move, open and close");
    const lack = serveNote("This file has only the sums of “other”.", "opens them.");
    fill(parent, html("section", { class: "card" }, toolbar, scroller, help, lack), details);

    return (page) => {
        const tree = chosenTree(page);
        const parts = /** @type {("total" | "self")[]} */ (["total", "self"]);
        const part = tree.direction === "up" ? "total" : routeChoice("costs", parts);
        const rank = tree.nodes[0].before ? routeChoice("rank", ["change", "amount"]) : "amount";
        fill(
            controls,
            ...treeControls(page, tree),
            tree.direction === "down" &&
                segmented(
                    "Costs",
                    "costs",
                    [
                        ["total", "Total"],
                        ["self", "Self"],
                    ],
                    part,
                ),
            tree.nodes[0].before &&
                segmented(
                    "Sort by",
                    "rank",
                    [
                        ["change", "By change"],
                        ["amount", "By amount"],
                    ],
                    rank,
                ),
        );
        fill(matched, ...foundShare(tree));
        lack.hidden = IS_SERVED || !tree.isPruned;
        const hasDetails =
            routeText("function") === "" &&
            (routeText("span") || (routeText("row") === "0" && tree.by !== "stack"));
        fill(details, hasDetails && spanDetails(page, routeText("span")));
        scroller.classList.toggle("shared", details.hasChildNodes());
        update({
            ...tree,
            subject: tree.by + tree.direction,
            columns: costColumns(tree, part),
            usualSort: tree.metric.key,
            sortsByChange: rank === "change",
            cell: costCells(page, tree, part),
            choosing: (node) => choosingNode(page, tree, node),
        });
    };
}
