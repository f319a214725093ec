// From a finding to its memory, one selection and one window in every view, and what a server adds.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, statSync } from "node:fs";
import { setTimeout as pause } from "node:timers/promises";
import { VIEWPORT, drawn, loadReport, startServer } from "./browser.mjs";
import * as on from "./fixtures.mjs";

const { assertSameNumbers, bothWays, click, go, jsonNodes, jsonView, numbers, pageTest } = on;
const { press, tableRows } = on;
const routeOf = (page) =>
    page.evaluate(() => Object.fromEntries(new URLSearchParams(location.hash.slice(1))));
const valueOf = async (page, selector) =>
    Number(await page.getAttribute(`${selector} .amount`, "data-value"));

/** Numbers from 0 to 1, the same in every run. */
function seeded(seed) {
    return () => (seed = (seed * 48271) % 2147483647) / 2147483647;
}

async function search(page, text) {
    await page.fill("#search", text);
    await drawn(page);
}

async function dragOver(page, selector, first, last) {
    const { x, y, width, height } = await page.locator(selector).boundingBox();
    await page.mouse.move(Math.round(x + first * width), Math.round(y + height / 2));
    await page.mouse.down();
    await page.mouse.move(Math.round(x + last * width), Math.round(y + height / 2));
    await page.mouse.up();
    await drawn(page);
}

/** The window that the page says it shows, as options of the command line. */
async function shownWindow(page) {
    const { from, to } = await page.$eval("#window strong", ({ dataset }) => ({ ...dataset }));
    return ["--from", `${from}ns`, "--to", `${to}ns`];
}

bothWays("a finding is marked in every view, on its metric", { trace: "server" }, async (page) => {
    await click(page, ".finding.leaked h3 .source a");
    assert.equal(await page.locator(".finding.marked").count(), 1);
    assert.match(
        await page.textContent("#selection"),
        /read_token server.cpp:40 in request > authenticate/,
    );
    await click(page, "#tab-flame");
    assert.equal(await page.inputValue("#metric-choice"), "live_bytes");
    assert.equal(await valueOf(page, "#matched"), 500 * 200);
    await click(page, "#tab-table");
    assert.equal((await numbers(page, "#costs tr.marked")).live_bytes, 500 * 200);
    await click(page, "#tab-holders");
    assert.match(await page.textContent("#costs tr.marked"), /read_token/);
    await click(page, "#tab-heap");
    await page.reload();
    await drawn(page);
    assert.match(await page.textContent("#holders tr.marked"), /request > authenticate/);
    assert.match(await page.textContent(".legend"), /held by the selection/);
    await click(page, "#clear-selection");
    assert.equal(await page.locator(".marked").count(), 0);
});

bothWays(
    "a holder leads to the finding that it holds",
    { trace: "server", fragment: "view=holders" },
    async (page) => {
        await click(page, '#costs th[title="sessions"]');
        await click(page, "#tab-overview");
        assert.match(await page.textContent(".finding.marked h3"), /remember_session/);
    },
);

bothWays("random windows equal the command line's", { trace: "server" }, async (page) => {
    const random = seeded(20261);
    for (const [by, mostShare] of [
        ["span", 0.25],
        ["stack", 0.25],
        ["both", 0.25],
        ["span", 0.005],
    ]) {
        await go(page, "view=heap");
        const first = 0.1 + 0.6 * random();
        await dragOver(page, "#heap-chart", first, first + 0.02 + mostShare * random());
        const { from, to } = await routeOf(page);
        await go(page, `view=table&by=${by}&from=${from}&to=${to}`);
        const window = await shownWindow(page);
        const part = `window-${process.pid}`;
        on.analyze("pack", ...window, "server.zst", "-o", `${part}.zst`);
        const nodes = jsonNodes(part, "graph", "--by", by);
        const rows = await on.allTableRows(page);
        assert.ok(rows.length > 4);
        for (const { path, values } of rows)
            assertSameNumbers(values, { ...nodes.get(path).total, count: nodes.get(path).count });
        await click(page, "#tab-overview");
        const summary = jsonView("server", "summary", ...window);
        const liveAt = (time) =>
            jsonNodes("server", "graph", "--at", time).get("").total.live_bytes;
        const grown = liveAt(window[3]) - liveAt(`${Number.parseInt(window[1]) - 1}ns`);
        const expected = { ...summary, ...summary.totals, grown_bytes: grown };
        assertSameNumbers(await numbers(page, "#totals"), expected);
    }
});

