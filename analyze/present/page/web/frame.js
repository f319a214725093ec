// The header of the page, and what it says above every view about the trace's health.
import { button, dropdown } from "./controls.js";
import { byId, fill, foldout, html } from "./dom.js";
import { counted, formatAmount, withoutFolders } from "./format.js";
import { choosablePids, choosablePools } from "./parts.js";
import { navigate, routeChoice, routeLink, routeText } from "./route.js";

export const DARK_SYSTEM = matchMedia("(prefers-color-scheme: dark)");

const PART_RESETS = { zoom: null, row: null, at: null };

/**
 * Of a process, the last program that it ran; of all, the first.
 * @param {ReportData} report
 * @param {number} pid
 */
function commandOf({ processes, file }, pid) {
    const images = processes.filter((process) => process.pid === pid).sort((a, b) => b.id - a.id);
    return (images[0] ?? processes[0])?.command ?? file;
}

function applyTheme() {
    const system = DARK_SYSTEM.matches ? "dark" : "light";
    const theme = routeChoice("theme", [system, "dark", "light"]);
    document.documentElement.dataset.theme = theme;
    const other = theme === "dark" ? "light" : "dark";
    const switchTheme = () => navigate({ theme: other === system ? null : other });
    return button("theme", "◐", switchTheme, {
        "aria-label": `Use the ${other} theme`,
        title: `Use the ${other} theme`,
    });
}

/**
 * @param {ReportData} report
 * @param {Scope} scope
 */
function partChoices(report, { pid, pool }) {
    /** @type {[string, string][]} */
    const processes = choosablePids(report).map((each) => [
        String(each),
        `${each}  ${withoutFolders(commandOf(report, each)).slice(0, 60)}`,
    ]);
    /** @type {[string, string][]} */
    const pools = choosablePools(report).map((name) =>
        name === "heap" ? ["", "The heap"] : [name, `Pool ${name}`],
    );
    return [
        pools.length > 1 && dropdown("Pool", "pool", pools, pool ?? "", PART_RESETS),
        processes.length > 0 &&
            dropdown(
                "Process",
                "pid",
                [["", "All processes"], ...processes],
                String(pid || ""),
                PART_RESETS,
            ),
    ];
}

/** @type {unknown[]} what the menus were made for: one that is open would close if made again */
let menusFor = [];

/**
 * @param {ReportData} report
 * @param {Scope} scope
 * @param {[key: string, title: string][]} views
 * @param {string} shown
 */
export function drawHeader(report, scope, views, shown) {
    const tabs = views.map(([key, title]) => {
        const link = { id: `tab-${key}`, href: routeLink({ view: key }) };
        return html("a", { ...link, "aria-current": key === shown && "page" }, title);
    });
    const command = commandOf(report, scope.pid);
    document.title = `${withoutFolders(command).slice(0, 60)} · spantrace`;
    byId("command").title = command;
    fill(byId("command"), scope.pid > 0 && html("strong", {}, `pid ${scope.pid}  `), command);
    fill(byId("tabs"), ...tabs);
    const subjects = [
        report.process_count,
        report.whole.pools.length,
        scope.pid,
        scope.pool,
        routeText("pid"),
        routeText("theme"),
        DARK_SYSTEM.matches,
    ];
    if (subjects.some((each, i) => each !== menusFor[i]))
        fill(byId("settings"), ...partChoices(report, scope), applyTheme());
    menusFor = subjects;
}

/**
 * @param {Replay} replay
 * @param {string} subject
 * @param {boolean} showsNotes what leaves the trace complete is otherwise folded away
 */
function healthBanner(replay, subject, showsNotes) {
    const lines = [...replay.warnings];
    if (replay.estimated) {
        const interval = formatAmount(replay.sample_interval_bytes, "bytes");
        lines.push(
            `sampled every ${interval}: heap numbers are estimates, and ± is a 95% interval`,
            `a 0 means less than ${formatAmount(replay.zero_bound_bytes, "bytes")}`,
        );
    }
    if (replay.complete && !lines.length) return undefined;
    const notes = replay.estimated ? "is sampled" : `has ${counted(lines.length, "note")}`;
    return foldout(
        subject,
        {
            class: replay.complete ? "banner" : "banner incomplete",
            open: showsNotes || !replay.complete,
        },
        `${subject} ${replay.complete ? notes : "is incomplete"}`,
        html("ul", {}, ...lines.map((line) => html("li", {}, line))),
    );
}

const progressBar = html("progress");

/** @param {Answers["state"]} state */
export function showProgress({ read_events: done, event_count: all }) {
    if (all) progressBar.value = done / all;
}

/** @param {ReportData} report */
function outlookBanner({ outlook, read_to_ns: time = 0 }) {
    const reach = formatAmount(time, "ns");
    if (outlook === "indexing")
        return html(
            "p",
            { id: "outlook", class: "banner incomplete" },
            progressBar,
            ` The trace is still being read. Until then, the numbers are of its first ${reach}.`,
        );
    return (
        outlook === "growing" &&
        html(
            "p",
            { id: "outlook", class: "banner" },
            `The page follows the trace, which has reached ${reach}.`,
        )
    );
}

/**
 * @param {ReportData} report
 * @param {Scope} scope
 * @param {boolean} showsNotes
 */
export function healthBanners(report, scope, showsNotes) {
    const baseline = scope === report.whole ? report.baseline : undefined;
    return [
        outlookBanner(report),
        report.part && html("p", { class: "banner" }, report.part),
        healthBanner(scope, "The trace", showsNotes),
        baseline && healthBanner(baseline, "The baseline", showsNotes),
    ];
}
