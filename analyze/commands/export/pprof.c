// A pprof heap profile: one sample for each call stack in each span path. With CPU samples it is a
// CPU profile too.
#include "analyze/commands/export/export.h"
#include "analyze/commands/export/functions.h"
#include "analyze/commands/export/protobuf.h"
#include "analyze/model/naming/span_paths.h"
#include "analyze/present/cpu.h"
#include "analyze/support/text.h"

#include <string.h>

// The field numbers of pprof's profile.proto. Its ids count from 1.
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION,
    PROFILE_STRING,
    PROFILE_TIME_NANOS = 9,
    PROFILE_DURATION_NANOS,
    PROFILE_PERIOD_TYPE,
    PROFILE_PERIOD,
    PROFILE_COMMENT,
    PROFILE_DEFAULT_SAMPLE_TYPE,
};
enum { VALUE_TYPE = 1, VALUE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { TAG_KEY = 1, TAG_TEXT };
enum {
    MAPPING_ID = 1,
    MAPPING_LIMIT = 3,
    MAPPING_FILE = 5,
    MAPPING_BUILD_ID,
    MAPPING_HAS_FUNCTIONS,
    MAPPING_HAS_INLINE_FRAMES = 10,
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4 };

// A label spells its whole path, so labels grow with the square of the depth.
enum { MAX_LABEL_SPANS = 100 };

static const struct {
    const char *type, *unit;
    enum metric metric;
} sample_types[] = {
    {"alloc_objects", "count", METRIC_ALLOCATIONS},
    {"alloc_space", "bytes", METRIC_ALLOCATED_BYTES},
    {"inuse_objects", "count", METRIC_LIVE_BLOCKS},
    {"inuse_space", "bytes", METRIC_LIVE_BYTES},
};

// The values that follow those, as in Go's own CPU profiles.
enum { CPU_SAMPLES = COUNT_OF(sample_types), CPU_NS, MAX_VALUES };

struct pprof_sample {
    uint32_t path;
    uint32_t stack;
    uint64_t values[MAX_VALUES];
};

struct pprof {
    bool has_cpu;
    struct analysis *analysis;
    struct labels *labels;
    struct function_table functions;
    struct string_table strings;
    struct id_map location_ids, mapping_ids; // by frame, and by module
    uint32_t *labelled_paths;                // by path: itself, or its deepest labelled ancestor
    uint32_t *path_texts;                    // by labelled path; 0 until it is needed
    struct message profile, outer, inner;    // what is not written yet, by level
    FILE *out;
};

static void flush_profile(struct pprof *pprof) {
    fwrite(pprof->profile.bytes.items, 1, pprof->profile.bytes.count, pprof->out);
    pprof->profile.bytes.count = 0;
}

static void write_outer(struct pprof *pprof, unsigned field) {
    message_take(&pprof->profile, field, &pprof->outer);
    flush_profile(pprof);
}

static uint32_t string_id(struct pprof *pprof, const char *text) {
    char *repaired = text_repair_utf8(text);
    const char *valid = repaired ? repaired : text;
    size_t new_id = pprof->strings.strings.count;
    uint32_t id = string_intern(&pprof->strings, valid);
    if (id == new_id)
        message_bytes(&pprof->profile, PROFILE_STRING, valid, strlen(valid));
    free(repaired);
    return id;
}

static void write_value_type(struct pprof *pprof, unsigned field, const char *type,
                             const char *unit) {
    message_number(&pprof->outer, VALUE_TYPE, string_id(pprof, type));
    message_number(&pprof->outer, VALUE_UNIT, string_id(pprof, unit));
    write_outer(pprof, field);
}

// Addresses are those of the module's file. The flags keep pprof from looking for symbols.
static uint32_t mapping_id(struct pprof *pprof, uint32_t module_id) {
    uint32_t new_id = pprof->mapping_ids.count + 1;
    uint32_t id = id_map_intern(&pprof->mapping_ids, module_id, new_id);
    if (id != new_id)
        return id;
    const struct module *module = &pprof->analysis->catalog->modules.items[module_id];
    char build_id[2 * MAX_BUILD_ID_BYTES + 1] = "";
    for (size_t i = 0; i < module->build_id_bytes && i < MAX_BUILD_ID_BYTES; i++)
        sprintf(build_id + 2 * i, "%02x", module->build_id[i]);
    message_number(&pprof->outer, MAPPING_ID, id);
    message_number(&pprof->outer, MAPPING_LIMIT, INT64_MAX);
    message_number(&pprof->outer, MAPPING_FILE, string_id(pprof, module->path));
    message_number(&pprof->outer, MAPPING_BUILD_ID, string_id(pprof, build_id));
    for (unsigned flag = MAPPING_HAS_FUNCTIONS; flag <= MAPPING_HAS_INLINE_FRAMES; flag++)
        message_number(&pprof->outer, flag, true);
    write_outer(pprof, PROFILE_MAPPING);
    return id;
}

// `frame` is NO_ID for the one location of a stack without frames.
static uint32_t location_id(struct pprof *pprof, uint32_t frame) {
    uint32_t new_id = pprof->location_ids.count + 1;
    uint32_t id = id_map_intern(&pprof->location_ids, frame, new_id);
    if (id != new_id)
        return id;
    static const uint32_t no_stack = LIBRARY_LABEL;
    struct label_list labels = {&no_stack, 1};
    struct frame at = {0, UNKNOWN_MODULE};
    if (frame != NO_ID) {
        labels = labels_of_frame(pprof->labels, frame);
        at = pprof->analysis->catalog->frames.items[frame];
    }
    uint32_t mapping = mapping_id(pprof, at.module);
    message_number(&pprof->outer, LOCATION_ID, id);
    message_number(&pprof->outer, LOCATION_MAPPING, mapping);
    message_number(&pprof->outer, LOCATION_ADDRESS, at.address);
    for (size_t i = labels.count; i-- > 0;) {
        uint32_t function = function_of_label(&pprof->functions, pprof->labels, labels.ids[i]);
        message_number(&pprof->inner, LINE_FUNCTION, function + 1);
        message_number(&pprof->inner, LINE_NUMBER, pprof->labels->all.items[labels.ids[i]].line);
        message_take(&pprof->outer, LOCATION_LINE, &pprof->inner);
    }
    write_outer(pprof, PROFILE_LOCATION);
    return id;
}

// "a > b", as --focus spells it.
static const char *named_step(const void *catalog, uint32_t *path) {
    const char *name = catalog_step(catalog, path);
    return *name ? name : "[unnamed]";
}

static uint32_t path_string(struct pprof *pprof, uint32_t path) {
    if (pprof->path_texts[path])
        return pprof->path_texts[path];
    char *text = path_text(pprof->analysis->catalog, named_step, path, ALL_NAMES);
    pprof->path_texts[path] = string_id(pprof, path == ROOT_PATH ? "[no span]" : text);
    free(text);
    return pprof->path_texts[path];
}

static void write_sample(struct pprof *pprof, const struct pprof_sample *site,
                         struct message *packed) {
    const struct stack_node *stacks = pprof->analysis->catalog->stacks.items;
    if (site->stack == ROOT_STACK)
        message_element(packed, location_id(pprof, NO_ID));
    for (uint32_t stack = site->stack; stack != ROOT_STACK; stack = stacks[stack].parent)
        message_element(packed, location_id(pprof, stacks[stack].frame));
    message_take(&pprof->outer, SAMPLE_LOCATIONS, packed);
    for (size_t i = 0; i < (pprof->has_cpu ? MAX_VALUES : CPU_SAMPLES); i++)
        message_element(packed, saturating_signed(site->values[i]));
    message_take(&pprof->outer, SAMPLE_VALUES, packed);
    uint32_t path = pprof->labelled_paths[site->path];
    message_number(&pprof->inner, TAG_KEY, string_id(pprof, "span"));
    message_number(&pprof->inner, TAG_TEXT, path_string(pprof, path));
    message_take(&pprof->outer, SAMPLE_LABEL, &pprof->inner);
    write_outer(pprof, PROFILE_SAMPLE);
}

static void write_samples(struct pprof *pprof, const struct cost_table *table) {
    const struct catalog *catalog = pprof->analysis->catalog;
    for (uint32_t id = 0; id < catalog->paths.count; id++) {
        const struct span_path *path = &catalog->paths.items[id];
        pprof->labelled_paths[id] =
            path->depth <= MAX_LABEL_SPANS ? id : pprof->labelled_paths[path->parent];
    }
    struct message packed = {0};
    bool is_cut = false;
    for (size_t i = 0; i < table->sites.count; i++) {
        struct site_costs site = table_site(table, i);
        struct pprof_sample sample = {site.path, site.stack, {0}};
        struct costs costs = costs_of_site(&site);
        for (size_t type = 0; type < COUNT_OF(sample_types); type++)
            sample.values[type] = costs.value[sample_types[type].metric];
        write_sample(pprof, &sample, &packed);
        is_cut |= pprof->labelled_paths[site.path] != site.path;
    }
    for (size_t i = 0; i < table->cpu_sites.count; i++) {
        const struct cpu_site *site = &table->cpu_sites.items[i];
        struct pprof_sample sample = {
            site->path, site->stack, {[CPU_SAMPLES] = site->sample_count, [CPU_NS] = site->cpu_ns}};
        write_sample(pprof, &sample, &packed);
        is_cut |= pprof->labelled_paths[site->path] != site->path;
    }
    free(packed.bytes.items);
    if (is_cut)
        health_warn(&pprof->analysis->health, HEALTH_NOTE,
                    "reduced: a label names only the outermost %d spans; the totals are kept",
                    MAX_LABEL_SPANS);
}

// Without a system name, pprof leaves the name as it is.
static void write_functions(struct pprof *pprof) {
    for (size_t id = 0; id < pprof->functions.labels.count; id++) {
        const struct label *label = &pprof->labels->all.items[pprof->functions.labels.items[id]];
        message_number(&pprof->outer, FUNCTION_ID, id + 1);
        message_number(&pprof->outer, FUNCTION_NAME, string_id(pprof, label->name));
        message_number(&pprof->outer, FUNCTION_FILE, string_id(pprof, label->file ?: ""));
        write_outer(pprof, PROFILE_FUNCTION);
    }
}

// pprof takes the first mapping for the program.
static void write_main_mapping(struct pprof *pprof) {
    const struct analysis *analysis = pprof->analysis;
    for (size_t i = 0; i < analysis->trace->processes.count; i++) {
        if (!analysis->result->processes[i].is_chosen)
            continue;
        for (uint32_t module = 1; module < analysis->catalog->modules.count; module++) {
            if (strcmp(analysis->catalog->modules.items[module].path,
                       analysis->trace->processes.items[i].executable) == 0) {
                mapping_id(pprof, module);
                return;
            }
        }
    }
}

static void write_description(struct pprof *pprof) {
    const struct analysis *analysis = pprof->analysis;
    struct message *profile = &pprof->profile;
    const char *text;
    for (size_t i = 0; (text = written_warning(&analysis->health, i)); i++) {
        char *warning = text_escape(text);
        message_number(profile, PROFILE_COMMENT, string_id(pprof, warning));
        free(warning);
    }
    uint64_t from_ns = analysis->options.from.time_ns, to_ns = analysis->result->now.time_ns;
    message_number(profile, PROFILE_TIME_NANOS, analysis->trace->header.start_unix_ns + from_ns);
    message_number(profile, PROFILE_DURATION_NANOS, to_ns > from_ns ? to_ns - from_ns : 0);
    if (pprof->has_cpu) {
        char *coverage = describe_cpu_samples(&analysis->result->cpu);
        message_number(profile, PROFILE_COMMENT, string_id(pprof, coverage));
        free(coverage);
        message_number(profile, PROFILE_DEFAULT_SAMPLE_TYPE, string_id(pprof, "cpu"));
        message_number(profile, PROFILE_PERIOD, cpu_sample_ns(&analysis->result->cpu));
        return write_value_type(pprof, PROFILE_PERIOD_TYPE, "cpu", "nanoseconds");
    }
    message_number(profile, PROFILE_DEFAULT_SAMPLE_TYPE, string_id(pprof, "inuse_space"));
    message_number(profile, PROFILE_PERIOD, analysis->health.sample_interval_bytes ?: 1);
    write_value_type(pprof, PROFILE_PERIOD_TYPE, "space", "bytes");
}

static void write_profile(const struct export_job *job, const struct cost_table *table) {
    size_t path_count = job->analysis->catalog->paths.count;
    struct pprof pprof = {
        .has_cpu = table->cpu_sites.count > 0,
        .analysis = job->analysis,
        .labels = labels_create(job->analysis, NULL, true),
        .labelled_paths = xcalloc(path_count, sizeof *pprof.labelled_paths),
        .path_texts = xcalloc(path_count, sizeof *pprof.path_texts),
        .out = job->out,
    };
    string_id(&pprof, ""); // must be the first
    for (size_t i = 0; i < COUNT_OF(sample_types); i++)
        write_value_type(&pprof, PROFILE_SAMPLE_TYPE, sample_types[i].type, sample_types[i].unit);
    if (pprof.has_cpu) {
        write_value_type(&pprof, PROFILE_SAMPLE_TYPE, "samples", "count");
        write_value_type(&pprof, PROFILE_SAMPLE_TYPE, "cpu", "nanoseconds");
    }
    write_main_mapping(&pprof);
    write_samples(&pprof, table);
    write_functions(&pprof);
    write_description(&pprof);

    labels_destroy(pprof.labels);
    function_table_release(&pprof.functions);
    string_table_release(&pprof.strings);
    id_map_release(&pprof.location_ids);
    id_map_release(&pprof.mapping_ids);
    free(pprof.labelled_paths);
    free(pprof.path_texts);
    free(pprof.profile.bytes.items);
    free(pprof.outer.bytes.items);
    free(pprof.inner.bytes.items);
}

const struct export_format pprof_format = {.write_costs = write_profile, .is_always_gzipped = true};
