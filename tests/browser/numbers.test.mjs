// The numbers on the page equal those of --json, or those that the program makes obvious.
import assert from "node:assert/strict";
import { drawn } from "./browser.mjs";
import * as on from "./fixtures.mjs";

const { click, go, jsonNodes, jsonView, numbers, pageTest, assertSameNumbers, tableRows } = on;
const CPU = "sampled_cpu_ns";

for (const trace of ["server", "plain-server"])
    pageTest(`both bugs of ${trace} are on the first screen`, { trace }, async (page) => {
        const summary = jsonView(trace, "summary");
        assertSameNumbers(await numbers(page, "#totals"), { ...summary, ...summary.totals });
        const { findings } = jsonView(trace, "leaks");
        const shown = await page.locator(".finding").all();
        assert.equal(shown.length, 2);
        assert.match(await page.innerText("#totals"), /Lost\s+97.7 KiB\s+500 blocks, proven/);
        assert.match(await shown[0].innerText(), /held by sessions \(server.cpp:23\) > map node/);
        const bugs = [
            /growinglikely.*remember_session server.cpp:59/,
            /leakedproven.*read_token server.cpp:40/,
        ];
        for (const [i, finding] of shown.entries()) {
            assert.match(await finding.locator("h3").textContent(), bugs[i]);
            const growth = await finding.locator("[data-key]").getAttribute("data-value");
            assert.equal(Number(growth), findings[i].growth.bytes);
            const curve = await finding.locator("polyline").boundingBox();
            assert.ok(curve.height > 40 && curve.y + curve.height < 720);
        }
    });

pageTest("the table equals graph and bottom-up", { trace: "jobs" }, async (page) => {
    for (const by of ["span", "stack", "both"])
        for (const [view, route, part] of [
            ["graph", "costs=total", "total"],
            ["graph", "costs=self", "self"],
            ["bottom-up", "direction=up", "self"],
        ]) {
            await go(page, `view=table&by=${by}&${route}`);
            const nodes = jsonNodes("jobs", view, "--by", by);
            const rows = (await on.allTableRows(page)).filter(
                ({ path }) => nodes.has(path) || (path && !path.startsWith("[no span]")),
            );
            assert.deepEqual(rows.map(({ path }) => path).sort(), [...nodes.keys()].sort());
            for (const { path, values } of rows)
                assertSameNumbers(values, {
                    ...nodes.get(path)[part],
                    count: nodes.get(path).count,
                });
        }
});

const flame = { trace: "jobs", fragment: "view=flame&metric=allocated_bytes" };

pageTest("the tooltip has every metric of a box", flame, async (page) => {
    await page.hover("#flame", await on.flamePlace(page, 2, 0.3));
    assert.equal(await page.textContent("#tooltip .name"), "store");
    const shown = await numbers(page, "#tooltip");
    const node = jsonNodes("jobs", "graph").get("job > store");
    assert.equal(shown["total.allocated_bytes"], 5 * 3000);
    for (const part of ["self", "total"])
        for (const [key, value] of Object.entries(node[part]))
            assert.equal(shown[`${part}.${key}`], key === CPU ? undefined : value, key);
});

pageTest("CPU samples lead the overview and the trees", { trace: "cpu" }, async (page) => {
    const [hottest] = jsonView("cpu", "overview").top_cpu_functions;
    assert.equal(await page.textContent("#cpu code"), "parse");
    assert.equal((await numbers(page, "#cpu tbody tr:first-child"))[CPU], hottest.self[CPU]);
    await click(page, "text=/samples, .* a second/ >> a");
    assert.equal(await page.inputValue("#metric-choice"), CPU);
    await go(page, "view=table&direction=up");
    const rows = await tableRows(page);
    assert.deepEqual([rows[1].path, rows[1].values[CPU]], ["parse", hottest.self[CPU]]);
});

pageTest("a search gives the share that it matched", flame, async (page) => {
    const whole = jsonView("jobs", "summary").totals.allocated_bytes;
    // "o" is in job and in store, which is inside it and must count once.
    for (const [text, bytes] of [
        ["PARSE", 5000],
        ["^p*se$", 5000],
        ["o", 20000],
    ]) {
        await page.fill("#search", text);
        await drawn(page);
        assert.equal(await page.getAttribute("#matched .amount", "data-value"), String(bytes));
        const share = `${((100 * bytes) / whole).toFixed(1)}%`;
        assert.equal(await page.textContent("#matched strong"), share);
    }
    await page.fill("#search", "absent");
    await drawn(page);
    assert.equal(await page.textContent("#matched"), "No match");
});

