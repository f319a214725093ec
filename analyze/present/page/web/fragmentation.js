// The overview's card of the sites that keep nearly empty pages in use.
import { button } from "./controls.js";
import { card, html, note, numberTable } from "./dom.js";
import { amount, formatAmount, formatShare } from "./format.js";
import { navigate, routeText } from "./route.js";
import { currentSelection, sourceLine } from "./selection.js";
import { answerTo, IS_SERVED } from "./server.js";

const FRAGMENTATION_TITLE = "Fragmentation";

/**
 * @param {Page} page
 * @param {NonNullable<Fragmentation["fragmentation"]>} found
 */
function pinnedParts(page, found) {
    const rows = found.sites.map((each) => [
        sourceLine(each.site, "live_bytes"),
        amount(each.pinned_bytes, "bytes", "pinned_bytes"),
        amount(each.live_bytes, "bytes", "live_bytes"),
        amount(each.live_blocks, "count", "live_blocks"),
        formatShare(each.live_bytes, each.live_bytes + each.pinned_bytes),
    ]);
    const { hasSite } = currentSelection(page);
    return [
        html(
            "p",
            { class: "facts" },
            `At ${formatAmount(found.time_ns, "ns")}, process ${found.pid} had `,
            amount(found.live_bytes, "bytes"),
            " in blocks, and ",
            amount(found.pinned_bytes, "bytes"),
            " unused in their pages.",
        ),
        numberTable("pinning", ["Site", "Pinned", "Live", "Blocks", "Filled"], rows, (index) =>
            hasSite(found.sites[index].site),
        ),
        ...found.remedies.map((text) => html("p", {}, text)),
        !found.remedies.length && note("Fragmentation costs little here."),
    ];
}

/**
 * It takes two more replays. So a file has it only if resident size has outgrown the heap, and a
 * server measures it when asked.
 * @param {Page} page
 */
export function fragmentationCard(page) {
    const { report, run } = page;
    if (run.scope.pool || run.scope.estimated || (!IS_SERVED && run.scope !== report.whole))
        return undefined;
    if (IS_SERVED && !routeText("fragmentation"))
        return card(
            FRAGMENTATION_TITLE,
            button("measure", "Find the sites that keep nearly empty pages in use", () =>
                navigate({ fragmentation: "on" }),
            ),
        );
    const answer = IS_SERVED ? answerTo("fragmentation", run.key) : report;
    if (answer?.fragmentation)
        return card(FRAGMENTATION_TITLE, ...pinnedParts(page, answer.fragmentation));
    return IS_SERVED && card(FRAGMENTATION_TITLE, note(answer?.no_fragmentation ?? "Measuring…"));
}
