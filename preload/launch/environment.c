#include "preload/launch/environment.h"

#include "collector/file/trace_path.h"
#include "collector/format/events.h"
#include "collector/format/metrics.h"
#include "collector/format/ring.h"
#include "collector/stack/loaded_module.h"
#include "collector/system/complain.h"
#include "collector/system/pages.h"
#include "collector/system/text.h"
#include "preload/linking/next.h"

#include <limits.h>
#include <link.h>
#include <unistd.h>

enum { MAX_ADDED_VARIABLES = 4, MIN_SIZE_LIMIT_BYTES = 4096, NAME_ROOM_BYTES = 64 };

#define MAX_SAMPLE_INTERVAL_BYTES (1ULL << 40)

// The kernel put the argument count here, then the arguments, then the variables.
extern long *__libc_stack_end;

static char **overrides;

char **environment_arguments(void) {
    return (char **)(__libc_stack_end + 1);
}

static char **variables(void) {
    return environ ? environ : environment_arguments() + *__libc_stack_end + 1;
}

// Its place in the list, or that of the final NULL. `name` may go on with "=VALUE".
static char **locate(char **list, const char *name) {
    size_t length = strcspn(name, "=");
    while (*list && !(strncmp(*list, name, length) == 0 && (*list)[length] == '='))
        list++;
    return list;
}

void environment_override(char **list) {
    overrides = list;
}

const char *environment_find(const char *name) {
    const char *assignment = overrides ? *locate(overrides, name) : NULL;
    assignment = assignment ? assignment : *locate(variables(), name);
    const char *value = assignment ? assignment + strlen(name) + 1 : "";
    return *value ? value : NULL;
}

// Descendants inherit the mistake, and the first process has named it already.
static void reject(const char *what, const char *value) {
    if (!overrides && !environment_find(SESSION_VARIABLE))
        complain(what, value, 0);
}

// 4096, 512K, 10MiB, 1g
static bool parse_size(const char *text, uint64_t *size_bytes) {
    static const char units[] = "kmgt";
    if (!text_take_number(&text, 10, size_bytes))
        return false;
    const char *unit = *text ? strchr(units, *text | ('a' - 'A')) : NULL;
    if (unit) {
        text += 1 + (text[1] == 'i');
        if (__builtin_mul_overflow(*size_bytes, 1ULL << 10 * (unit - units + 1), size_bytes))
            return false;
    }
    text += *text == 'B' || *text == 'b';
    return *text == '\0';
}

// 0 is always allowed, and means the default.
static uint64_t read_size(const char *name, uint64_t least, uint64_t most, const char *complaint) {
    const char *value = environment_find(name);
    uint64_t size = 0;
    if (!value || (parse_size(value, &size) && (size == 0 || (size >= least && size <= most))))
        return size;
    reject(complaint, value);
    return 0;
}

// The index of the value among `choices`, which end with NULL; the first is the default.
static unsigned read_choice(const char *name, const char *const *choices, const char *complaint) {
    const char *value = environment_find(name);
    for (unsigned i = 0; value && choices[i]; i++)
        if (strcmp(value, choices[i]) == 0)
            return i;
    if (value)
        reject(complaint, value);
    return 0;
}

// A list such as "cpu-time,cycles". A wrong name does not cancel the others.
static uint32_t read_metrics(void) {
    static const char *const names[] = {SPAN_METRIC_NAMES, "all"};
    static const char separators[] = ", \t\r\n";
    const char *value = environment_find("SPANTRACE_METRICS");
    uint32_t metrics = 0;
    bool wrong = false;
    for (const char *word = value; word && *(word += strspn(word, separators));) {
        size_t length = strcspn(word, separators);
        size_t i = 0;
        while (i <= SPAN_METRIC_COUNT && (strncmp(names[i], word, length) != 0 || names[i][length]))
            i++;
        wrong |= i > SPAN_METRIC_COUNT;
        if (i <= SPAN_METRIC_COUNT)
            metrics |= i == SPAN_METRIC_COUNT ? (1U << i) - 1 : 1U << i;
        word += length;
    }
    if (wrong)
        reject("ignoring part of SPANTRACE_METRICS: expected all, cpu-time, page-faults, "
               "context-switches, cycles, instructions, cache-misses, branch-misses or "
               "user-faults, not",
               value);
    return metrics;
}

static uint32_t read_cpu_hz(void) {
    const char *value = environment_find("SPANTRACE_CPU");
    const char *end = value;
    uint64_t hz = 0;
    if (value && (!text_take_number(&end, 10, &hz) || *end || hz > MAX_CPU_HZ)) {
        reject("ignoring SPANTRACE_CPU: expected samples a second, up to 10000, not", value);
        return 0;
    }
#ifndef __x86_64__
    if (hz)
        reject("ignoring SPANTRACE_CPU: CPU samples are built only for x86-64", NULL);
    hz = 0;
#endif
    return (uint32_t)hz;
}

