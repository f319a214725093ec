// page_times.mjs REPORT ROUNDS: prints, as JSON, the milliseconds that each view takes from the
// start of loading to its first frame, and those of each zoom, key and letter to the frame that
// shows it.
import { setTimeout as pause } from "node:timers/promises";
import { launchBrowser, openReport } from "../tests/browser/browser.mjs";

const VIEWS = [
    "overview",
    "heap",
    "flame",
    "flame&direction=up",
    "table",
    "table&direction=up",
    "threads",
];
const BETWEEN_KEYS_MS = 100; // a fast typist
const ZOOM_KEYS = { flame: ["Enter", "Escape"], threads: ["w", "s"] };

/** In the page: presses a key on the view's drawing, and times it to the next frame. */
async function timeKey([id, key]) {
    const start = performance.now();
    const before = document.body.dataset.drawn;
    document.getElementById(id).dispatchEvent(new KeyboardEvent("keydown", { key }));
    if (document.body.dataset.drawn === before) throw new Error(`${key} did not zoom`);
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    return performance.now() - start;
}

/** In the page: times a key in the view, or a text in its search box, to the next frame. */
async function timeInput({ key, text }) {
    const start = performance.now();
    const target = document.querySelector(key ? "[data-main]" : "#search");
    if (!key) target.value = text;
    target.dispatchEvent(key ? new KeyboardEvent("keydown", { key }) : new Event("input"));
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    return performance.now() - start;
}

async function typed(page, timer, input) {
    await pause(BETWEEN_KEYS_MS);
    return page.evaluate(timer, input);
}

async function timeTyping(page, view, times) {
    const inputs = [
        ...Array(25)
            .fill(["ArrowDown", "ArrowRight"])
            .flat()
            .map((key) => ({ key })),
        ...["S", "Se", "Sem", "Sema"].map((text) => ({ text })),
    ];
    for (const [i, input] of inputs.entries())
        (times.key[`${view} ${input.text ?? i}`] ??= []).push(await typed(page, timeInput, input));
}

async function timeView(browser, report, view, times) {
    const { page, problems } = await openReport(browser, report, `view=${view}`);
    const drawMs = await page.evaluate(
        () =>
            new Promise((done) =>
                requestAnimationFrame(() => setTimeout(() => done(performance.now()))),
            ),
    );
    (times.draw[view] ??= []).push(drawMs);
    const [id] = view.split("&");
    if (id in ZOOM_KEYS && (await page.locator(`#${id}`).isVisible())) {
        if (id === "flame") await page.press("#flame", "ArrowDown");
        for (const key of ZOOM_KEYS[id])
            (times.zoom[`${view} ${key}`] ??= []).push(await typed(page, timeKey, [id, key]));
    }
    if (id === "flame" || id === "table") await timeTyping(page, view, times);
    await page.close();
    if (problems.length) throw new Error(problems.join("\n"));
}

const [report, rounds] = process.argv.slice(2);
const browser = await launchBrowser();
try {
    const times = { draw: {}, zoom: {}, key: {} };
    for (let round = 0; round < Number(rounds); round++)
        for (const view of VIEWS) await timeView(browser, report, view, times);
    console.log(JSON.stringify(times));
} finally {
    await browser.close();
}
