#include "analyze/model/heap_curve/resident_gap.h"

#include "analyze/support/pattern.h"
#include "analyze/support/units.h"

#include <math.h>
#include <string.h>

enum {
    MIN_GAP_BYTES = 32 << 20,
    BLOCK_OVERHEAD_BYTES = 32, // the most that an allocator's header and rounding take of a block
    MIN_KEPT_NS = 100 * 1000 * 1000,
    KEPT_SHARE_OF_LIFE = 4, // a quarter
    SAMPLING_MARGIN = 4,    // in standard errors
};

struct gap {
    uint64_t width_bytes; // 0 if there is none
    uint64_t resident_bytes;
    uint64_t traced_bytes;
};

struct process_gap {
    bool has_sample;
    uint64_t inherited_bytes; // resident in a forked child from the start
    uint64_t most_blocks;
    struct gap above_heap; // these two are above the peak so far
    struct gap above_heap_and_mappings;
    struct gap kept;  // above what is held now
    uint64_t kept_ns; // how long that was so while work went on
    bool was_kept;    // the rest is of the previous sample
    uint64_t time_ns;
    uint64_t allocations;
    uint64_t deallocations;
};

static uint64_t less(uint64_t value, uint64_t part) {
    return value > part ? value - part : 0;
}

// Keeps the widest in `gap`. `slack_bytes` is what the traced bytes may take beyond their size.
static bool measure(struct gap *gap, uint64_t resident_bytes, uint64_t traced_bytes,
                    uint64_t slack_bytes) {
    uint64_t width_bytes = less(less(resident_bytes, traced_bytes), slack_bytes);
    if (width_bytes < MIN_GAP_BYTES || width_bytes < resident_bytes / 2)
        return false;
    if (width_bytes > gap->width_bytes)
        *gap = (struct gap){width_bytes, resident_bytes, traced_bytes};
    return true;
}

static uint64_t sampling_slack(const struct trace_process *process, uint64_t bytes) {
    double interval = (double)process->sample_interval_bytes;
    return (uint64_t)fmin(SAMPLING_MARGIN * sqrt(interval * ((double)bytes + interval)), 0x1p62);
}

// Memory that is resident while a program frees everything on its way out is of no concern.
static bool is_at_work(const struct process_gap *gap, const struct heap_totals *heap) {
    return heap->allocations - gap->allocations >= (heap->deallocations - gap->deallocations) / 2;
}

static void on_resident(void *context, const struct resident_sample *sample) {
    struct resident_gaps *gaps = context;
    struct process_gap *gap = ARRAY_AT(&gaps->processes, sample->process);
    const struct trace_process *process = &gaps->analysis->trace->processes.items[sample->process];
    const struct replay_result *result = gaps->analysis->result;
    const struct process_result *own_result = &result->processes[sample->process];
    const struct heap_totals *heap = &own_result->totals;
    // Without a pid, those of all processes: too much hides a gap, but never makes one.
    struct heap_totals mapped = {0};
    if (gaps->pid && own_result->other_pools.count > MMAP_POOL)
        mapped = own_result->other_pools.items[MMAP_POOL];
    else if (!gaps->pid && result->pools.count > MMAP_POOL)
        mapped = result->pools.items[MMAP_POOL];

    uint64_t own =
        less(less(sample->resident_bytes, sample->file_backed_bytes), sample->tracer_bytes);
    if (process->is_fork && !gap->has_sample)
        gap->inherited_bytes = own;
    own = less(own, gap->inherited_bytes);
    uint64_t blocks = less(heap->allocations, heap->deallocations);
    gap->most_blocks = blocks > gap->most_blocks ? blocks : gap->most_blocks;

    uint64_t noise = sampling_slack(process, heap->peak_bytes);
    uint64_t slack = gap->most_blocks * BLOCK_OVERHEAD_BYTES + noise;
    measure(&gap->above_heap, own, heap->peak_bytes, slack);
    measure(&gap->above_heap_and_mappings, own, heap->peak_bytes + mapped.peak_bytes, slack);
    struct gap kept = gap->kept;
    bool is_kept = measure(&kept, own, heap->held_bytes + mapped.held_bytes,
                           blocks * BLOCK_OVERHEAD_BYTES + noise);
    if (is_kept && gap->was_kept && is_at_work(gap, heap)) {
        gap->kept = kept;
        gap->kept_ns += sample->time_ns - gap->time_ns;
    }
    gap->has_sample = true;
    gap->was_kept = is_kept;
    gap->time_ns = sample->time_ns;
    gap->allocations = heap->allocations;
    gap->deallocations = heap->deallocations;
}

