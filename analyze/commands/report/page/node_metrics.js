// Every metric of one node of a tree, for the flame graph's tooltip.
import { html, note, numberTable } from "./dom.js";
import { amount, changeOf, counted, formatAmount } from "./format.js";
import { METRIC_NAMES } from "./tree.js";

/**
 * @param {Page} page
 * @param {import("./tree.js").ChosenTree} tree
 * @param {import("./tree.js").TreeNode} node
 * @param {string} shownKey the metric to stress
 * @param {string} share
 */
export function describeNode({ report }, tree, node, shownKey, share) {
    const { now, before, label } = node;
    const hasSelf = tree.direction === "down";
    const isSpan = Boolean(label[0]);
    const rows = tree.metrics
        .filter((metric) => isSpan || !metric.needs_spans || now.total[metric.index])
        .map(({ key, unit, index }) => {
            const error = now.total[report.metrics.length + index];
            return [
                html(key === shownKey ? "strong" : "span", {}, METRIC_NAMES[key]),
                html(
                    "span",
                    {},
                    amount(now.total[index], unit, `total.${key}`),
                    error > 0 && ` ± ${formatAmount(Math.ceil(1.96 * error), unit)}`,
                ),
                ...(hasSelf ? [amount(now.self[index], unit, `self.${key}`)] : []),
                ...(before ? [changeOf(now.total[index], before.total[index], unit)] : []),
            ];
        });
    const titles = ["", ...(hasSelf ? ["Total", "Self"] : ["Self"]), ...(before ? ["Change"] : [])];
    const instances = isSpan && node.parent ? ` · ${counted(now.count, "instance")}` : "";
    return [
        html("code", { class: "name" }, label[1]),
        note(`${share} of all${instances}`, node.isOther && " · each too small to keep"),
        numberTable("node-metrics", titles, rows),
    ];
}