const table = { trace: "jobs", fragment: "view=table" };

pageTest("a selected span shows its instances, counters and sites", table, async (page) => {
    await click(page, '#costs th[title="parse"]');
    assert.equal(await page.textContent("#details h2"), "job > parse");
    assert.equal(await page.textContent("#counters tbody"), "tokens35");
    assert.match(await page.textContent("#sites tbody"), /^parse_input report_scenarios.c:\d+/);
    const costs = { allocations: 5, allocated_bytes: 5000, peak_bytes: 1000, live_bytes: 0 };
    assert.deepEqual(await numbers(page, "#sites"), costs);

    const node = jsonView("jobs", "stats").nodes.find(({ path }) => path.join() === "job,parse");
    assertSameNumbers(await numbers(page, "#statistics"), node.metrics.time_ns);
    const counts = await page.$$eval("[data-count]", (bars) => bars.map((b) => +b.dataset.count));
    assert.equal(
        counts.reduce((a, b) => a + b),
        5,
    );
    await click(page, "#stat-allocated_bytes");
    assert.equal((await numbers(page, "#statistics")).median, 1000);

    const slowest = Number(await page.getAttribute("#slowest .amount", "data-value"));
    assert.equal(slowest, node.metrics.time_ns.max);
    await click(page, "#slowest a");
    assert.ok(Number(await page.getAttribute("#range .amount", "data-value")) > slowest);
});

const heap = { trace: "jobs", fragment: "view=heap" };

pageTest("choosing a moment shows who held the heap", heap, async (page) => {
    const holders = () =>
        page.$$eval("#holders tbody tr", (rows) =>
            rows.map((row) => [
                row.firstChild.textContent,
                +row.querySelector(".amount").dataset.value,
            ]),
        );
    const held = async (pattern) => (await holders()).find(([name]) => pattern.test(name))?.[1];
    const peak = jsonView("jobs", "summary").totals.peak_bytes;
    assert.equal((await numbers(page, "#moment")).live_bytes, peak);
    assert.equal(
        (await holders()).reduce((sum, [, bytes]) => sum + bytes, 0),
        peak,
    );
    assert.deepEqual([await held(/job > store/), await held(/job > parse/)], [15000, 1000]);
    assert.match(await page.textContent(".mark text"), /jobs done/);

    const { width } = await page.locator("#heap-chart").boundingBox();
    await click(page, "#heap-chart", { position: { x: width - 14, y: 200 } });
    assert.deepEqual([await held(/job > store/), await held(/job > parse/)], [15000, undefined]);
    await click(page, "#stack-site");
    assert.equal(await held(/^store_result report_scenarios.c/), 15000);
});

pageTest("each process can be chosen", { trace: "family" }, async (page) => {
    const { processes } = jsonView("family", "summary");
    assert.equal(await page.locator("#processes tbody tr").count(), 4);
    for (const [child, { pid }] of processes.entries()) {
        await page.selectOption("#pid-choice", String(pid));
        await drawn(page);
        const shown = await numbers(page, "#totals");
        const summary = jsonView("family", "summary", "--pid", pid);
        assertSameNumbers(shown, { ...summary, ...summary.totals });
        if (child) assert.equal(shown.live_bytes, child * 1000000);
    }
});

const compared = { trace: "jobs", flags: ["--baseline", "old-jobs.zst"], fragment: "view=table" };

pageTest("a baseline shows changes, and what came and went", compared, async (page) => {
    const rows = new Map((await tableRows(page)).map((row) => [row.path, row]));
    assert.equal(rows.get("job > store").values.allocated_bytes, 15000);
    assert.equal(rows.get("job > store").changes.allocated_bytes, 3 * 3000);
    assert.equal(rows.get("odd ending").changes.count, 1);
    assert.equal(rows.get("even ending").changes.count, -1);
    const [now, before] = ["jobs", "old-jobs"].map((each) => jsonNodes(each, "graph").get("job"));
    assert.equal(rows.get("job").changes.time_ns, now.total.time_ns - before.total.time_ns);

    await go(page, "view=table&by=stack&direction=up");
    const parse = (await tableRows(page)).find(({ path }) => path === "parse_input");
    assert.equal(parse.changes.allocated_bytes, 3 * 1000);
    await go(page, "view=flame&metric=allocated_bytes");
    const more = await on.flameColor(page, 1, 0.5);
    assert.ok(more.red > more.blue + 80);
});

