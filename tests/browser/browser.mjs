// Opens reports in Chromium, for the tests, the benchmark and the screenshot. CHROMIUM names the
// browser, when it is not `chromium` on the path.
import { existsSync } from "node:fs";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

// Only a guard against hangs: the default of 30 s can run out on a busy machine.
export const TIMEOUT_MS = 300000;

export function launchBrowser() {
    const name = process.env.CHROMIUM ?? "chromium";
    const executablePath = process.env.PATH.split(path.delimiter)
        .map((folder) => path.resolve(folder, name))
        .find(existsSync);
    if (!executablePath) throw new Error(`${name} is not on the path; install it, or set CHROMIUM`);
    const args = [
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ];
    return chromium.launch({ executablePath, args, timeout: TIMEOUT_MS });
}

/** Waits until the page shows what its URL says. */
export function drawn(page) {
    return page.waitForFunction(() => document.body.dataset.drawn === (location.hash || "#"));
}

export const VIEWPORT = { width: 1280, height: 800 };

export async function openReport(browser, file, fragment = "", options = {}) {
    const page = await browser.newPage({ viewport: VIEWPORT, ...options });
    return { page, problems: await loadReport(page, file, fragment) };
}

/** The result gathers console errors, exceptions, and every request but that for the file. */
export async function loadReport(page, file, fragment = "") {
    for (const event of ["console", "pageerror", "request"]) page.removeAllListeners(event);
    page.setDefaultTimeout(TIMEOUT_MS);
    const url = pathToFileURL(file).href;
    const problems = [];
    page.on("console", (message) => problems.push(`console: ${message.text()}`));
    page.on("pageerror", (error) => problems.push(`exception: ${error.stack}`));
    page.on(
        "request",
        (request) => request.url() === url || problems.push(`request: ${request.url()}`),
    );
    await page.goto(`${url}#${fragment}`);
    await drawn(page).catch((error) => {
        throw new Error(problems.join("\n"), { cause: error });
    });
    return problems;
}
