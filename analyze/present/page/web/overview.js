// What comes first: the totals, the leak findings, the heap at a glance, and the processes.
import { cpuCard } from "./cpu.js";
import { card, fill, html, note, numberTable } from "./dom.js";
import { findingsCard, healthySitesCard } from "./findings.js";
import { amount, changeOf, counted, formatAmount, formatCount, withoutFolders } from "./format.js";
import { fragmentationCard } from "./fragmentation.js";
import { heapGlance } from "./heap.js";
import { holdersGlance } from "./holders.js";
import { choosablePids, choosablePools } from "./parts.js";
import { routeLink } from "./route.js";
import { serveNote } from "./server.js";
import { addUp, growthOf, windowCard } from "./window_sums.js";

const MOST_PROCESS_INDENTS = 8;
const TOTAL_TITLES = ["Allocations", "Allocated", "Peak", "Live"];

/**
 * A daemon's first process exits at once, which is not the end of the run.
 * @param {Process} first
 * @param {number} running
 */
function runEnd(first, running) {
    if (first.end === "running") return "still running";
    if (!running) return `ended: ${first.end}`;
    return `${formatCount(running)} still running (first process: ${first.end})`;
}

/**
 * @param {number} count
 * @param {string} state
 */
const countProcesses = (count, state) =>
    `${formatCount(count)} ${state} ${count === 1 ? "process" : "processes"}`;

/** @param {Page} page */
function runFacts({ report, run: { scope } }) {
    const images = report.processes.filter(
        ({ pid }) => pid === (scope.pid || report.processes[0].pid),
    );
    const last = images.sort((a, b) => b.id - a.id)[0];
    const facts = [
        report.file,
        report.started,
        last && runEnd(last, scope.running_processes),
        !scope.pid && report.process_count > 1 && `${formatCount(report.process_count)} processes`,
        scope.pool && `pool ${scope.pool}`,
        report.thread && `thread ${report.thread}`,
        report.baseline && scope === report.whole && `compared with ${report.baseline.file}`,
    ];
    const health = scope.complete && html("span", { class: "complete" }, "✓ Complete trace");
    return html("p", { class: "facts" }, health, facts.filter(Boolean).join(" · "));
}

/**
 * @param {string} title
 * @param {import("./dom.js").Child[]} value
 * @param {import("./dom.js").Child[]} detail
 */
function tile(title, value, ...detail) {
    return html(
        "div",
        {},
        html("dt", {}, title),
        html("dd", { class: "big" }, ...value),
        html("dd", {}, ...detail),
    );
}

/** @param {import("./windows.js").WindowSums} sums */
function windowTiles(sums) {
    const { allocations, allocated, live, liveBlocks, grown } = addUp(sums, sums.rows);
    return html(
        "dl",
        { id: "totals" },
        tile(
            "Allocated in the window",
            [amount(allocated, "bytes", "allocated_bytes")],
            amount(allocations, "count", "allocations"),
            " allocations",
        ),
        tile(
            "Survived it",
            [amount(live, "bytes", "live_bytes")],
            amount(liveBlocks, "count", "live_blocks"),
            " blocks",
        ),
        tile("The heap grew by", [growthOf(grown)], "with older blocks"),
    );
}

/** @param {Page} page */
function totalTiles({ report, scope, isOfWindow }) {
    const { totals } = scope;
    const before = scope === report.whole ? report.baseline?.totals : undefined;
    /** @param {"peak_bytes" | "live_bytes" | "allocated_bytes" | "freed_bytes"} key */
    const size = (key) => {
        const error = totals.standard_errors?.[key];
        const bound = totals.upper_bounds?.[key];
        const margin = error && 1.96 * error < totals[key] ? Math.ceil(1.96 * error) : 0;
        const range = margin
            ? `± ${formatAmount(margin, "bytes")}`
            : bound && `at most ${formatAmount(bound, "bytes")}`;
        return [
            amount(totals[key], "bytes", key),
            range ? html("small", {}, range) : undefined,
            before && changeOf(totals[key], before[key], "bytes"),
        ];
    };
    /** @param {"live_blocks" | "allocations" | "deallocations"} key */
    const count = (key) => amount(totals[key], "count", key);
    const liveTiles = () => {
        if (!scope.splits_live) {
            return [
                tile(
                    isOfWindow ? "Survived the window" : "Live at the end",
                    size("live_bytes"),
                    count("live_blocks"),
                    " blocks",
                ),
            ];
        }
        const leavers = `by ${countProcesses(totals.left_by_processes, "ended")}; “live” elsewhere`;
        if (!scope.running_processes) {
            return [
                tile("Left behind", size("live_bytes"), count("live_blocks"), " blocks, ", leavers),
            ];
        }
        return [
            tile(
                "Live",
                [amount(totals.live_bytes - totals.left_bytes, "bytes")],
                `in ${countProcesses(scope.running_processes, "running")}`,
            ),
            tile("Left behind", [amount(totals.left_bytes, "bytes", "left_bytes")], leavers),
        ];
    };
    const lostTile = () => {
        const { leaks } = scope;
        if (!leaks.scanned_processes) return tile("Lost", ["–"], "no scan gives proof");
        const bytes = leaks.lost_bytes + leaks.indirectly_lost_bytes;
        const blocks = counted(leaks.lost_blocks + leaks.indirectly_lost_blocks, "block");
        const scanned = countProcesses(leaks.scanned_processes, "scanned");
        const proof = scope.estimated ? "estimated" : "proven";
        const detail = leaks.unscanned_processes ? `in ${scanned}` : proof;
        return tile("Lost", [amount(bytes, "bytes")], `${blocks}, ${detail}`);
    };
    const resident = scope.heap.peak_resident_bytes;
    return html(
        "dl",
        { id: "totals" },
        tile(
            "Peak heap",
            size("peak_bytes"),
            "at ",
            amount(totals.peak_time_ns, "ns", "peak_time_ns"),
        ),
        ...liveTiles(),
        lostTile(),
        tile("Allocated", size("allocated_bytes"), count("allocations"), " allocations"),
        tile("Freed", size("freed_bytes"), count("deallocations"), " deallocations"),
        tile(
            "Peak resident",
            [resident ? amount(resident, "bytes") : "–"],
            resident ? "with the tracer’s own" : "not sampled",
        ),
        tile(
            "Run time",
            [amount(scope.end_ns - scope.start_ns, "ns", "duration_ns")],
            `${counted(scope.thread_count, "thread")}, ${counted(scope.span_count, "span")}`,
        ),
    );
}

