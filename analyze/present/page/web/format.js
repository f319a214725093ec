// Numbers as the text views print them. Each element also carries its exact value.
import { html } from "./dom.js";

const COUNT_FORMAT = new Intl.NumberFormat("en-US", { maximumFractionDigits: 1 });

/** @param {number | bigint} count */
export function formatCount(count) {
    return COUNT_FORMAT.format(count);
}

/**
 * Three significant digits, in the first unit that keeps the number below `step`.
 * @param {number} value
 * @param {number} step
 * @param {string[]} units
 */
function scaled(value, step, units) {
    if (value < step) return `${Math.round(value)} ${units[0]}`;
    let unit = 0;
    for (; value >= step - 0.5 && unit < units.length - 1; unit++) value /= step;
    return `${value.toFixed(value < 9.995 ? 2 : value < 99.95 ? 1 : 0)} ${units[unit]}`;
}

/** @param {number} ns */
function formatDuration(ns) {
    const seconds = Math.floor(ns / 1e9);
    const minutes = Math.floor(seconds / 60);
    const padded = (/** @type {number} */ part) => String(part % 60).padStart(2, "0");
    if (seconds >= 3600) return `${Math.floor(minutes / 60)}h${padded(minutes)}m`;
    if (seconds >= 100) return `${minutes}m${padded(seconds)}s`;
    return scaled(ns, 1000, ["ns", "µs", "ms", "s"]);
}

/**
 * @param {number} value
 * @param {Unit} unit
 * @returns {string}
 */
export function formatAmount(value, unit) {
    if (value < 0) return `−${formatAmount(-value, unit)}`;
    if (unit === "bytes") return scaled(value, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
    return unit === "ns" ? formatDuration(value) : formatCount(value);
}

/**
 * @param {number} change
 * @param {Unit} unit
 */
export function formatChange(change, unit) {
    return (change > 0 ? "+" : "") + formatAmount(change, unit);
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
    if (!whole) return "–";
    return part && part / whole < 0.0005 ? "<0.1%" : `${((100 * part) / whole).toFixed(1)}%`;
}

/**
 * @param {number} count
 * @param {string} noun a regular one
 */
export function counted(count, noun) {
    return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * @param {number} value
 * @param {Unit} unit
 * @param {string} [key] its name in the JSON views
 */
export function amount(value, unit, key) {
    const title = unit === "count" ? undefined : `${formatCount(value)} ${unit}`;
    const kind = value ? "amount" : "amount zero";
    const attributes = { class: kind, "data-key": key, "data-value": value, title };
    return html("span", attributes, formatAmount(value, unit));
}

/**
 * The sign tells the direction, so the colour is never needed.
 * @param {number} now
 * @param {number} before
 * @param {Unit} unit
 * @param {string} when `before` was
 */
export function changeOf(now, before, unit, when = "in the baseline") {
    const change = now - before;
    const direction = change > 0 ? "more" : change < 0 ? "less" : "zero";
    const title = `${formatAmount(before, unit)} ${when}`;
    const attributes = { class: `change ${direction}`, "data-change": change, title };
    const percent = Math.round((100 * change) / before);
    const share = !before ? "new" : percent ? `${formatChange(percent, "count")}%` : "<1%";
    return html("span", attributes, change ? `${formatChange(change, unit)} (${share})` : "=");
}

/**
 * The 95% interval of an estimate.
 * @param {number | undefined} error its standard error
 * @param {Unit} unit
 */
export function marginOf(error, unit) {
    if (!error) return undefined;
    return html("span", { class: "margin" }, ` ± ${formatAmount(Math.ceil(1.96 * error), unit)}`);
}

/**
 * A moment, with as many digits as tell it from one that is `step` away.
 * @param {number} ns
 * @param {number} step
 */
export function formatMoment(ns, step) {
    const power = Math.min(Math.floor(Math.log10(ns || 1) / 3), 3);
    const digits = Math.min(Math.ceil(3 * power - Math.log10(step || 1)) + 1, 3 * power);
    return `${(ns / 1000 ** power).toFixed(Math.max(digits, 0))} ${["ns", "µs", "ms", "s"][power]}`;
}

/** @param {TimeRange} range */
export function formatRange({ from, to }) {
    return `${formatMoment(from, (to - from) / 10)} to ${formatMoment(to, (to - from) / 10)}`;
}

/**
 * Programs in one long folder differ only after it.
 * @param {string} command
 */
export function withoutFolders(command) {
    return command.replace(/(^| )\S*\/(?=[^ /])/g, "$1");
}

/**
 * @param {string} file
 * @param {number | undefined} line
 */
export function withLine(file, line) {
    return line ? `${file}:${line}` : file;
}

/** @param {Source} source */
export function placeOf({ file, line }) {
    return file ? withLine(file.slice(file.lastIndexOf("/") + 1), line) : undefined;
}

/**
 * Round values from `from` to `to`, about `count` of them, with their labels.
 * @param {number} from
 * @param {number} to
 * @param {number} count
 * @param {"bytes" | "ns"} unit
 */
export function axisTicks(from, to, count, unit) {
    const rough = Math.max((to - from) / Math.max(count, 1), 1);
    const decade = 10 ** Math.floor(Math.log10(rough));
    const step =
        unit === "bytes"
            ? 2 ** Math.ceil(Math.log2(rough))
            : decade * ([1, 2, 5].find((factor) => factor * decade >= rough) ?? 10);
    const [base, names] =
        unit === "bytes"
            ? [1024, ["B", "KiB", "MiB", "GiB", "TiB"]]
            : [1000, ["ns", "µs", "ms", "s"]];
    const power = Math.min(Math.floor(Math.log(to || 1) / Math.log(base)), names.length - 1);
    const ticks = [];
    for (let value = Math.ceil(from / step) * step; value <= to; value += step) {
        const digits = Number((value / base ** power).toFixed(9));
        ticks.push({ value, label: value ? `${digits} ${names[power]}` : "0" });
    }
    return ticks;
}
