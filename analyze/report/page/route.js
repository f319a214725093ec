// The state of the page is the URL's fragment, so links and the back button work.

/** @typedef {Record<string, string | number | null>} RouteChanges null removes a key */

/** @param {string} key */
export function routeText(key) {
    return new URLSearchParams(location.hash.slice(1)).get(key) ?? "";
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

/** @param {RouteChanges} changes */
export function routeLink(changes) {
    const route = new URLSearchParams(location.hash.slice(1));
    for (const [key, value] of Object.entries(changes))
        if (value === null || value === "") route.delete(key);
        else route.set(key, String(value));
    return `#${route}`;
}

/** @param {RouteChanges} changes */
export function navigate(changes) {
    location.hash = routeLink(changes);
}

let lastAdjustment = { keys: "", link: "" };

/**
 * For typing, dragging and arrow keys: a run of changes to the same keys is one step of history.
 * @param {RouteChanges} changes
 */
export function adjustRoute(changes) {
    const keys = Object.keys(changes).join();
    const link = routeLink(changes);
    if (lastAdjustment.keys === keys && lastAdjustment.link === location.hash)
        location.replace(link);
    else location.hash = link;
    lastAdjustment = { keys, link };
}
