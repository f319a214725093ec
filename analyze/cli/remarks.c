#include "analyze/cli/remarks.h"

#include "analyze/present/output/output_size.h"
#include "analyze/present/output/terminal.h"
#include "analyze/support/text.h"
#include "analyze/support/units.h"

#include <string.h>
#include <sys/stat.h>

// An output is large from this many times its traces' size, unless it is small in any case.
enum { LARGE_OUTPUT_FACTOR = 100, SMALL_OUTPUT_BYTES = 1 << 20 };

static void print_idle_option(const struct given_option *option) {
    if (!option->idle_remark || option->pattern.has_matched)
        return;
    char *value = text_quote_for_shell(option->text ? option->text : "");
    print_to_stderr("spananalyze: --%s%s%s %s", option->spec->name, option->text ? " " : "",
                    option->text ? value : "", option->idle_remark);
    free(value);
}

static uint64_t input_bytes(const struct arguments *arguments) {
    uint64_t bytes = 0;
    struct stat status;
    for (size_t i = 0; i < arguments->files.count; i++)
        if (stat(arguments->files.items[i], &status) == 0)
            bytes += status.st_size;
    return bytes;
}

static void print_large_output(const struct command *command, const struct arguments *arguments) {
    static const char *const narrowing[] = {"--top",  "--depth", "--focus",
                                            "--from", "--to",    "--max-events"};
    uint64_t input = input_bytes(arguments), output = counted_output_bytes();
    if (!input || output < SMALL_OUTPUT_BYTES || output / input < LARGE_OUTPUT_FACTOR)
        return;
    fprintf(stderr, "spananalyze: wrote %s, %s times the size of the trace",
            format_bytes(output).text, format_count(output / input).text);
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(narrowing); i++)
        if (find_option(command, narrowing[i]))
            fprintf(stderr, "%s%s", count++ ? ", " : "; for less, see ", narrowing[i]);
    fputc('\n', stderr);
}

void print_remarks(const struct command *command, const struct arguments *arguments) {
    for (size_t i = 0; i < arguments->options.count; i++)
        print_idle_option(&arguments->options.items[i]);
    print_large_output(command, arguments);
}
