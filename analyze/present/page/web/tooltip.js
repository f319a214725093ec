// The one tooltip. Screen readers hear it too, which is how the canvases speak.
import { byId, clamp, fill } from "./dom.js";

/**
 * @param {number} x of the window
 * @param {number} y
 * @param {import("./dom.js").Child[]} children
 */
export function showTooltip(x, y, ...children) {
    const tooltip = byId("tooltip");
    fill(tooltip, ...children);
    tooltip.hidden = false;
    const { offsetWidth: width, offsetHeight: height } = tooltip;
    const { clientWidth, clientHeight } = document.documentElement;
    const left = x + 14 + width < clientWidth ? x + 14 : x - 14 - width;
    const top = y + 18 + height < clientHeight ? y + 18 : y - 18 - height;
    tooltip.style.left = `${clamp(left, 4, clientWidth - width - 4)}px`;
    tooltip.style.top = `${clamp(top, 4, clientHeight - height - 4)}px`;
}

export function hideTooltip() {
    byId("tooltip").hidden = true;
}
