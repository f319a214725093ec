// The state of the page is the URL's fragment, so links and the back button work.

/** @typedef {Record<string, string | number | null>} RouteChanges null removes a key */

// Browsers ignore a page that changes its URL many times a second.
const ADJUSTMENT_DELAY_MS = 120;

/** @type {{link: string, timer: number} | undefined} the route, while it is ahead of the URL */
let unwritten;
let parsed = { link: "", route: new URLSearchParams() };
let adjustedKeys = "";
let redraw = () => {};

export function currentRoute() {
    return unwritten?.link ?? (location.hash || "#");
}

/** For a change that is not one of the route. */
export function redrawPage() {
    redraw();
}

/** @param {() => void} listener */
export function onRouteChange(listener) {
    redraw = listener;
    addEventListener("hashchange", () => {
        clearTimeout(unwritten?.timer);
        unwritten = undefined;
        adjustedKeys = "";
        redraw();
    });
}

/** @param {string} key */
export function routeText(key) {
    const link = currentRoute();
    if (parsed.link !== link) parsed = { link, route: new URLSearchParams(link.slice(1)) };
    return parsed.route.get(key) ?? "";
}

/**
 * @param {string} key
 * @param {number} fallback
 */
export function routeNumber(key, fallback) {
    const value = Number.parseFloat(routeText(key));
    return Number.isFinite(value) ? value : fallback;
}

/**
 * The key's value if it is one of the choices, else the first of them.
 * @template {string} T
 * @param {string} key
 * @param {T[]} choices
 */
export function routeChoice(key, choices) {
    return choices.find((choice) => choice === routeText(key)) ?? choices[0];
}

/**
 * Undefined unless the route has a window.
 * @param {Scope} scope
 * @returns {TimeRange | undefined}
 */
export function routeRange({ start_ns: start, end_ns: end }) {
    const from = Math.min(Math.max(Math.round(routeNumber("from", start)), start), end);
    const to = Math.min(Math.round(routeNumber("to", end)), end);
    return from < to && (from > start || to < end) ? { from, to } : undefined;
}

/** @param {RouteChanges} changes */
export function routeLink(changes) {
    const route = new URLSearchParams(currentRoute().slice(1));
    for (const [key, value] of Object.entries(changes))
        if (value === null || value === "") route.delete(key);
        else route.set(key, String(value));
    return `#${route}`;
}

function writeRoute() {
    if (!unwritten) return;
    clearTimeout(unwritten.timer);
    history.replaceState(null, "", unwritten.link);
    unwritten = undefined;
}

/** @param {RouteChanges} changes */
export function navigate(changes) {
    writeRoute();
    adjustedKeys = "";
    if (routeLink(changes) === currentRoute()) return;
    history.pushState(null, "", routeLink(changes));
    redraw();
}

/**
 * For typing, dragging and arrow keys: a run of changes to the same keys is one step of history.
 * @param {RouteChanges} changes
 */
export function adjustRoute(changes) {
    const keys = Object.keys(changes).join();
    if (keys === adjustedKeys) {
        clearTimeout(unwritten?.timer);
        unwritten = {
            link: routeLink(changes),
            timer: setTimeout(writeRoute, ADJUSTMENT_DELAY_MS),
        };
        redraw();
    } else if (routeLink(changes) !== currentRoute()) {
        navigate(changes);
        adjustedKeys = keys;
    }
}