// The name of the garbage-collected runtime that a file is, or NULL.
static const char *collected_runtime(const char *path) {
    static const struct {
        const char *pattern;
        const char *name;
    } runtimes[] = {
        {"^java$", "Java"},         {"^libjvm.so", "Java"},
        {"^node$", "V8"},           {"^nodejs$", "V8"},
        {"^libnode.so", "V8"},      {"^libv8.so", "V8"},
        {"^deno$", "V8"},           {"^dotnet$", ".NET"},
        {"^libcoreclr.so", ".NET"}, {"^mono-sgen$", "Mono"},
        {"^libmonosgen", "Mono"},   {"^ruby", "Ruby"},
        {"^libruby", "Ruby"},       {"^luajit", "LuaJIT"},
        {"^libluajit", "LuaJIT"},   {"^beam.smp$", "Erlang"},
        {"^libjulia", "Julia"},     {"^libHSrts", "Haskell"},
        {"^libgo.so", "Go"},        {"^libgc.so", "Boehm GC"},
        {"^libpypy", "PyPy"},       {"^libmozjs", "SpiderMonkey"},
    };
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (pattern_matches(runtimes[i].pattern, basename(path)))
            return runtimes[i].name;
    return NULL;
}

// The catalog does not tell whose a module is, so one counts only if no program's name explains it.
static const char *embedded_runtime(const struct trace *trace, const struct catalog *catalog) {
    for (size_t i = 0; i < trace->processes.count; i++)
        if (collected_runtime(trace->processes.items[i].executable))
            return NULL;
    const char *runtime = NULL;
    for (size_t i = UNKNOWN_MODULE + 1; !runtime && i < catalog->modules.count; i++)
        runtime = collected_runtime(catalog->modules.items[i].path);
    return runtime;
}

struct diagnosis {
    struct gap gap;
    char *cause; // NULL if there is no gap
};

static struct diagnosis because(struct gap gap, char *cause) {
    return (struct diagnosis){gap, cause};
}

// A runtime's own mappings are traced, but say nothing of the objects in them.
static struct diagnosis diagnose(const struct resident_gaps *gaps, uint32_t id,
                                 const char *embedded) {
    const struct process_gap *gap = &gaps->processes.items[id];
    const struct trace_process *process = &gaps->analysis->trace->processes.items[id];
    const struct heap_totals *heap = &gaps->analysis->result->processes[id].totals;
    const char *runtime = collected_runtime(process->executable);
    runtime = runtime ? runtime : embedded;
    if (process->flags & PROCESS_OWN_MALLOC)
        return because(gap->above_heap, xstrdup("its own malloc"));
    if (gap->above_heap.width_bytes && process->flags & PROCESS_PYTHON_POOLS)
        return because(gap->above_heap,
                       xstrdup("Python's own allocator; run it with PYTHONMALLOC=malloc"));
    if (gap->above_heap.width_bytes && runtime)
        return because(
            gap->above_heap,
            xasprintf("a garbage-collected runtime (%s), whose objects bypass malloc", runtime));
    struct gap unseen = gap->above_heap_and_mappings;
    if (unseen.width_bytes && heap->allocated_bytes < unseen.width_bytes)
        return because(unseen, xstrdup("memory that bypasses malloc and mmap (static data, stacks, "
                                       "brk, mprotect, raw system calls), or a pause"));
    if (unseen.width_bytes)
        return because(unseen, xstrdup("fragmentation, or memory that bypasses malloc and mmap"));
    if (gap->kept_ns < MIN_KEPT_NS ||
        gap->kept_ns < less(gap->time_ns, process->start_ns) / KEPT_SHARE_OF_LIFE)
        return (struct diagnosis){0};
    if (heap->peak_bytes < gap->kept.width_bytes / BLOCK_OVERHEAD_BYTES)
        return because(gap->kept, xstrdup("memory that bypasses malloc and mmap"));
    return because(gap->kept,
                   xasprintf("fragmentation, or freed memory that the allocator has kept since the "
                             "heap's peak of %s",
                             format_bytes(heap->peak_bytes).text));
}

void warn_of_resident_gap(const struct resident_gaps *gaps) {
    const char *embedded = embedded_runtime(gaps->analysis->trace, gaps->analysis->catalog);
    struct diagnosis widest = {0};
    const struct trace_process *process = NULL;
    uint64_t count = 0;
    for (uint32_t id = 0; id < gaps->processes.count; id++) {
        struct diagnosis diagnosis = diagnose(gaps, id, embedded);
        count += diagnosis.gap.width_bytes > 0;
        if (diagnosis.gap.width_bytes <= widest.gap.width_bytes) {
            free(diagnosis.cause);
            continue;
        }
        free(widest.cause);
        widest = diagnosis;
        process = &gaps->analysis->trace->processes.items[id];
    }
    if (process) {
        char *others = count > 1 ? xasprintf(" (and %s more like it)", format_count(count - 1).text)
                                 : xstrdup("");
        health_warn(
            &gaps->analysis->health, HEALTH_NOTE,
            "process %u (%s)%s had %s of data resident where %s was traced; likely cause: %s",
            process->pid, basename(process->executable), others,
            format_bytes(widest.gap.resident_bytes).text,
            format_bytes(widest.gap.traced_bytes).text, widest.cause);
        free(others);
    }
    free(widest.cause);
}

static void finish(void *gaps) {
    warn_of_resident_gap(gaps);
}

struct model resident_gaps_model(struct resident_gaps *gaps) {
    const struct replay_options *options = &gaps->analysis->options;
    if (options->thread || (options->pool && strcmp(options->pool, "heap") != 0) ||
        options->from.time_ns || options->from.event)
        return NO_MODEL;
    return (struct model){{.context = gaps, .pid = gaps->pid, .on_resident = on_resident}, finish};
}
