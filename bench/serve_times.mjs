// serve_times.mjs SPANANALYZE TRACE REQUESTS: serves a trace of `repeat requests`, uses its page,
// and prints as JSON what each step took in milliseconds, and the most memory of the server.
import { readFileSync } from "node:fs";
import { launchBrowser, loadReport, startServer, VIEWPORT } from "../tests/browser/browser.mjs";

const STEPS = 40;

function readOrNothing(file) {
    try {
        return readFileSync(file, "utf8");
    } catch {
        return ""; // the process has ended
    }
}

/** Of the process and its descendants. Shared pages count once. */
function memoryKib(pid) {
    const own = /^Pss:\s*(\d+)/m.exec(readOrNothing(`/proc/${pid}/smaps_rollup`))?.[1] ?? 0;
    const children = readOrNothing(`/proc/${pid}/task/${pid}/children`).match(/\d+/g) ?? [];
    return children.reduce((sum, child) => sum + memoryKib(child), Number(own));
}

/** In the page: the times until it shows numbers for the route, and until nothing is awaited. */
async function timeRoute(route) {
    const start = performance.now();
    const until = async (condition) => {
        do await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
        while (!condition());
        return performance.now() - start;
    };
    const changed = new Promise((resolve) =>
        addEventListener("hashchange", resolve, { once: true }),
    );
    location.hash = route;
    await changed;
    const first = await until(() => !document.querySelector(".stale"));
    const isDrawn = () => document.body.dataset.drawn === location.hash;
    return { first, all: isDrawn() ? first : await until(isDrawn) };
}

async function timeSteps(page, requests) {
    const { whole } = await page.evaluate(async () => (await fetch("report")).json());
    const { start_ns: start, end_ns: end, slices } = whole;
    const times = { zoom: [], search: [], window: [], window_replayed: [] };
    for (let step = 1; step <= STEPS; step++) {
        const [where, size] = [(step * 0.618034) % 1, (step - 1) / STEPS];
        // From the whole run down to a microsecond.
        const length = Math.round((end - start) * (1000 / (end - start)) ** size);
        const from = start + Math.round(where * (end - start - length));
        const zoom = `view=threads&from=${from}&to=${from + length}`;
        times.zoom.push((await page.evaluate(timeRoute, zoom)).all);
        const search = `view=threads&search=%5Eid+${Math.floor(where * requests)}%24`;
        times.search.push((await page.evaluate(timeRoute, search)).all);
        if ((await page.locator("#matches a").count()) !== 1) throw new Error(`${search} failed`);
        // From half the run down to a ten-thousandth, with the edges that a drag gives it.
        const share = 0.5 * 0.0002 ** size;
        const unit =
            [slices.slice_ns, slices.step_ns].find((each) => share * (end - start) >= 4 * each) ??
            1;
        const edge = (part) => slices.start_ns + unit * Math.round((part * (end - start)) / unit);
        const left = where * (1 - share);
        const window = `view=table&from=${edge(left)}&to=${edge(left + share) - 1}`;
        const { first, all } = await page.evaluate(timeRoute, window);
        times.window.push(first);
        times.window_replayed.push(all);
    }
    return times;
}

const [spananalyze, trace, requests] = process.argv.slice(2);
const browser = await launchBrowser();
const page = await browser.newPage({ viewport: VIEWPORT });
const start = performance.now();
const server = await startServer(spananalyze, [trace]);
let mostKib = 0;
const watch = setInterval(() => (mostKib = Math.max(mostKib, memoryKib(server.pid))), 250);
try {
    const problems = await loadReport(page, server.url);
    const firstScreen = performance.now() - start;
    await page.waitForSelector("#outlook", { state: "detached" });
    const indexed = performance.now() - start;
    const steps = await timeSteps(page, Number(requests));
    if (problems.length) throw new Error(problems.join("\n"));
    console.log(JSON.stringify({ first_screen: firstScreen, indexed, steps, most_kib: mostKib }));
} finally {
    clearInterval(watch);
    server.kill();
    await browser.close();
}