void environment_read_settings(struct settings *settings) {
    static const char *const methods[] = {
        [UNWIND_RULES] = "rules", [UNWIND_LIBUNWIND] = "libunwind", [UNWIND_CHECK] = "check", NULL};
    static const char *const clocks[] = {"auto", "monotonic", NULL};
    static const char *const scans[] = {
        [SCAN_AUTO] = "auto", [SCAN_OFF] = "off", [SCAN_ALL] = "all", NULL};
    settings->output = environment_find("SPANTRACE_OUTPUT");
    settings->session = environment_find(SESSION_VARIABLE);
    settings->sample_interval_bytes =
        read_size("SPANTRACE_SAMPLE", 1, MAX_SAMPLE_INTERVAL_BYTES,
                  "ignoring SPANTRACE_SAMPLE: expected a size up to 1T, such as 512K, not");
    settings->sample_seed = read_size("SPANTRACE_SAMPLE_SEED", 1, UINT64_MAX,
                                      "ignoring SPANTRACE_SAMPLE_SEED: expected a number, not");
    settings->max_size_bytes =
        read_size("SPANTRACE_MAX_SIZE", MIN_SIZE_LIMIT_BYTES, UINT64_MAX,
                  "ignoring SPANTRACE_MAX_SIZE: expected a size from 4K up, such as 100M, not");
    settings->keep_bytes =
        read_size("SPANTRACE_KEEP", MIN_KEEP_BYTES, MAX_KEEP_BYTES,
                  "ignoring SPANTRACE_KEEP: expected a size from 2M to 64T, such as 1G, not");
    if (settings->keep_bytes && settings->max_size_bytes)
        reject("ignoring SPANTRACE_MAX_SIZE, since SPANTRACE_KEEP is set", NULL);
    settings->function_depth =
        read_size("SPANTRACE_FUNCTION_DEPTH", 1, UINT32_MAX,
                  "ignoring SPANTRACE_FUNCTION_DEPTH: expected a number, not");
    settings->cpu_hz = read_cpu_hz();
    settings->metrics = read_metrics();
    settings->unwind =
        read_choice("SPANTRACE_UNWIND", methods,
                    "ignoring SPANTRACE_UNWIND: expected rules, libunwind or check, not");
    settings->scan = read_choice("SPANTRACE_SCAN", scans,
                                 "ignoring SPANTRACE_SCAN: expected off, auto or all, not");
    settings->portable_clock = read_choice(
        "SPANTRACE_CLOCK", clocks, "ignoring SPANTRACE_CLOCK: expected auto or monotonic, not");
}

enum start_setting environment_read_start(void) {
    static const char *const starts[] = {
        [START_ON] = "on", [START_OFF] = "off", [START_IF_ATTACHED] = "attached", NULL};
    return read_choice("SPANTRACE_START", starts,
                       "ignoring SPANTRACE_START: expected on or off, not");
}

static void add_assignment(char **list, struct text *room, const char *name, const char *value) {
    *locate(list, name) = room->bytes + room->length;
    text_add(room, name);
    text_add(room, "=");
    text_add_bytes(room, value, strlen(value) + 1);
}

// LD_PRELOAD=./libspantrace.so would not load in a descendant that runs in another directory.
static void make_preload_absolute(char **list, struct text *room, const char *preload,
                                  const char *loaded_as, const char *path) {
    const char *ours = strstr(preload, loaded_as);
    if (!ours || loaded_as[0] == '/' || !strchr(loaded_as, '/') || strpbrk(path, " :") ||
        (ours > preload && !strchr(" :", ours[-1])) || !strchr(" :", ours[strlen(loaded_as)]))
        return;
    *locate(list, "LD_PRELOAD") = room->bytes + room->length;
    text_add(room, "LD_PRELOAD=");
    text_add_bytes(room, preload, (size_t)(ours - preload));
    text_add(room, path);
    text_add(room, ours + strlen(loaded_as));
}

void environment_prepare_for_descendants(void) {
    static const char *const injection_variables[] = {"INTEL_LIBITTNOTIFY64",
                                                      "NVTX_INJECTION64_PATH"};
    char **inherited = variables();
    size_t count = 0;
    while (inherited[count])
        count++;
    const char *preload = environment_find("LD_PRELOAD");
    size_t list_bytes = (count + MAX_ADDED_VARIABLES + 1) * sizeof *inherited;
    size_t room_bytes =
        MAX_ADDED_VARIABLES * (NAME_ROOM_BYTES + PATH_MAX) + (preload ? strlen(preload) : 0);
    char **list = pages_map(list_bytes + room_bytes);
    if (!list)
        return;
    pages_hand_to_host(list, list_bytes + room_bytes);
    memcpy(list, inherited, count * sizeof *list);
    *locate(list, SESSION_VARIABLE) = trace_path_session_assignment();

    struct text room = text_in((char *)list + list_bytes, room_bytes);
    const char *path = room.bytes;
    room.length = module_path(own_module(), room.bytes, PATH_MAX - 1) + 1;
    for (size_t i = 0; i < sizeof injection_variables / sizeof *injection_variables; i++)
        if (!*locate(list, injection_variables[i]))
            add_assignment(list, &room, injection_variables[i], path);
    if (preload)
        make_preload_absolute(list, &room, preload, own_module()->l_name, path);
    environ = list;
}