/** @param {Totals} totals */
function totalCells(totals) {
    return [
        amount(totals.allocations, "count"),
        amount(totals.allocated_bytes, "bytes"),
        amount(totals.peak_bytes, "bytes"),
        amount(totals.live_bytes, "bytes"),
    ];
}

/** @param {Page} page */
function poolsCard({ report, scope }) {
    const choosable = choosablePools(report);
    const pools = scope.pools.map(({ name, totals }) => ({
        name,
        totals,
        isChoosable: choosable.includes(name),
    }));
    if (!pools.length) return undefined;
    const rows = pools.map(({ name, totals, isChoosable }) => [
        isChoosable
            ? html(
                  "a",
                  {
                      href: routeLink({
                          pool: name === "heap" ? null : name,
                          zoom: null,
                          row: null,
                          at: null,
                      }),
                  },
                  name,
              )
            : name,
        ...totalCells(totals),
    ]);
    const apart = "They are not in the numbers above.";
    return card(
        "Other pools",
        numberTable("pools", ["Pool", ...TOTAL_TITLES], rows),
        pools.every(({ isChoosable }) => isChoosable)
            ? note(apart)
            : serveNote(apart, "shows any of them."),
    );
}

/**
 * Depth first. A process whose parent is not listed stands at the top.
 * @param {Process[]} processes
 */
function processTree(processes) {
    const inOrder = [...processes].sort((a, b) => a.id - b.id);
    const listed = new Set(processes.map(({ id }) => id));
    /** @type {(process: Process, depth: number) => {process: Process, depth: number}[]} */
    const subtree = (process, depth) => [
        { process, depth },
        ...inOrder
            .filter(({ parent }) => parent === process.id)
            .flatMap((child) => subtree(child, depth + 1)),
    ];
    return inOrder.filter(({ parent }) => !listed.has(parent)).flatMap((root) => subtree(root, 0));
}

/** @param {Page} page */
function processesCard({ report, data, run }) {
    if (report.process_count < 2) return undefined;
    const choosable = new Set(choosablePids(report));
    const { processes, process_count: count } = run.scope.pid ? report : data;
    const tree = processTree(processes);
    const rows = tree.map(({ process, depth }) => {
        const { pid, command, user, forked, totals } = process;
        const style = `padding-left:${Math.min(depth, MOST_PROCESS_INDENTS) * 14}px`;
        const href = routeLink({ pid, zoom: null, row: null, at: null });
        return [
            html(
                "code",
                { class: "command", style, title: command },
                forked && "(fork) ",
                withoutFolders(command),
                user && ` (${user})`,
            ),
            choosable.has(pid) ? html("a", { href }, String(pid)) : String(pid),
            process.end,
            ...totalCells(totals),
        ];
    });
    const titles = ["Command", "pid", "Ended", ...TOTAL_TITLES];
    const unlisted = count - processes.length;
    const hasOthers =
        new Set(report.processes.map(({ pid }) => pid)).size > Math.max(choosable.size, 1);
    return card(
        "Processes",
        numberTable(
            "processes",
            titles,
            rows,
            (index) => tree[index].process.pid === run.scope.pid,
        ),
        unlisted > 0 && note(`${formatCount(unlisted)} more had lower peaks.`),
        hasOthers && serveNote("This file has only the processes with a link.", "has all."),
    );
}

/** @type {View} */
export function overviewView(parent) {
    return (page) => {
        const { sums, isOfWindow } = page;
        const isSliced = sums && !isOfWindow;
        const glance = card("Heap over time");
        fill(
            parent,
            runFacts(page),
            isSliced ? windowTiles(sums) : totalTiles(page),
            sums && windowCard(page, sums),
            findingsCard(page),
            cpuCard(page),
            glance,
            ...(isSliced
                ? []
                : [
                      holdersGlance(page),
                      fragmentationCard(page),
                      processesCard(page),
                      poolsCard(page),
                      healthySitesCard(page),
                  ]),
            note(`spantrace ${page.report.version}`),
        );
        heapGlance(page, glance);
    };
}
