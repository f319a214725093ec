// Draws the view that the route names, and keeps the user's place in it.
import { byId, fill, html } from "./dom.js";
import { flameView } from "./flame.js";
import { DARK_SYSTEM, drawHeader, healthBanners, showProgress } from "./frame.js";
import { heapView } from "./heap.js";
import { holdersView } from "./holders.js";
import { overviewView } from "./overview.js";
import { chosenPage } from "./parts.js";
import { currentRoute, onRouteChange, routeChoice } from "./route.js";
import { drawSelectionBar } from "./selection_bar.js";
import { ask, forgetAnswers, IS_SERVED, isWaiting, onAnswer, takeFailures } from "./server.js";
import { tableView } from "./table.js";
import { threadsView } from "./threads.js";
import { hideTooltip } from "./tooltip.js";
import { drawWindowBar } from "./window_bar.js";

/** @type {Record<string, [title: string, view: View]>} */
const VIEWS = {
    overview: ["Overview", overviewView],
    heap: ["Heap", heapView],
    holders: ["Holders", holdersView],
    flame: ["Flame graph", flameView],
    table: ["Table", tableView],
    threads: ["Threads", threadsView],
};
const POLL_MS = { indexing: 200, growing: 1000 };

/** @type {ReportData & {error?: string}} */
let currentReport = IS_SERVED ? await ask("report") : JSON.parse(byId("data").textContent ?? "");
/** @type {{name: string, place: string, page: Page, update: (page: Page) => void} | undefined} */
let mounted;
/** @type {Map<string, number>} by view, process and pool */
const scrollPlaces = new Map();
let serverFailure = "";

/** @param {string[]} remarks */
function drawRemarks(remarks) {
    const texts = [...remarks, ...takeFailures(), serverFailure].filter(Boolean);
    fill(
        byId("remarks"),
        ...texts.map((text) =>
            html(
                "p",
                { class: "banner incomplete", role: "alert" },
                text[0].toUpperCase() + text.slice(1),
            ),
        ),
    );
}

/**
 * @param {string} name
 * @param {Page} page
 */
function drawView(name, page) {
    const view = byId("view");
    const place = [name, page.run.scope.pid, page.run.scope.pool].join();
    if (mounted) scrollPlaces.set(mounted.place, scrollY);
    // While it is filled again, the page must not get shorter, or it would scroll.
    view.style.minHeight = `${view.offsetHeight}px`;
    const update =
        mounted?.name === name ? mounted.update : (fill(view), VIEWS[name][1](view, page));
    const hasMoved = mounted?.place !== place;
    mounted = { name, place, page, update };
    update(page);
    view.style.minHeight = "";
    if (hasMoved) scrollTo(0, scrollPlaces.get(place) ?? 0);
}

/** @returns {HTMLElement | null} what the arrow keys act on */
function mainElement() {
    return document.querySelector("[data-main]");
}

function draw() {
    const focused = document.activeElement;
    const name = routeChoice("view", Object.keys(VIEWS));
    /** @type {string[]} */
    const remarks = [];
    const needsWindow =
        name !== "threads" || (IS_SERVED && currentReport.threads.omitted_tasks > 0);
    const chosen = chosenPage(currentReport, needsWindow, remarks);
    const page = chosen ?? mounted?.page;
    hideTooltip();
    drawHeader(
        currentReport,
        page?.run.scope ?? currentReport.whole,
        Object.entries(VIEWS).map(([key, [title]]) => [key, title]),
        name,
    );
    if (page) {
        const showsSums = name !== "threads" && !page.isOfWindow;
        fill(byId("health"), ...healthBanners(currentReport, page.scope, name === "overview"));
        drawWindowBar(page, byId("window"), showsSums && name !== "heap");
        drawSelectionBar(page, byId("selection"));
        drawView(name, page);
        // Until the server has read the window, its numbers are there only if the slices fit it.
        const isExact =
            !page.range ||
            !showsSums ||
            (page.sums?.range.from === page.range.from && page.sums.range.to === page.range.to);
        byId("view").classList.toggle(
            "stale",
            !chosen || (IS_SERVED && !isExact && name !== "heap"),
        );
    }
    drawRemarks(remarks);
    if (focused && !focused.isConnected)
        (document.getElementById(focused.id) ?? mainElement())?.focus({ preventScroll: true });
    byId("busy").hidden = !isWaiting();
    document.body.dataset.drawn = isWaiting() ? "" : currentRoute();
}

/** Takes each new picture of the trace from the server, until there will be none. */
async function followServer() {
    for (let outlook; (outlook = currentReport.outlook) && outlook !== "final";) {
        await new Promise((resolve) => setTimeout(resolve, POLL_MS[outlook]));
        if (document.hidden) continue;
        const state = await ask("state");
        const isNewer =
            state.picture > (currentReport.picture ?? 0) &&
            !isWaiting() &&
            !document.querySelector(".chart:active");
        const report = isNewer ? await ask("report") : undefined;
        const failure = state.error ?? report?.error ?? "";
        if (!failure) showProgress(state);
        if (report && !failure) {
            currentReport = report;
            forgetAnswers();
        } else if (failure === serverFailure) continue;
        serverFailure = failure;
        draw();
    }
}

/** @param {KeyboardEvent} event */
function routeKey(event) {
    const target = /** @type {Element} */ (event.target);
    const [search, main] = [document.getElementById("search"), mainElement()];
    if (target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "/" && search) {
        event.preventDefault();
        search.focus();
    } else if (main && !main.contains(target) && /^(Arrow.*|[wasd])$/i.test(event.key)) {
        main.focus({ preventScroll: true });
        if (!main.dispatchEvent(new KeyboardEvent("keydown", { key: event.key, cancelable: true })))
            event.preventDefault();
    }
}

if (currentReport.error) drawRemarks([currentReport.error]);
else {
    history.scrollRestoration = "manual";
    onRouteChange(draw);
    onAnswer(draw);
    addEventListener("resize", draw);
    DARK_SYSTEM.addEventListener("change", draw);
    addEventListener("keydown", routeKey);
    draw();
    followServer();
}
