// Every metric of one node of a tree, for the flame graph's tooltip.
import { metricName } from "./chosen_tree.js";
import { html, note, numberTable } from "./dom.js";
import { amount, changeOf, counted, marginOf } from "./format.js";

/**
 * @param {Page} page
 * @param {import("./chosen_tree.js").ChosenTree} tree
 * @param {import("./tree.js").TreeNode} node
 * @param {string} shownKey the metric to stress
 * @param {string} share
 */
export function describeNode(page, tree, node, shownKey, share) {
    const { now, before, label } = node;
    const hasSelf = tree.direction === "down";
    const isSpan = Boolean(label[0]);
    const rows = tree.metrics
        .filter((metric) => isSpan || !metric.needs_spans || now.total[metric.index])
        .map(({ key, unit, index }) => {
            const error = now.total[page.report.metrics.length + index];
            return [
                html(key === shownKey ? "strong" : "span", {}, metricName(page, key)),
                html(
                    "span",
                    {},
                    amount(now.total[index], unit, `total.${key}`),
                    marginOf(error, unit),
                ),
                ...(hasSelf ? [amount(now.self[index], unit, `self.${key}`)] : []),
                ...(before ? [changeOf(now.total[index], before.total[index], unit)] : []),
            ];
        });
    const titles = ["", ...(hasSelf ? ["Total", "Self"] : ["Self"]), ...(before ? ["Change"] : [])];
    const instances = isSpan && node.parent ? ` · ${counted(now.count, "instance")}` : "";
    return [
        html("code", { class: "name" }, label[1]),
        note(
            `${share} of all${instances}`,
            node.isUnfinished && " · not all ended",
            node.isOther && " · each is small",
        ),
        numberTable("node-metrics", titles, rows),
    ];
}
