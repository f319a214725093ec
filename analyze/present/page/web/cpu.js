// The overview's card of the functions that the CPU samples found running.
import { treeOf } from "./chosen_tree.js";
import { card, html, note, numberTable } from "./dom.js";
import { amount, formatShare } from "./format.js";
import { routeLink, routeText } from "./route.js";
import { sourceLine } from "./selection.js";
import { CPU_KEY, shortName } from "./tree.js";

const HOTTEST_FUNCTIONS = 8;

/** @param {Page} page */
export function cpuCard(page) {
    const { report, scope } = page;
    if (!scope.cpu_coverage) return undefined;
    const index = report.metrics.findIndex(({ key }) => key === CPU_KEY);
    const [root] = treeOf(page, "stack", "up").nodes;
    const hottest = root.children
        .filter(({ now, isOther }) => now.total[index] && !isOther)
        .sort((a, b) => b.now.total[index] - a.now.total[index])
        .slice(0, HOTTEST_FUNCTIONS);
    const rows = hottest.map(({ label, now }) => [
        sourceLine({ function: shortName(label), file: null, line: 0 }, CPU_KEY),
        amount(now.total[index], "ns", CPU_KEY),
        formatShare(now.total[index], root.now.total[index]),
    ]);
    const isMarked = (/** @type {number} */ row) =>
        shortName(hottest[row].label) === routeText("function");
    const by = "both" in scope.trees ? "both" : "stack";
    const href = routeLink({ view: "flame", by, metric: CPU_KEY, direction: null, zoom: null });
    return card(
        "CPU time",
        rows.length > 0 && numberTable("cpu", ["Function", "Self", "Share"], rows, isMarked),
        note(`${scope.cpu_coverage}. `, rows.length > 0 && html("a", { href }, "Flame graph")),
    );
}
