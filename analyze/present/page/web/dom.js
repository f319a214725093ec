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
    for (const child of children) if (child) element.append(child);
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

/** @type {Map<string, boolean>} */
const foldoutStates = new Map();

/**
 * A <details> that stays as the user left it when it is made again.
 * @param {string} key
 * @param {Attributes} attributes
 * @param {Child} summary
 * @param {Child[]} children
 */
export function foldout(key, attributes, summary, ...children) {
    const open = foldoutStates.get(key) ?? attributes.open;
    const title = html("summary", {}, summary);
    const details = html("details", { ...attributes, open }, title, ...children);
    title.addEventListener("click", () => foldoutStates.set(key, !details.open));
    return details;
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
 * @param {(index: number) => boolean} isMarked
 */
export function numberTable(id, titles, rows, isMarked = () => false) {
    const head = html("tr", {}, ...titles.map((title) => html("th", { scope: "col" }, title)));
    const body = html("tbody");
    rows.forEach((row, index) => {
        const cells = row.map((cell) => html("td", {}, cell));
        body.append(html("tr", { class: isMarked(index) && "marked" }, ...cells));
    });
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
 * @param {Record<string, () => void>} actions by KeyboardEvent.key; a letter in lower case
 */
export function onKeys(element, actions) {
    element.addEventListener("keydown", (event) => {
        const action = actions[event.key.length === 1 ? event.key.toLowerCase() : event.key];
        if (event.ctrlKey || event.altKey || event.metaKey || !action) return;
        event.preventDefault();
        action();
    });
}

/**
 * As `fill`, but the children that are there already stay, and need no new layout.
 * @param {HTMLElement} parent
 * @param {(HTMLElement | false)[]} children
 */
export function arrange(parent, children) {
    const wanted = new Set(/** @type {Element[]} */ (children.filter(Boolean)));
    for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
    let next = parent.firstElementChild;
    for (const child of wanted)
        if (child === next) next = next.nextElementSibling;
        else parent.insertBefore(child, next);
}
