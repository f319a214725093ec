// The overview's card of the functions that the CPU samples found running.
import { card, html, note, numberTable } from "./dom.js";
import { amount } from "./format.js";
import { routeLink } from "./route.js";
import { CPU_KEY, linkedTree, shortName } from "./tree.js";

const HOTTEST_FUNCTIONS = 8;

/** @param {Page} page */
export function cpuCard({ report, scope }) {
    if (!scope.cpu_coverage) return undefined;
    const index = report.metrics.findIndex(({ key }) => key === CPU_KEY);
    const [root] = linkedTree(scope.trees.stack.up, report.labels);
    const rows = root.children
        .filter(({ now, isOther }) => now.total[index] && !isOther)
        .sort((a, b) => b.now.total[index] - a.now.total[index])
        .slice(0, HOTTEST_FUNCTIONS)
        .map(({ label, now }) => [
            html("code", { class: "command", title: label[1] }, shortName(label)),
            amount(now.total[index], "ns", CPU_KEY),
            `${((100 * now.total[index]) / root.now.total[index]).toFixed(1)}%`,
        ]);
    const by = "both" in scope.trees ? "both" : "stack";
    const href = routeLink({ view: "flame", by, metric: CPU_KEY, direction: null, zoom: null });
    return card(
        "CPU time",
        rows.length > 0 && numberTable("cpu", ["Function", "Self", "Share"], rows),
        note(`${scope.cpu_coverage}. `, rows.length > 0 && html("a", { href }, "Flame graph")),
    );
}