const grown = { trace: "one-grows", flags: ["--baseline", "none-grows.zst"] };

on.bothWays("of 300 spans, the one that grew comes first", grown, async (page) => {
    await go(page, "view=table");
    assert.equal((await tableRows(page))[1].path, "span 123");
    assert.match(await page.textContent("#costs tbody tr:nth-child(2)"), /\+50 B \(\+50%\)/);
    await go(page, "view=flame");
    assert.equal(await page.inputValue("#metric-choice"), "allocated_bytes");
});

const families = { trace: "family", flags: ["--baseline", "family.zst"] };

pageTest("one process is said to have no baseline", families, async (page) => {
    await click(page, "#processes tr:last-child a");
    assert.match(await page.textContent("#remarks"), /baseline is compared only with the whole/);
});

pageTest("bottom-up rows add up, and have details", { trace: "server" }, async (page) => {
    await go(page, "view=table&direction=up");
    const [root, ...rows] = await tableRows(page);
    const tops = rows.filter(({ path }) => !path.includes(" > "));
    assert.ok(tops.some(({ path }) => path === "[no span]"));
    assert.equal(
        tops.reduce((sum, { values }) => sum + values.allocated_bytes, 0),
        root.values.allocated_bytes,
    );
    await click(page, '#costs [aria-level="2"] th[title="authenticate"]');
    assert.equal(await page.textContent("#details h2"), "request > authenticate");
});

const shrunk = { ...flame, trace: "old-jobs", flags: ["--baseline", "jobs.zst"] };

pageTest("what shrank is blue", shrunk, async (page) => {
    const less = await on.flameColor(page, 1, 0.5);
    assert.ok(less.blue > less.red + 80);
});

pageTest("what was pruned is other, and sums hold", { trace: "names" }, async (page) => {
    await go(page, "view=table&sort=allocations");
    const tree = await page.evaluate(() => {
        const { whole, metrics } = JSON.parse(document.getElementById("data").textContent);
        const { nodes, records } = whole.trees.span.down;
        const bytes = metrics.findIndex(({ key }) => key === "allocated_bytes");
        const totals = nodes.filter((_, at) => at % 5 === 4 && nodes[at - 4] === 0);
        return {
            bytes: totals.reduce((sum, record) => sum + records[record][bytes], 0),
            kept: totals.length - 1,
        };
    });
    assert.equal(tree.bytes, 30000 * 10);
    await on.press(page, "ArrowDown", "End");
    const other = (await tableRows(page)).find(({ path }) => path.startsWith("other"));
    assert.equal(other.values.allocated_bytes, (30000 - tree.kept) * 10);
});

pageTest("the holders equal those of the view", { trace: "gains" }, async (page) => {
    assert.match(await page.innerText("#roots"), /queue holders.c:\d+\s+7.93 KiB.*\+4.53 KiB/);
    await click(page, 'a:text("All holders")');
    const view = jsonView("gains", "holders");
    const rows = await page.$$eval("#costs tbody tr", (all) =>
        all.map((row) => [
            row.querySelector(".label").textContent,
            ...[...row.querySelectorAll("td span")].map(({ dataset }) =>
                Number(dataset.value ?? dataset.change),
            ),
        ]),
    );
    const keys = ["retained_bytes", "retained_blocks", "gained_bytes", "gained_blocks"];
    const expected = [{ ...view, path: ["all"] }, ...view.nodes];
    assert.deepEqual(
        rows,
        expected.map((node) => [node.path.at(-1), ...keys.map((key) => node[key])]),
    );
    await click(page, "#sort-gained_bytes");
    assert.match(await page.textContent("#costs tbody tr:nth-child(2)"), /queue/);
});

pageTest("a trace without a scan says so", { trace: "killed" }, async (page) => {
    await go(page, "view=holders");
    assert.match(await page.innerText("main"), /Holders are unknown: process \d+ .* not scanned/);
});
