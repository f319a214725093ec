#include "analyze/present/page/page.h"

#include <string.h>

// The scripts are joined in this order into one module, so their top-level names must differ.
// clang-format off
#define INCLUDE(file) ".incbin \"analyze/present/page/web/" file "\"\n"
__asm__(".pushsection .rodata\n"
        "report_markup:\n"
        INCLUDE("page.html")
        ".byte 0\n"
        "report_styles:\n"
        INCLUDE("page.css")
        INCLUDE("views.css")
        ".byte 0\n"
        "report_scripts:\n"
        INCLUDE("dom.js")
        INCLUDE("format.js")
        INCLUDE("route.js")
        INCLUDE("server.js")
        INCLUDE("controls.js")
        INCLUDE("tooltip.js")
        INCLUDE("colors.js")
        INCLUDE("canvas.js")
        INCLUDE("tree.js")
        INCLUDE("tree_search.js")
        INCLUDE("windows.js")
        INCLUDE("parts.js")
        INCLUDE("selection.js")
        INCLUDE("chosen_tree.js")
        INCLUDE("tree_table.js")
        INCLUDE("findings.js")
        INCLUDE("holders.js")
        INCLUDE("heap_chart.js")
        INCLUDE("window_bar.js")
        INCLUDE("window_sums.js")
        INCLUDE("heap.js")
        INCLUDE("cpu.js")
        INCLUDE("fragmentation.js")
        INCLUDE("overview.js")
        INCLUDE("flame_layout.js")
        INCLUDE("node_metrics.js")
        INCLUDE("flame.js")
        INCLUDE("thread_layout.js")
        INCLUDE("span_details.js")
        INCLUDE("table.js")
        INCLUDE("thread_data.js")
        INCLUDE("threads.js")
        INCLUDE("selection_bar.js")
        INCLUDE("frame.js")
        INCLUDE("main.js")
        ".byte 0\n"
        ".popsection\n");
// clang-format on

__attribute__((visibility("hidden"))) extern const char report_markup[], report_styles[],
    report_scripts[];

static const char origins_slot[] = "/* origins */";
static const char styles_slot[] = "/* styles */";
static const char data_slot[] = "/* data */";
static const char scripts_slot[] = "/* scripts */";

static const char *after(const char *slot) {
    return strstr(report_markup, slot) + strlen(slot);
}

static void write_up_to(FILE *out, const char *text, const char *end_mark) {
    fwrite(text, 1, strstr(text, end_mark) - text, out);
}

// What the scripts import from each other is in scope already, once they are joined.
static void write_without_imports(FILE *out, const char *scripts) {
    for (const char *import; (import = strstr(scripts, "\nimport "));
         scripts = strchr(import, ';') + 1)
        fwrite(scripts, 1, import - scripts, out);
    fputs(scripts, out);
}

void page_begin(FILE *out, bool is_served) {
    write_up_to(out, report_markup, origins_slot);
    fputs(is_served ? "'self'" : "'none'", out);
    write_up_to(out, after(origins_slot), styles_slot);
    fputs(report_styles, out);
    write_up_to(out, after(styles_slot), data_slot);
}

void page_end(FILE *out) {
    write_up_to(out, after(data_slot), scripts_slot);
    write_without_imports(out, report_scripts);
    fputs(after(scripts_slot), out);
}
