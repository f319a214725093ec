// The page under the mouse and the keyboard, and on odd traces.
import assert from "node:assert/strict";
import { drawn } from "./browser.mjs";
import * as on from "./fixtures.mjs";

const { click, go, numbers, pageTest, press, tableRows } = on;
const VIEWS = ["overview", "heap", "holders", "flame", "table", "threads"];
const flame = { trace: "jobs", fragment: "view=flame&metric=allocated_bytes" };
const crumbs = (page) => page.locator("#breadcrumb a").allTextContents();

pageTest("a zoom is in the URL, and the back button undoes it", flame, async (page) => {
    await click(page, "#flame", await on.flamePlace(page, 2, 0.85));
    assert.deepEqual(await crumbs(page), ["all", "job", "parse"]);
    await page.hover("#flame", await on.flamePlace(page, 2, 0.05));
    assert.equal(await page.textContent("#tooltip .name"), "parse");
    await page.reload();
    await drawn(page);
    assert.deepEqual(await crumbs(page), ["all", "job", "parse"]);
    await click(page, "#breadcrumb a:nth-child(2)");
    assert.deepEqual(await crumbs(page), ["all", "job"]);
    await page.goBack();
    await page.goBack();
    await drawn(page);
    assert.deepEqual(await crumbs(page), ["all"]);
});

pageTest("the keyboard reaches everything", flame, async (page) => {
    const tabTo = async (id) => {
        for (let i = 0; (await page.evaluate(() => document.activeElement.id)) !== id; i++) {
            assert.ok(i < 60, `Tab never reached ${id}`);
            await page.keyboard.press("Tab");
        }
    };
    await press(page, "/", "p", "a", "r");
    assert.equal(await page.getAttribute("#matched .amount", "data-value"), "5000");
    await tabTo("flame");
    await press(page, "ArrowDown", "ArrowDown", "ArrowRight", "Enter");
    assert.deepEqual(await crumbs(page), ["all", "job", "parse"]);
    await press(page, "Escape");
    assert.deepEqual(await crumbs(page), ["all", "job"]);

    await go(page, "sort=allocated_bytes");
    await tabTo("tab-table");
    await press(page, "Enter");
    await tabTo("costs");
    await press(page, "ArrowDown", "ArrowDown");
    assert.equal(await page.textContent("#details h2"), "job > store");
    await press(page, "ArrowLeft", "ArrowLeft");
    assert.ok((await tableRows(page)).every(({ path }) => !path.startsWith("job >")));

    await go(page, "view=heap");
    await tabTo("heap-chart");
    await press(page, "End");
    assert.match(await page.textContent("#holders"), /job > store/);
    assert.doesNotMatch(await page.textContent("#holders"), /job > parse/);

    await go(page, "view=threads");
    await tabTo("threads");
    await press(page, "ArrowRight");
    assert.match(await page.textContent("#tooltip"), /^jobfirst job/);
    await press(page, "ArrowRight");
    assert.match(await page.textContent("#tooltip"), /^joblater job/);
});

pageTest(
    "the table sorts and searches",
    { trace: "jobs", fragment: "view=table" },
    async (page) => {
        const paths = async () => (await tableRows(page)).map(({ path }) => path);
        const inJob = async () => (await paths()).filter((path) => path.startsWith("job >"));
        await click(page, "#sort-allocated_bytes");
        assert.deepEqual(await inJob(), ["job > store", "job > parse"]);
        await click(page, "#sort-allocated_bytes");
        assert.deepEqual(await inJob(), ["job > parse", "job > store"]);
        await click(page, "#sort-freed_bytes");
        await click(page, "#sort-name");
        const names = ["", "background", "job", "job > parse", "job > store", "odd ending"];
        assert.deepEqual(await paths(), names);
        await page.fill("#search", "sto");
        await drawn(page);
        assert.deepEqual(await paths(), ["", "job", "job > store"]);
    },
);

pageTest("a finding leads to its span", { trace: "server" }, async (page) => {
    await click(page, ".finding.leaked .span-link");
    assert.equal(await page.textContent("#details h2"), "request > authenticate");
});

pageTest("a thread's span is zoomed to", { trace: "jobs" }, async (page) => {
    await go(page, "view=threads");
    const first = on.jsonView("jobs", "tree").spans[0];
    await go(page, `view=threads&from=${first.start_ns}&to=${first.start_ns + 1000000}`);
    const firstRow = { position: { x: 600, y: 36 } };
    await click(page, "#threads", firstRow);
    const length = Number(await page.getAttribute("#range .amount", "data-value"));
    assert.ok(length >= first.total.time_ns && length >= 2000000);
    await page.hover("#threads", { position: { x: 500, y: 36 } });
    const expected = { start_ns: first.start_ns, allocations: 5, allocated_bytes: 4000 };
    assert.deepEqual(await numbers(page, "#tooltip"), expected);
});

