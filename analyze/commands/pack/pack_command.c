// spananalyze pack: one file that reads the same on a machine without the binaries.
#include "analyze/cli/options/trace_options.h"
#include "analyze/commands/pack/packer.h"
#include "analyze/present/output/output_file.h"
#include "analyze/present/output/terminal.h"

#include <string.h>
#include <unistd.h>

static const struct option_spec pack_options[] = {
    {"output", 'o', OPTION_TEXT, "FILE", "write this, in place of NAME.packed.zst"},
    {"sysroot", 0, OPTION_TEXT, "DIR", "look for the traced binaries under this root"},
    {"debug-dir", 0, OPTION_TEXT, "DIR", "also look for debug files here; may be repeated"},
    {0},
};

static char *default_output_path(const char *input) {
    const char *suffix = strrchr(input, '.');
    size_t stem = suffix && strcmp(suffix, ".zst") == 0 ? (size_t)(suffix - input) : strlen(input);
    return xasprintf("%.*s.packed.zst", (int)stem, input);
}

static bool pack_into(struct analysis *analysis, const char *path, struct error *error) {
    struct output_file output;
    const char *input = analysis->trace->path;
    if (!output_file_open(&output, path, &input, 1, error))
        return false;
    bool is_packed = output.is_terminal
                         ? FAIL(error, "a packed trace is not text: send it to a file or a pipe")
                         : pack_trace(analysis, output.stream, error);
    if (!is_packed) {
        output_file_discard(&output);
        return false;
    }
    bool is_a_file = output.temporary_path != NULL;
    if (!output_file_commit(&output, error))
        return false;

    print_health_to_stderr(&analysis->health);
    if (is_a_file) {
        print_styled(STYLE_PLAIN, "wrote %s", path);
        putchar('\n');
    }
    return true;
}

static int run_pack(const struct arguments *arguments, struct error *error) {
    const char *input = arguments->files.items[0];
    const char *given = option_text(arguments, "output");
    char *path = given ? xstrdup(given) : default_output_path(input);
    struct analysis *analysis = open_trace(arguments, input, error);
    bool is_packed = analysis && pack_into(analysis, path, error);
    analysis_close(analysis);
    free(path);
    return is_packed ? STATUS_DONE : STATUS_FAILED;
}

const struct command pack_command = {
    .name = "pack",
    .summary = "join a trace, its symbols and its pending events in one file",
    .operands = "TRACE",
    .description = "The packed trace gives the same numbers, names and warnings on a machine "
                   "without the binaries.",
    .options = {pack_options, window_options},
    .examples = {{"pack trace.zst", "write trace.packed.zst"},
                 {"pack --debug-dir symbols -o bug.zst trace.zst", "with names from debug files"}},
    .min_files = 1,
    .max_files = 1,
    .run = run_pack,
};
