// The controls of toolbars. Each shows a key of the route and changes it. Their ids let the focus
// survive a redraw.
import { html, onKeys } from "./dom.js";
import { adjustRoute, navigate } from "./route.js";

/** @typedef {import("./route.js").RouteChanges} RouteChanges */

/**
 * @param {string} id
 * @param {string} text
 * @param {() => void} action
 * @param {import("./dom.js").Attributes} attributes
 */
export function button(id, text, action, attributes = {}) {
    const element = html("button", { id, type: "button", ...attributes }, text);
    element.addEventListener("click", action);
    return element;
}

/**
 * @param {string} title
 * @param {string} key
 * @param {[value: string, text: string][]} choices
 * @param {string} current
 * @param {RouteChanges} resets what no longer holds after a change
 */
export function segmented(title, key, choices, current, resets = {}) {
    const buttons = choices.map(([value, text]) =>
        button(`${key}-${value}`, text, () => navigate({ ...resets, [key]: value }), {
            "aria-pressed": String(value === current),
        }),
    );
    return html("div", { class: "segmented", role: "group", "aria-label": title }, ...buttons);
}

/**
 * @param {string} title
 * @param {string} key
 * @param {[value: string, text: string][]} choices
 * @param {string} current
 * @param {RouteChanges} resets
 */
export function dropdown(title, key, choices, current, resets = {}) {
    const options = choices.map(([value, text]) => html("option", { value }, text));
    const select = html("select", { id: `${key}-choice`, "aria-label": title }, ...options);
    select.value = current;
    select.addEventListener("change", () => navigate({ ...resets, [key]: select.value }));
    return select;
}

/** It is made once for a view, which keeps its `value` in step with the route. */
export function searchBox(subject = "names") {
    const input = html("input", {
        id: "search",
        type: "search",
        placeholder: `Search ${subject}  ( / )`,
        "aria-label": `Search ${subject}`,
        spellcheck: "false",
    });
    input.addEventListener("input", () => adjustRoute({ search: input.value, after: null }));
    onKeys(input, { Escape: () => navigate({ search: null }) });
    return input;
}