pageTest("a task is drawn whole, and pale while it waits", { trace: "tasks" }, async (page) => {
    const job = on.jsonView("tasks", "tree").spans[1];
    await go(page, `view=threads&from=${job.start_ns}&to=${job.end_ns}`);
    await page.focus("#threads");
    await press(page, "ArrowRight", "ArrowDown", "ArrowDown");
    assert.match(await page.textContent("#tooltip"), /^job.*Latency/);
    const { time_ns, allocations, allocated_bytes } = job.total;
    assert.deepEqual(await numbers(page, "#tooltip"), {
        start_ns: job.start_ns,
        time_ns,
        allocations,
        allocated_bytes,
    });
    // The top of the task's row, below two lanes of one row each.
    const alphas = await page.$eval("#threads canvas", (canvas) => {
        const { data } = canvas.getContext("2d").getImageData(0, 133, canvas.width, 1);
        return [...data.filter((_, index) => index % 4 === 3)];
    });
    const paleShare = alphas.filter((alpha) => alpha > 0 && alpha < 128).length / alphas.length;
    assert.ok(Math.abs(paleShare - (1 - time_ns / job.total.latency_ns)) < 0.02, `${paleShare}`);
    assert.ok(alphas.slice(-40).filter((alpha) => alpha === 255).length > 5);
});

pageTest("a long pan is followed, and is one step of history", { trace: "jobs" }, async (page) => {
    const start = on.jsonView("jobs", "tree").spans[0].start_ns;
    const range = (ms) => `from=${start + ms * 1e6}&to=${start + (ms + 1) * 1e6}`;
    await go(page, `view=threads&${range(0)}`);
    await page.$eval("#threads", (element) => {
        for (let i = 0; i < 500; i++)
            element.dispatchEvent(new WheelEvent("wheel", { deltaX: element.clientWidth / 100 }));
    });
    await drawn(page);
    assert.match(page.url(), new RegExp(range(5)));
    await page.goBack();
    assert.match(page.url(), new RegExp(range(0)));
});

pageTest("small spans are merged, and none is lost", { trace: "spans" }, async (page) => {
    const boxes = await page.evaluate(
        () => JSON.parse(document.getElementById("data").textContent).threads.lanes[0].rows[0],
    );
    assert.ok(boxes.length < 50000);
    assert.equal(
        boxes.reduce((sum, box) => sum + box[3], 0),
        200000,
    );
    assert.equal(
        boxes.reduce((sum, box) => sum + box[4], 0),
        200000 * 10,
    );
    await go(page, "view=threads");
    await page.focus("#threads");
    await press(page, "ArrowRight");
    assert.match(await page.textContent("#tooltip"), /^[\d,]+ spansMerged/);
});

on.bothWays("names stay text", { trace: "hostile" }, async (page) => {
    const name = "</script><img src=x onerror=alert(1)><!--\"'&amp;";
    assert.ok((await page.textContent(".finding")).includes(name));
    const encoded = encodeURIComponent(name);
    for (const view of VIEWS) {
        await go(page, `view=${view}&span=${encoded}&search=${encoded}&source=on`);
        assert.equal(await page.locator("img").count(), 0);
    }
    await go(page, `view=table&span=${encoded}`);
    const paths = (await tableRows(page)).map(({ path }) => path);
    assert.deepEqual(paths, ["", name, `${name} > bad\\xff\\n\\x1b[31m`]);
    assert.equal(await page.textContent("#counters tbody"), `${name}9,007,199,254,740,993`);
});

const narrowAndDark = { viewport: { width: 380, height: 700 }, colorScheme: "dark" };
const sentences = {
    server: /growing/,
    nothing: /No allocation was recorded/,
    stripped: /stripped\+0x/,
    killed: /The trace is incomplete/,
    sampled: /heap numbers are estimates/,
    family: /4 processes/,
    nested: /20,000 spans/,
};

for (const [trace, sentence] of Object.entries(sentences))
    pageTest(
        `${trace}: every view fits a narrow window`,
        { trace, options: narrowAndDark },
        async (page) => {
            assert.match(await page.innerText("main"), sentence);
            for (const view of VIEWS)
                for (const rest of [
                    "span=request&from=1&to=900000",
                    "by=both&direction=up&stack=site",
                ]) {
                    await go(page, `view=${view}&${rest}`);
                    assert.doesNotMatch(await page.innerText("main"), /^\s*$|NaN|undefined|null/);
                    const width = await page.evaluate(() => document.documentElement.scrollWidth);
                    assert.ok(width <= 380, `${view} is ${width} px wide`);
                }
        },
    );

