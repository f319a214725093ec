// A drawing of any height. The canvas is only as large as its viewport, and is painted again as
// that scrolls.
import { byId, html } from "./dom.js";
import { hideTooltip } from "./tooltip.js";

export const ROW_PX = 20;
const CHARACTER_PX = 6.65; // of the font below

/**
 * @param {string} id
 * @param {string} description
 * @param {() => void} paint
 */
export function scrollingCanvas(id, description, paint) {
    const canvas = html("canvas");
    const cursor = html("div", { class: "cursor", hidden: true });
    const content = html("div", {}, canvas, cursor);
    const attributes = { id, class: "viewport", tabindex: 0, "data-main": "", role: "application" };
    const viewport = html("div", { ...attributes, "aria-label": description }, content);
    viewport.addEventListener("scroll", paint);
    viewport.addEventListener("pointerleave", hideTooltip);
    viewport.addEventListener("blur", hideTooltip);
    return {
        viewport,

        /** @param {number} heightPx */
        setHeight(heightPx) {
            content.style.height = `${heightPx}px`;
            const above = viewport.getBoundingClientRect().top + scrollY;
            const below = 84 + byId("selection").offsetHeight;
            viewport.style.maxHeight = `${Math.max(innerHeight - above - below, 240)}px`;
        },

        /**
         * Outlines a box while the keyboard has the focus, which takes no painting.
         * @param {{x: number, y: number, width: number}} box
         */
        showCursor({ x, y, width }) {
            cursor.hidden = false;
            const sizes = { left: x, top: y, width: width - 1, height: ROW_PX - 1 };
            for (const [name, px] of Object.entries(sizes))
                cursor.style.setProperty(name, `${px}px`);
        },

        /** Clears the canvas. The pen takes the drawing's coordinates. */
        begin() {
            const { clientWidth: width, clientHeight: height, scrollTop: top } = viewport;
            const [columns, lines] = [width, height].map((px) => Math.floor(px * devicePixelRatio));
            if (canvas.width !== columns || canvas.height !== lines) {
                [canvas.width, canvas.height] = [columns, lines];
                canvas.style.width = `${width}px`;
                canvas.style.height = `${height}px`;
            }
            const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
            pen.reset();
            pen.scale(devicePixelRatio, devicePixelRatio);
            pen.translate(0, -top);
            pen.font = '11px ui-monospace, "DejaVu Sans Mono", monospace';
            pen.textBaseline = "middle";
            return { pen, width, top, bottom: top + height };
        },

        /** @param {MouseEvent} event */
        pointOf(event) {
            const frame = canvas.getBoundingClientRect();
            return {
                x: event.clientX - frame.left,
                y: event.clientY - frame.top + viewport.scrollTop,
            };
        },

        /**
         * Scrolls a row into view, and returns where a point of it then is in the window.
         * @param {number} x
         * @param {number} y the row's top
         */
        reveal(x, y) {
            const lowest = y + ROW_PX - viewport.clientHeight;
            viewport.scrollTop = Math.min(y, Math.max(viewport.scrollTop, lowest));
            const frame = viewport.getBoundingClientRect();
            return { x: frame.left + x, y: frame.top + y - viewport.scrollTop + ROW_PX / 2 };
        },
    };
}

/**
 * Gives up namespaces first, from the outermost, and then the end.
 * @param {string} name
 * @param {number} room in characters
 */
function fitName(name, room) {
    while (name.length > room && /^\w+::./.test(name)) name = name.slice(name.indexOf("::") + 2);
    return name.length > room ? `${name.slice(0, room - 1)}…` : name;
}

/**
 * A box of one row. `detail` is added to its name if both fit.
 * @param {CanvasRenderingContext2D} pen
 * @param {{x: number, y: number, width: number}} box
 * @param {{color: string, ink: string, name: string, detail: () => string}} look
 */
export function paintBox(pen, { x, y, width }, { color, ink, name, detail }) {
    pen.fillStyle = color;
    // Whole pixels are filled much faster, and a box keeps at least one.
    const [left, right] = [Math.round(x), Math.round(x + width) - +(width > 3)];
    pen.fillRect(left, y, Math.max(right - left, 1), ROW_PX - 1);
    const room = Math.floor((width - 8) / CHARACTER_PX);
    if (room < 3) return;
    pen.fillStyle = ink;
    pen.fillText(fitName(name, room), x + 4, y + ROW_PX / 2, width - 6);
    const extra = room > name.length + 6 ? detail() : "";
    if (!extra || name.length + extra.length + 2 > room) return;
    pen.globalAlpha = 0.75;
    pen.fillText(extra, x + 4 + (name.length + 2) * CHARACTER_PX, y + ROW_PX / 2);
    pen.globalAlpha = 1;
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {{x: number, y: number, width: number}} box
 * @param {string} color
 */
export function outlineBox(pen, { x, y, width }, color) {
    pen.strokeStyle = color;
    pen.lineWidth = 2;
    pen.strokeRect(x + 1, y + 1, Math.max(width - 3, 1), ROW_PX - 3);
}