bothWays("random selections equal the command line's", { trace: "server" }, async (page) => {
    const random = seeded(977);
    const oneOf = (items) => items[Math.floor(random() * items.length)];
    const spans = [...jsonNodes("server", "graph")].filter(([path]) => path);
    const { rows } = jsonView("server", "flat", "--by", "stack", "--frames", "own");
    for (let round = 0; round < 5; round++) {
        const metric = oneOf(["allocated_bytes", "allocations", "live_bytes", "peak_bytes"]);
        const [[span, node], row] = [oneOf(spans), oneOf(rows)];
        await go(page, `${new URLSearchParams({ view: "flame", metric, span })}`);
        assert.equal(await valueOf(page, "#matched"), node.total[metric], span);
        await go(page, `view=flame&by=stack&metric=${metric}&function=${row.name.split("(")[0]}`);
        assert.equal(await valueOf(page, "#matched"), row.total[metric], row.name);
    }
});

bothWays(
    "a window tells what grew in it",
    { trace: "callers", fragment: "view=heap" },
    async (page) => {
        await dragOver(page, "#heap-chart", 0.3, 0.6);
        const { totals } = jsonView("callers", "summary", ...(await shownWindow(page)));
        const shown = await numbers(page, "#grown tbody tr:first-child");
        assert.ok(totals.allocations > 50);
        const [allocations, bytes] = [totals.allocations, 1000 * totals.allocations];
        assert.deepEqual(shown, {
            allocations,
            grown_bytes: bytes,
            live_bytes: bytes,
            allocated_bytes: bytes,
        });
        await click(page, "#whole-run");
        await press(page, "ArrowLeft", "End");
        assert.equal((await numbers(page, "#moment")).live_bytes, 400 * 1000);
        await press(page, "W");
        assert.ok("from" in (await routeOf(page)));
    },
);

bothWays(
    "a call stack has each caller's share, and recursion folded",
    { trace: "callers" },
    async (page) => {
        await page.click(".finding.leaked summary");
        await click(page, "#theme");
        const text = await page.innerText(".finding.leaked .callers");
        assert.match(text, /^descend.*\n75.0% often[^]*25.0% seldom/);
    },
);

bothWays("a finding in a pool leads to that pool", { trace: "callers" }, async (page) => {
    await click(page, ".finding:has-text('pool mmap') h3 .source a");
    await click(page, "#tab-flame");
    assert.equal(await valueOf(page, "#matched"), 400 * 65536);
});

pageTest("like processes have one finding, as in the text", { trace: "loop" }, async (page) => {
    const titles = await page.locator(".finding h3").allTextContents();
    assert.equal(titles.length, 2);
    for (const title of titles) assert.match(title, /in 22 processes/);
    await go(page, "pid=1");
    assert.match(await page.textContent("#remarks"), /nothing on process 1 alone/);
});

pageTest("estimates have their margins", { trace: "sampled" }, async (page) => {
    assert.match(await page.textContent(".finding .growth"), /±/);
    await go(page, "view=table");
    assert.match(await page.textContent("#costs tbody"), /±/);
});

pageTest(
    "a file has source only if asked",
    { trace: "source", fragment: "function=main&source=on" },
    async (page) => {
        assert.match(await page.textContent("#source"), /no source code.*--source/);
        assert.doesNotMatch(await page.content(), /kept = malloc/);
    },
);

for (const way of [{ flags: ["--source"] }, { isServed: true }])
    pageTest(
        `a site shows its lines and their bytes: ${Object.keys(way)}`,
        { trace: "source", ...way },
        async (page) => {
            await click(page, ".finding a.place");
            assert.equal(
                await page.textContent("#source .marked .code"),
                "        kept = malloc(1000); // <b>lost</b>",
            );
            assert.equal((await numbers(page, "#source .marked")).live_bytes, 100 * 1000);
            assert.equal((await numbers(page, "#source .marked + tr")).allocated_bytes, 7);
        },
    );