const themed = { trace: "jobs", options: { needsSystemTheme: true } };

pageTest("the theme follows the system, or the button", themed, async (page) => {
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await click(page, "#theme");
    const dark = await background();
    assert.notEqual(dark, light);
    await click(page, "#theme");
    await page.emulateMedia({ colorScheme: "dark" });
    await page.waitForSelector('[data-theme="dark"]');
    assert.equal(await background(), dark);
});

pageTest("a mangled link shows the usual view", { trace: "jobs" }, async (page) => {
    const keys =
        "pid by metric zoom row span function holder sort at from to stack mark after".split(" ");
    for (const view of VIEWS)
        for (const value of ["constructor", "-1.5", "1e99", "%"]) {
            await go(page, `view=${view}&${keys.map((key) => `${key}=${value}`).join("&")}`);
            assert.doesNotMatch(await page.innerText("main"), /^\s*$|NaN|undefined/);
        }
});

const sleeper = { trace: "sleeper", fragment: "view=heap" };

pageTest("resident size is not drawn between distant samples", sleeper, async (page) => {
    const lengthPx = await page.$eval(".resident", (path) => path.getTotalLength());
    const { width } = await page.locator(".resident").boundingBox();
    assert.ok(width > 900 && lengthPx < 400, `${lengthPx} px of ${width}`);
});

pageTest("where spans hold little, the heap is stacked by site", sleeper, async (page) => {
    assert.equal(await page.getAttribute("#stack-site", "aria-pressed"), "true");
    assert.match(await page.textContent("#holders tbody"), /^sleeper report_scenarios.c/);
});

pageTest(
    "a marked instance on the last thread is in sight",
    { trace: "labelled" },
    async (page) => {
        await go(page, "view=table&span=request");
        assert.match(await page.textContent("#slowest"), /\(tid \d+\)/);
        const { pid, tid, rows } = await page.evaluate(() =>
            JSON.parse(document.getElementById("data").textContent).threads.lanes.at(-1),
        );
        const [start, length] = rows[0][0];
        await go(page, `view=threads&mark=${[pid, tid, start, start + length].join(".")}`);
        const hiddenBelowPx = await page.$eval("#threads", (lanes) => {
            const scrolledPx = lanes.scrollHeight - lanes.scrollTop;
            return lanes.getBoundingClientRect().top + scrolledPx - innerHeight;
        });
        assert.ok(hiddenBelowPx <= 0, `${hiddenBelowPx} px`);
    },
);

const narrow = { viewport: { width: 800, height: 800 } };

pageTest("processes are told apart at 800 px", { trace: "loop", options: narrow }, async (page) => {
    const entries = await page.locator("#pid-choice option").allTextContents();
    assert.match(entries.at(-1), /^\d+ +server\S* 2000$/);
    const { x, width } = await page.locator("#processes th").last().boundingBox();
    assert.ok(x + width <= 800);
    await click(page, "#processes tr:has(a):nth-child(n+2) a");
    assert.match(await page.textContent("#command"), /^pid \d+/);
});

const deep = { trace: "server", flags: ["--frames", "all"], options: narrow };

pageTest("a long name loses its namespace first", deep, async (page) => {
    await go(page, "view=table&by=stack&direction=up&search=_M_");
    const cuts = await page.$$eval("#costs .label:has(.scope)", (labels) =>
        labels.map(({ children }) => [...children].map((at) => at.scrollWidth - at.clientWidth)),
    );
    assert.ok(cuts.some(([scope]) => scope > 1));
    for (const [scope, name] of cuts) assert.ok(name <= 1 || scope > name);
});

for (const theme of ["light", "dark"])
    pageTest(`zeros can be read: ${theme}`, { trace: "jobs" }, async (page) => {
        await go(page, `view=table&theme=${theme}`);
        const colors = await page.$eval("#costs tbody .zero", (zero) => [
            getComputedStyle(zero).color,
            getComputedStyle(zero.closest("tr")).backgroundColor,
        ]);
        // Relative luminance and contrast, as WCAG defines them.
        const linear = (byte) =>
            byte <= 10 ? byte / 3294.6 : ((byte / 255 + 0.055) / 1.055) ** 2.4;
        const [dark, light] = colors
            .map((color) => color.match(/\d+/g).map(Number).map(linear))
            .map(([red, green, blue]) => 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05)
            .sort();
        assert.ok(light / dark >= 4.5, `${light / dark}`);
    });
