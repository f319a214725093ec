// What the tests of the page share. test_report.py records the traces into REPORT_TRACES,
// under a clock that gives them the same times in every run.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { after, test } from "node:test";
import { IS_FIREFOX, VIEWPORT, drawn, launchBrowser, loadReport, startServer } from "./browser.mjs";

export const ROW_PX = 20;

export const folder = process.env.REPORT_TRACES;
const browser = await launchBrowser();
const servers = new Map();
after(async () => {
    for (const server of servers.values()) server.kill();
    await browser.close();
});

// One tab serves every test: a new one costs more than most tests do.
const tab = await browser.newPage();

export function analyze(...words) {
    const options = { cwd: folder, maxBuffer: 1 << 28, stdio: "pipe" };
    return execFileSync(process.env.SPANANALYZE, words, options);
}

export function jsonView(trace, ...words) {
    return JSON.parse(analyze(...words, "--json", `${trace}.zst`));
}

/** The nodes of `graph` or `bottom-up`, by their paths joined with " > ". */
export function jsonNodes(trace, view, ...words) {
    const { nodes } = jsonView(trace, view, "--frames", "own", ...words);
    return new Map(nodes.map((node) => [node.path.join(" > "), node]));
}

async function sourceOf(trace, flags, isServed) {
    const file = `${folder}/${[trace, ...flags].join("")}.html`;
    const words = [...flags, `${trace}.zst`];
    if (isServed && !servers.has(file))
        servers.set(file, await startServer(process.env.SPANANALYZE, words, folder));
    if (!isServed && !existsSync(file)) analyze("report", ...words, "-o", file);
    return isServed ? servers.get(file).url : file;
}

/** A test on the page of a trace. It also fails on any console message or foreign request. */
export function pageTest(name, { trace, flags = [], fragment, isServed, options = {} }, body) {
    // Firefox cannot be told to pretend that the system is dark.
    test(name, { skip: IS_FIREFOX && options.needsSystemTheme }, async () => {
        const source = await sourceOf(trace, flags, isServed);
        await tab.setViewportSize(options.viewport ?? VIEWPORT);
        if (!IS_FIREFOX) await tab.emulateMedia({ colorScheme: options.colorScheme ?? "light" });
        await tab.mouse.move(0, 0);
        const problems = await loadReport(tab, source, fragment);
        try {
            await body(tab, isServed);
        } finally {
            await tab.goto("about:blank");
            assert.deepEqual(problems, []);
        }
    });
}

/** The same test from a file, and from a server. */
export function bothWays(name, setting, body) {
    pageTest(`${name}, from a file`, setting, body);
    pageTest(`${name}, served`, { ...setting, isServed: true }, body);
}

export async function click(page, selector, options) {
    await page.locator(selector).first().click(options);
    await drawn(page);
}

export async function press(page, ...keys) {
    for (const key of keys) {
        await page.keyboard.press(key);
        await drawn(page);
    }
}

export async function go(page, fragment) {
    await page.evaluate((hash) => (location.hash = hash), fragment);
    await drawn(page);
}

/** The exact numbers within an element, by their keys in JSON. */
export function numbers(page, selector) {
    return page.$$eval(`${selector} [data-key]`, (all) =>
        Object.fromEntries(all.map(({ dataset }) => [dataset.key, Number(dataset.value)])),
    );
}

export function assertSameNumbers(shown, expected) {
    assert.ok(Object.keys(shown).length > 0);
    for (const [key, value] of Object.entries(shown)) assert.equal(value, expected[key], key);
}

/** The table's rows, in order, each with its path, its numbers and their changes. */
export function tableRows(page) {
    return page.$$eval("#costs tbody tr[id]", (rows) => {
        const names = [];
        return rows.map((row) => {
            names.length = row.ariaLevel - 1;
            names.push(row.firstChild.title);
            const cells = [...row.querySelectorAll("[data-key]")];
            const by = (read) => Object.fromEntries(cells.map((c) => [c.dataset.key, +read(c)]));
            return {
                path: names.slice(1).join(" > "),
                values: by((cell) => cell.dataset.value),
                changes: by((cell) => cell.nextSibling?.dataset.change),
            };
        });
    });
}

/** The table's rows, once all are open. The window must be tall enough for them. */
export async function allTableRows(page) {
    while (await page.locator('[aria-expanded="false"]').count())
        await click(page, '[aria-expanded="false"] .twist');
    return tableRows(page);
}

/** A place in the flame graph, as options for a click or a hover. */
export async function flamePlace(page, row, share) {
    const width = await page.$eval("#flame", (element) => element.clientWidth);
    return { position: { x: share * width, y: (row + 0.5) * ROW_PX } };
}

export async function flameColor(page, row, share) {
    const { position } = await flamePlace(page, row, share);
    return page.$eval(
        "#flame canvas",
        (canvas, { x, y }) => {
            const [red, green, blue] = canvas.getContext("2d").getImageData(x, y - 9, 1, 1).data;
            return { red, green, blue };
        },
        position,
    );
}
