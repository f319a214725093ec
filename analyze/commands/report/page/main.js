// The frame of the page: the header, the health of the trace, and the view that the route names.
import { button, dropdown } from "./controls.js";
import { byId, fill, html } from "./dom.js";
import { flameView } from "./flame.js";
import { counted, formatAmount } from "./format.js";
import { heapView } from "./heap.js";
import { holdersView } from "./holders.js";
import { overviewView } from "./overview.js";
import {
    currentRoute,
    navigate,
    onRouteChange,
    routeChoice,
    routeLink,
    routeNumber,
} from "./route.js";
import { tableView } from "./table.js";
import { threadsView } from "./threads.js";
import { hideTooltip } from "./tooltip.js";

/** @type {Record<string, [title: string, view: View]>} */
const VIEWS = {
    overview: ["Overview", overviewView],
    heap: ["Heap", heapView],
    holders: ["Holders", holdersView],
    flame: ["Flame graph", flameView],
    table: ["Table", tableView],
    threads: ["Threads", threadsView],
};

/** @type {ReportData} */
const DATA = JSON.parse(byId("data").textContent ?? "");
const DARK_SYSTEM = matchMedia("(prefers-color-scheme: dark)");

/** @type {{name: string, scope: Scope, update: () => void} | undefined} */
let mounted;

/**
 * Of a process, the last program that it ran; of all, the first.
 * @param {Scope} scope
 */
function commandOf({ pid }) {
    const images = DATA.processes
        .filter((process) => process.pid === pid)
        .sort((a, b) => b.id - a.id);
    return (images[0] ?? DATA.processes[0])?.command ?? DATA.file;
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

/** @param {Scope} scope */
function processChoice(scope) {
    if (!DATA.process_scopes.length) return undefined;
    /** @type {[string, string][]} */
    const choices = [...DATA.process_scopes]
        .sort((a, b) => a.start_ns - b.start_ns)
        .map((each) => [String(each.pid), `${each.pid}  ${commandOf(each).slice(0, 60)}`]);
    const resets = { zoom: null, row: null, span: null, at: null, from: null, to: null };
    return dropdown(
        "Process",
        "pid",
        [["", "All processes"], ...choices],
        String(scope.pid || ""),
        resets,
    );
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
    const state = replay.complete ? notes : "is incomplete";
    return html(
        "details",
        {
            class: replay.complete ? "banner" : "banner incomplete",
            open: showsNotes || !replay.complete,
        },
        html("summary", {}, `${subject} ${state}`),
        html("ul", {}, ...lines.map((line) => html("li", {}, line))),
    );
}

/**
 * @param {string} name
 * @param {Scope} scope
 */
function drawFrame(name, scope) {
    const tabs = Object.entries(VIEWS).map(([key, [title]]) => {
        const link = { id: `tab-${key}`, href: routeLink({ view: key }) };
        return html("a", { ...link, "aria-current": key === name && "page" }, title);
    });
    document.title = `${commandOf(scope).slice(0, 60)} · spantrace`;
    byId("command").title = commandOf(scope);
    fill(byId("command"), commandOf(scope));
    fill(byId("settings"), processChoice(scope), applyTheme());
    fill(byId("tabs"), ...tabs);
}

/**
 * @param {string} name
 * @param {Scope} scope
 */
function mount(name, scope) {
    const isFirst = name === "overview";
    const baseline = scope === DATA.whole ? DATA.baseline : undefined;
    fill(
        byId("health"),
        DATA.part && html("p", { class: "banner" }, DATA.part),
        healthBanner(scope, "The trace", isFirst),
        baseline && healthBanner(baseline, "The baseline", isFirst),
    );
    return { name, scope, update: VIEWS[name][1]({ report: DATA, scope }, byId("view")) };
}

function draw() {
    const focused = document.activeElement?.id;
    const name = routeChoice("view", Object.keys(VIEWS));
    const scope =
        DATA.process_scopes.find(({ pid }) => pid === routeNumber("pid", 0)) ?? DATA.whole;
    hideTooltip();
    drawFrame(name, scope);
    if (mounted?.name !== name || mounted.scope !== scope) mounted = mount(name, scope);
    mounted.update();
    if (focused && document.activeElement === document.body)
        document.getElementById(focused)?.focus({ preventScroll: true });
    document.body.dataset.drawn = currentRoute();
}

onRouteChange(draw);
addEventListener("resize", draw);
DARK_SYSTEM.addEventListener("change", draw);
addEventListener("keydown", (event) => {
    const search = document.getElementById("search");
    if (event.key !== "/" || !search || event.target === search) return;
    event.preventDefault();
    search.focus();
});
draw();