bothWays("fragmentation equals the view's", { trace: "pinned" }, async (page, isServed) => {
    if (isServed) await click(page, "#measure");
    const [site] = jsonView("pinned", "fragmentation").sites;
    assertSameNumbers(await numbers(page, "#pinning tbody tr:first-child"), site);
});

const lanes = { trace: "labelled", fragment: "view=threads" };

pageTest("a file says that it has merged spans, and names serve", lanes, async (page) => {
    assert.match(await page.innerText("main"), /stay merged.*spananalyze serve has every span/);
    await go(page, "view=table");
    assert.match(await page.textContent("#costs tr:has(th[title=serving])"), /servingopen/);
});

pageTest(
    "a server finds any span by its label, and zooms to it",
    { ...lanes, isServed: true },
    async (page) => {
        for (const id of [7, 81234, 159999]) {
            await search(page, `^id ${id}$`);
            assert.equal(await page.locator("#matches a").count(), 1);
            await click(page, "#match-0");
            assert.ok((await valueOf(page, "#range")) < 5000);
            const { y: top, height } = await page.locator("#threads").boundingBox();
            for (let y = 8; !(await page.textContent("#tooltip")).includes(`id ${id}`); y += 18) {
                assert.ok(y < height && top + y < VIEWPORT.height, `id ${id} is not in sight`);
                await page.mouse.move(600, Math.round(top + y));
            }
            assert.equal((await numbers(page, "#tooltip")).allocated_bytes, (id % 100) + 1);
        }
    },
);

bothWays(
    "what was pruned is found, or said to be",
    { trace: "names", fragment: "view=table&metric=allocations" },
    async (page, isServed) => {
        await search(page, "^span 2999");
        if (!isServed)
            return assert.match(await page.textContent("#matched"), /unless in “other”|at least/);
        assert.equal(await valueOf(page, "#matched"), 11);
        assert.equal(await page.locator("#costs mark").count(), 11);
    },
);

pageTest(
    "a server opens other",
    { trace: "names", fragment: "view=table&metric=allocations", isServed: true },
    async (page) => {
        const last = async () => {
            await press(page, "End");
            return (await tableRows(page)).at(-1);
        };
        await page.focus("#costs");
        const before = await last();
        assert.match(before.path, /^other/);
        await press(page, "Enter");
        assert.ok((await last()).values.allocations < before.values.allocations);
    },
);

pageTest(
    "the page stays where it was scrolled to",
    { trace: "server", options: { viewport: { width: 900, height: 400 } } },
    async (page) => {
        await page.evaluate(() => scrollTo(0, 200));
        await go(page, "theme=dark");
        await go(page, "view=flame");
        await page.goBack();
        await drawn(page);
        assert.equal(await page.evaluate(() => scrollY), 200);
    },
);

pageTest("a trace that is being written is followed", { trace: "nothing" }, async (page) => {
    const trace = `${on.folder}/growing-${process.pid}.zst`;
    const env = { LD_PRELOAD: process.env.LIBSPANTRACE, SPANTRACE_OUTPUT: trace };
    const host = spawn(process.env.REPORT_SCENARIOS, ["on-demand"], { env });
    host.stdin.write("x");
    while (!existsSync(trace) || !statSync(trace).size) await pause(20);
    const server = await startServer(process.env.SPANANALYZE, [trace]);
    const allocated = (bytes) =>
        page.waitForSelector(`#totals [data-key=allocated_bytes][data-value="${bytes}"]`);
    try {
        const problems = await loadReport(page, server.url);
        await allocated(1000000);
        assert.match(await page.textContent("#outlook"), /follows the trace/);
        host.stdin.end("xx");
        await once(host, "exit");
        await page.waitForSelector("#outlook", { state: "detached" });
        await allocated(3000000);
        assert.deepEqual(problems, []);
    } finally {
        await page.goto("about:blank");
        server.kill();
        host.kill();
    }
});
