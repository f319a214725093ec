// Builds elements. Text only ever enters the page as text nodes, so no name can become markup.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

/**
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
    element.replaceChildren();
    for (const child of children) if (child) element.append(child);
}

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function furnish(element, attributes, children) {
    for (const [name, value] of Object.entries(attributes))
        if (value !== undefined && value !== false) element.setAttribute(name, String(value));
    fill(element, ...children);
    return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
    return furnish(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    return furnish(element, attributes, children);
}

/** @param {string} id */
export function byId(id) {
    return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
export function card(title, ...children) {
    return html("section", { class: "card" }, html("h2", {}, title), ...children);
}

/** @param {Child[]} children */
export function note(...children) {
    return html("p", { class: "note" }, ...children);
}

/** @param {Child[]} children */
export function emptyState(...children) {
    return html("p", { class: "empty" }, ...children);
}

/** @param {string} color */
export function swatch(color) {
    return html("span", { class: "swatch", style: `background:${color}` });
}

/**
 * A table whose first column is text and whose others are numbers.
 * @param {string} id
 * @param {string[]} titles
 * @param {Child[][]} rows
 */
export function numberTable(id, titles, rows) {
    const head = html("tr", {}, ...titles.map((title) => html("th", { scope: "col" }, title)));
    const body = html("tbody");
    for (const row of rows) body.append(html("tr", {}, ...row.map((cell) => html("td", {}, cell))));
    const table = html("table", { id, class: "numbers" }, html("thead", {}, head), body);
    return html("div", { class: "scroll" }, table);
}

/**
 * @param {number} value
 * @param {number} least
 * @param {number} most
 */
export function clamp(value, least, most) {
    return Math.max(least, Math.min(most, value));
}

/**
 * Runs the action of a plain key press, if it has one.
 * @param {HTMLElement} element
 * @param {Record<string, () => void>} actions by KeyboardEvent.key
 */
export function onKeys(element, actions) {
    element.addEventListener("keydown", (event) => {
        if (event.ctrlKey || event.altKey || event.metaKey || !actions[event.key]) return;
        event.preventDefault();
        actions[event.key]();
    });
}
