// A cost tree as a table, with the details of the selected span.
import { changeColor } from "./colors.js";
import { segmented } from "./controls.js";
import { fill, html, note } from "./dom.js";
import { amount, changeOf } from "./format.js";
import { routeChoice } from "./route.js";
import { spanDetails } from "./span_details.js";
import { chosenTree, treeControls } from "./tree.js";
import { showShare, tableState, treeTable } from "./tree_table.js";

/**
 * @param {import("./tree.js").ChosenTree} tree
 * @returns {import("./tree_table.js").CellMaker}
 */
function costCells(tree) {
    return (node, { key, unit, of }, isSorted) => {
        if (key === "count" && (!node.parent || !node.label[0])) return html("td");
        const now = of(node.now);
        const cell = html("td", {}, amount(now, unit, key));
        if (node.before) {
            const before = of(node.before);
            cell.append(changeOf(now, before, unit));
            const color = changeColor(now, before);
            if (now !== before)
                cell.style.background = `color-mix(in srgb, ${color} 45%, transparent)`;
        } else if (isSorted && key !== "count") {
            const metric = tree.metrics.find((each) => each.key === key);
            showShare(cell, now, tree.nodes[0].now.total[metric?.index ?? 0]);
        }
        return cell;
    };
}

/** @param {Page} page */
function chosenCosts(page) {
    const tree = chosenTree(page);
    const parts = /** @type {("total" | "self")[]} */ (["total", "self"]);
    const part = tree.direction === "up" ? "total" : routeChoice("costs", parts);
    /** @type {import("./tree_table.js").Column[]} */
    const columns = tree.metrics
        .filter(({ key }) => key !== "span_count")
        .map((metric) => ({ ...metric, of: (costs) => costs[part][metric.index] }));
    if (tree.by !== "stack")
        columns.unshift({
            key: "count",
            title: "count",
            unit: "count",
            of: (costs) => costs.count,
        });
    return { tree, part, state: tableState(tree.nodes, columns, tree.usualKey, costCells(tree)) };
}

/** @type {View} */
export function tableView(page, parent) {
    const { search, matched, scroller, update } = treeTable("Costs", chosenCosts(page).state);
    const controls = html("div", { class: "controls" });
    const details = html("div", { id: "details" });
    const toolbar = html("div", { class: "toolbar" }, controls, matched, search);
    const help = note(
        "Select a span for its instances, counters and sites · arrow keys move, open and close",
    );
    fill(parent, html("section", { class: "card" }, toolbar, scroller, help), details);

    return () => {
        const { tree, part, state } = chosenCosts(page);
        const { selected } = state;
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
        );
        help.hidden = tree.by === "stack" || tree.direction === "up";
        fill(details, selected && selected.path >= 0 && spanDetails(page, selected));
        scroller.classList.toggle("shared", details.hasChildNodes());
        update(state);
    };
}
