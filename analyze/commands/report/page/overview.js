// What comes first: the totals, the leak findings, the heap at a glance, and the processes.
import { cpuCard } from "./cpu.js";
import { card, fill, html, note, numberTable } from "./dom.js";
import { findingsCard, healthySitesCard } from "./findings.js";
import { amount, changeOf, counted, formatAmount, formatCount } from "./format.js";
import { heapGlance } from "./heap.js";
import { holdersGlance } from "./holders.js";
import { routeLink } from "./route.js";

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
function runFacts({ report, scope }) {
    const images = report.processes.filter(
        ({ pid }) => pid === (scope.pid || report.processes[0].pid),
    );
    const last = images.sort((a, b) => b.id - a.id)[0];
    const facts = [
        report.file,
        report.started,
        last && runEnd(last, scope.running_processes),
        !scope.pid && report.process_count > 1 && `${formatCount(report.process_count)} processes`,
        report.pool && `pool ${report.pool}`,
        report.thread && `thread ${report.thread}`,
        report.baseline && scope === report.whole && `compared with ${report.baseline.file}`,
        report.baseline && scope !== report.whole && "the baseline applies only to all processes",
    ];
    const health = scope.complete && html("span", { class: "complete" }, "✓ Complete trace");
    return html("p", { class: "facts" }, health, facts.filter(Boolean).join(" · "));
}

/** @param {Page} page */
function totalTiles({ report, scope }) {
    const { totals } = scope;
    const before = scope === report.whole ? report.baseline?.totals : undefined;
    /**
     * @param {string} title
     * @param {import("./dom.js").Child[]} value
     * @param {import("./dom.js").Child[]} detail
     */
    const tile = (title, value, ...detail) =>
        html(
            "div",
            {},
            html("dt", {}, title),
            html("dd", { class: "big" }, ...value),
            html("dd", {}, ...detail),
        );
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
            return [tile("Live at the end", size("live_bytes"), count("live_blocks"), " blocks")];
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
function poolsCard({ scope }) {
    if (!scope.pools.length) return undefined;
    const rows = scope.pools.map(({ name, totals }) => [name, ...totalCells(totals)]);
    return card(
        "Other pools",
        numberTable("pools", ["Pool", ...TOTAL_TITLES], rows),
        note(
            "They are not in the numbers above. For one of them: ",
            html("code", {}, "spananalyze report --pool NAME"),
        ),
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
function processesCard({ report }) {
    if (report.process_count < 2) return undefined;
    const choosable = new Set(report.process_scopes.map(({ pid }) => pid));
    const rows = processTree(report.processes).map(({ process, depth }) => {
        const { pid, command, forked, totals } = process;
        const style = `padding-left:${Math.min(depth, MOST_PROCESS_INDENTS) * 14}px`;
        const href = routeLink({ pid, zoom: null, row: null, span: null, at: null });
        return [
            html("code", { class: "command", style, title: command }, forked && "(fork) ", command),
            choosable.has(pid) ? html("a", { href }, String(pid)) : String(pid),
            process.end,
            ...totalCells(totals),
        ];
    });
    const titles = ["Command", "pid", "Ended", ...TOTAL_TITLES];
    const unlisted = report.process_count - report.processes.length;
    const hasOthers =
        new Set(report.processes.map(({ pid }) => pid)).size > Math.max(choosable.size, 1);
    return card(
        "Processes",
        numberTable("processes", titles, rows),
        unlisted > 0 && note(`${formatCount(unlisted)} more had lower peaks.`),
        hasOthers &&
            note(
                "For a process without a link: ",
                html("code", {}, "spananalyze report --pid PID"),
            ),
    );
}

/** @type {View} */
export function overviewView(page, parent) {
    return () => {
        const glance = card("Heap over time");
        fill(
            parent,
            runFacts(page),
            totalTiles(page),
            findingsCard(page),
            cpuCard(page),
            glance,
            holdersGlance(page),
            processesCard(page),
            poolsCard(page),
            healthySitesCard(page),
            note(`spantrace ${page.report.version}`),
        );
        heapGlance(page, glance);
    };
}
