// Opens the page in a browser, for the tests, the benchmark and the screenshot. With
// REPORT_BROWSER=firefox it is Firefox. CHROMIUM and FIREFOX name their programs.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import path from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";
// 1.61 is the last to run on Debian 12's Node 18, and 1.64 the last to drive Debian's Firefox.
import { chromium, firefox } from "playwright-core";

// Only a guard against hangs: the default of 30 s can run out on a busy machine.
export const TIMEOUT_MS = Number(process.env.REPORT_TIMEOUT_MS ?? 300000);
export const IS_FIREFOX = process.env.REPORT_BROWSER === "firefox";

function findProgram(variable, usualName) {
    const name = process.env[variable] ?? usualName;
    const found = process.env.PATH.split(path.delimiter)
        .map((folder) => path.resolve(folder, name))
        .find(existsSync);
    if (!found) throw new Error(`${name} is not on the path; install it, or set ${variable}`);
    return found;
}

export function launchBrowser() {
    const timeout = TIMEOUT_MS;
    if (IS_FIREFOX) {
        const executablePath = findProgram("FIREFOX", "firefox-esr");
        return firefox.launch({ channel: "moz-firefox", executablePath, timeout });
    }
    const args = [
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ];
    return chromium.launch({ executablePath: findProgram("CHROMIUM", "chromium"), args, timeout });
}

/** Starts `spananalyze serve`. The result has its `url`, and can be stopped with `kill()`. */
export async function startServer(spananalyze, words, cwd) {
    const stdio = ["ignore", "pipe", "inherit"];
    const server = spawn(spananalyze, ["serve", ...words], { cwd, stdio });
    const lines = createInterface(server.stdout);
    [server.url] = await Promise.race([once(lines, "line"), once(lines, "close")]);
    if (!server.url) throw new Error("the server has printed no address");
    return server;
}

/** Waits until the page shows what its URL says. */
export function drawn(page) {
    return page.waitForFunction(() => document.body.dataset.drawn === (location.hash || "#"));
}

export const VIEWPORT = { width: 1280, height: 800 };

export async function openReport(browser, source, fragment = "", options = {}) {
    const page = await browser.newPage({ viewport: VIEWPORT, ...options });
    return { page, problems: await loadReport(page, source, fragment) };
}

/**
 * `source` is a file, or a server's address. The result gathers console errors, exceptions, and
 * the requests for anything else.
 */
export async function loadReport(page, source, fragment = "") {
    for (const event of ["console", "pageerror", "request"]) page.removeAllListeners(event);
    page.setDefaultTimeout(TIMEOUT_MS);
    const url = source.startsWith("http:") ? source : pathToFileURL(source).href;
    const problems = [];
    page.on("console", (message) => problems.push(`console: ${message.text()}`));
    page.on("pageerror", (error) => problems.push(`exception: ${error.stack}`));
    page.on("request", (request) => {
        const wanted = request.url();
        if (!wanted.startsWith(url) && !wanted.startsWith("data:"))
            problems.push(`request: ${wanted}`);
    });
    await page.goto(`${url}#${fragment}`);
    await drawn(page).catch((error) => {
        throw new Error(problems.join("\n"), { cause: error });
    });
    return problems;
}
