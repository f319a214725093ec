// Colours that mean something differ in lightness, or along the blue-orange axis, which the common
// kinds of colour blindness leave intact.

// Paul Tol's "muted" and "light" schemes, ordered so that neighbours differ in lightness.
const SERIES_COLORS = [
    "#77aadd",
    "#882255",
    "#ddcc77",
    "#117733",
    "#ee8866",
    "#5544aa",
    "#99ddff",
    "#999933",
    "#ffaabb",
    "#44aa99",
    "#aa4499",
    "#bbcc33",
];

/** @type {WeakMap<Label, {light: string, dark: string}>} */
const labelShades = new WeakMap();

/** @param {number} index */
export function seriesColor(index) {
    return SERIES_COLORS[index % SERIES_COLORS.length];
}

/** @param {string} name of a custom property of the style sheet, without the dashes */
export function themeColor(name) {
    return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

export function themeName() {
    return document.documentElement.dataset.theme ?? "light";
}

/**
 * Spans are cool and functions warm. The shade only tells neighbours apart.
 * @param {Label} label
 */
export function labelColor(label, theme = themeName()) {
    let shades = labelShades.get(label);
    if (!shades) labelShades.set(label, (shades = shadesOf(label)));
    return theme === "dark" ? shades.dark : shades.light;
}

/** @param {Label} label */
function shadesOf([isSpan, name]) {
    let hash = 0;
    for (let i = 0; i < name.length && i < 64; i++)
        hash = Math.imul(hash ^ name.charCodeAt(i), 0x9e3779b1) >>> 0;
    const [turn, shade] = [hash >>> 8, (hash >>> 20) % 10];
    const cool = 185 + (turn % 85);
    return isSpan
        ? { light: `hsl(${cool} 68% ${74 + shade}%)`, dark: `hsl(${cool} 42% ${33 + shade}%)` }
        : {
              light: `hsl(${10 + (turn % 38)} 85% ${74 + shade}%)`,
              dark: `hsl(${10 + (turn % 24)} 56% ${29 + shade}%)`,
          };
}

/**
 * Orange for more and blue for less, strongest for what is new, gone, doubled or halved.
 * @param {number} now
 * @param {number} before
 */
export function changeColor(now, before) {
    const strength = Math.sqrt(
        Math.min((2 * Math.abs(now - before)) / (Math.max(now, before) || 1), 1),
    );
    const hue = now > before ? 24 : 210;
    const lightness = themeName() === "dark" ? 24 + 14 * strength : 89 - 23 * strength;
    return `hsl(${hue} ${90 * strength}% ${lightness}%)`;
}
