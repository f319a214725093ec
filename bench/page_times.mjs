// page_times.mjs REPORT ROUNDS: prints, as JSON, the milliseconds that each view takes from the
// start of loading to its first frame, and those of each zoom to the frame that shows it.
import { launchBrowser, openReport } from "../tests/browser/browser.mjs";

const VIEWS = ["overview", "heap", "flame", "flame&direction=up", "table", "threads"];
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
            (times.zoom[`${view} ${key}`] ??= []).push(await page.evaluate(timeKey, [id, key]));
    }
    await page.close();
    if (problems.length) throw new Error(problems.join("\n"));
}

const [report, rounds] = process.argv.slice(2);
const browser = await launchBrowser();
try {
    const times = { draw: {}, zoom: {} };
    for (let round = 0; round < Number(rounds); round++)
        for (const view of VIEWS) await timeView(browser, report, view, times);
    console.log(JSON.stringify(times));
} finally {
    await browser.close();
}
