#include "analyze/model/heap_curve/resident_gap.h"

#include "analyze/support/pattern.h"
#include "analyze/support/units.h"

#include <math.h>
#include <string.h>

enum {
    BLOCK_OVERHEAD_BYTES = 32, // the most that an allocator's header and rounding take of a block
    MIN_KEPT_NS = 100 * 1000 * 1000,
    KEPT_SHARE_OF_LIFE = 4, // a quarter
    // While there are events, samples are a millisecond and 1/128 of the process's age apart.
    MIN_WAIT_NS = 20 * 1000 * 1000,
    WAIT_SHARE_OF_AGE = 8,
    SAMPLING_MARGIN = 4, // in standard errors
    MOST_GENERATIONS = 64,
};

struct process_gap {
    struct resident_watch watch;
    uint64_t most_blocks;
    struct resident_gap above_heap; // these two are above the peak so far
    struct resident_gap above_heap_and_mappings;
    struct resident_gap kept; // above what is held now
    uint64_t kept_ns;         // how long that was so while the process worked or waited
    bool was_kept;            // at the previous sample
};

static uint64_t less(uint64_t value, uint64_t part) {
    return value > part ? value - part : 0;
}

// Keeps the widest in `gap`. `slack_bytes` is what the traced bytes may take beyond their size.
static bool measure(struct resident_gap *gap, uint64_t resident_bytes, uint64_t traced_bytes,
                    uint64_t slack_bytes) {
    uint64_t width_bytes = less(less(resident_bytes, traced_bytes), slack_bytes);
    if (width_bytes < MIN_GAP_BYTES || width_bytes < resident_bytes / 2)
        return false;
    if (width_bytes > gap->width_bytes)
        *gap = (struct resident_gap){width_bytes, resident_bytes, traced_bytes};
    return true;
}

static uint64_t sampling_slack(const struct trace_process *process, uint64_t bytes) {
    double interval = (double)process->sample_interval_bytes;
    return (uint64_t)fmin(SAMPLING_MARGIN * sqrt(interval * ((double)bytes + interval)), 0x1p62);
}

uint64_t resident_data_bytes(const struct resident_sample *sample) {
    return less(less(sample->resident_bytes, sample->file_backed_bytes), sample->tracer_bytes);
}

struct resident_reading watch_resident(struct resident_watch *watch,
                                       const struct analysis *analysis,
                                       const struct resident_sample *sample) {
    const struct trace_process *process = &analysis->trace->processes.items[sample->process];
    const struct heap_totals *heap = &analysis->result->processes[sample->process].totals;
    if (process->is_fork && !watch->has_sample)
        watch->inherited_bytes = resident_data_bytes(sample);
    uint64_t elapsed_ns = watch->has_sample ? sample->time_ns - watch->time_ns : 0;
    uint64_t age_ns = less(sample->time_ns, process->start_ns);
    struct resident_reading reading = {
        .own_bytes = less(resident_data_bytes(sample), watch->inherited_bytes),
        .elapsed_ns = elapsed_ns,
        .was_working = heap->allocations - watch->allocations >=
                       (heap->deallocations - watch->deallocations) / 2,
        .was_waiting = elapsed_ns >= MIN_WAIT_NS && elapsed_ns >= age_ns / WAIT_SHARE_OF_AGE};
    *watch = (struct resident_watch){true, watch->inherited_bytes, sample->time_ns,
                                     heap->allocations, heap->deallocations};
    return reading;
}

// With those of the processes that it was forked from, which it may be using. Too much hides a gap,
// but never makes one.
static struct heap_totals mappings_of(const struct resident_gaps *gaps, uint32_t id) {
    struct heap_totals sum = {0};
    for (int generation = 0; generation < MOST_GENERATIONS; generation++) {
        const struct process_result *result = &gaps->analysis->result->processes[id];
        if (result->other_pools.count > MMAP_POOL) {
            sum.held_bytes += result->other_pools.items[MMAP_POOL].held_bytes;
            sum.peak_bytes += result->other_pools.items[MMAP_POOL].peak_bytes;
        }
        const struct trace_process *process = &gaps->analysis->trace->processes.items[id];
        if (!process->is_fork || gaps->pid)
            break;
        id = process->parent;
    }
    return sum;
}

static void on_resident(void *context, const struct resident_sample *sample) {
    struct resident_gaps *gaps = context;
    struct process_gap *gap = ARRAY_AT(&gaps->processes, sample->process);
    const struct trace_process *process = &gaps->analysis->trace->processes.items[sample->process];
    const struct heap_totals *heap = &gaps->analysis->result->processes[sample->process].totals;
    struct heap_totals mapped = mappings_of(gaps, sample->process);

    struct resident_reading reading = watch_resident(&gap->watch, gaps->analysis, sample);
    uint64_t own = reading.own_bytes;
    uint64_t blocks = less(heap->allocations, heap->deallocations);
    gap->most_blocks = blocks > gap->most_blocks ? blocks : gap->most_blocks;

    uint64_t noise = sampling_slack(process, heap->peak_bytes);
    uint64_t slack = gap->most_blocks * BLOCK_OVERHEAD_BYTES + noise;
    measure(&gap->above_heap, own, heap->peak_bytes, slack);
    measure(&gap->above_heap_and_mappings, own, heap->peak_bytes + mapped.peak_bytes, slack);
    struct resident_gap kept = gap->kept;
    bool is_kept = measure(&kept, own, heap->held_bytes + mapped.held_bytes,
                           blocks * BLOCK_OVERHEAD_BYTES + noise);
    if (is_kept && (reading.was_waiting || (gap->was_kept && reading.was_working))) {
        gap->kept = kept;
        gap->kept_ns += reading.elapsed_ns;
    }
    gap->was_kept = is_kept;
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
    struct resident_gap gap;
    char *cause; // NULL if there is no gap
    bool may_be_fragmentation;
};

static struct diagnosis because(struct resident_gap gap, char *cause) {
    return (struct diagnosis){gap, cause, false};
}

static struct diagnosis fragmented(struct resident_gap gap, char *cause) {
    return (struct diagnosis){gap, cause, true};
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
    struct resident_gap unseen = gap->above_heap_and_mappings;
    if (unseen.width_bytes && heap->allocated_bytes < unseen.width_bytes)
        return because(unseen, xstrdup("memory that bypasses malloc and mmap (static data, stacks, "
                                       "brk, mprotect, raw system calls), or a pause"));
    if (unseen.width_bytes)
        return fragmented(unseen,
                          xstrdup("fragmentation, or memory that bypasses malloc and mmap"));
    if (gap->kept_ns < MIN_KEPT_NS ||
        gap->kept_ns < less(gap->watch.time_ns, process->start_ns) / KEPT_SHARE_OF_LIFE)
        return (struct diagnosis){0};
    if (heap->peak_bytes < gap->kept.width_bytes / BLOCK_OVERHEAD_BYTES)
        return because(gap->kept, xstrdup("memory that bypasses malloc and mmap"));
    return fragmented(
        gap->kept, xasprintf("fragmentation, or freed memory that the allocator has kept since the "
                             "heap's peak of %s",
                             format_bytes(heap->peak_bytes).text));
}

// The widest of the gaps that were looked at.
struct widest_gap {
    struct diagnosis diagnosis;
    const struct trace_process *process;
    uint64_t count;
};

// Of the processes from `first` to before `end`. The caller frees the cause.
static struct widest_gap find_widest(const struct resident_gaps *gaps, uint32_t first, size_t end,
                                     bool wants_fragmentation) {
    const char *embedded = embedded_runtime(gaps->analysis->trace, gaps->analysis->catalog);
    struct widest_gap widest = {0};
    for (uint32_t id = first; id < end && id < gaps->processes.count; id++) {
        struct diagnosis diagnosis = diagnose(gaps, id, embedded);
        widest.count += diagnosis.gap.width_bytes > 0;
        if (diagnosis.gap.width_bytes <= widest.diagnosis.gap.width_bytes ||
            (wants_fragmentation && !diagnosis.may_be_fragmentation)) {
            free(diagnosis.cause);
            continue;
        }
        free(widest.diagnosis.cause);
        widest.diagnosis = diagnosis;
        widest.process = &gaps->analysis->trace->processes.items[id];
    }
    return widest;
}

static void warn(const struct resident_gaps *gaps, const struct widest_gap *widest) {
    const struct diagnosis *diagnosis = &widest->diagnosis;
    char *others = widest->count > 1
                       ? xasprintf(" (and %s more like it)", format_count(widest->count - 1).text)
                       : xstrdup("");
    health_warn(&gaps->analysis->health, HEALTH_NOTE,
                "process %u (%s)%s had %s of data resident where %s was traced; likely cause: %s%s",
                widest->process->pid, basename(widest->process->executable), others,
                format_bytes(diagnosis->gap.resident_bytes).text,
                format_bytes(diagnosis->gap.traced_bytes).text, diagnosis->cause,
                diagnosis->may_be_fragmentation ? "; see 'spananalyze fragmentation'" : "");
    free(others);
}

void warn_of_resident_gap(const struct resident_gaps *gaps) {
    struct widest_gap widest = find_widest(gaps, 0, gaps->processes.count, false);
    if (widest.process)
        warn(gaps, &widest);
    free(widest.diagnosis.cause);
}

bool warn_of_other_cause(const struct resident_gaps *gaps, uint32_t process) {
    struct widest_gap widest = find_widest(gaps, process, process + 1, false);
    bool has_other_cause = widest.process && !widest.diagnosis.may_be_fragmentation;
    if (has_other_cause)
        warn(gaps, &widest);
    free(widest.diagnosis.cause);
    return has_other_cause;
}

struct resident_gap widest_fragmentation_gap(const struct resident_gaps *gaps) {
    struct widest_gap widest = find_widest(gaps, 0, gaps->processes.count, true);
    free(widest.diagnosis.cause);
    return widest.diagnosis.gap;
}

static void finish(void *context) {
    const struct resident_gaps *gaps = context;
    if (!gaps->is_silent)
        warn_of_resident_gap(gaps);
}

static void *split(void *context, struct analysis *analysis, model_list *models) {
    (void)context;
    struct resident_gaps *shard = xcalloc(1, sizeof *shard);
    shard->analysis = analysis;
    ARRAY_PUSH(models, resident_gaps_model(shard));
    return shard;
}

static void merge(void *context, void *state, const struct shard_place *place) {
    struct resident_gaps *gaps = context, *shard = state;
    for (size_t id = 0; id < shard->processes.count; id++)
        if (place->roles[id] == PROCESS_OWNED)
            *ARRAY_AT(&gaps->processes, id) = shard->processes.items[id];
    free(shard->processes.items);
    free(shard);
}

struct model resident_gaps_model(struct resident_gaps *gaps) {
    const struct replay_options *options = &gaps->analysis->options;
    if (options->thread || (options->pool && strcmp(options->pool, "heap") != 0) ||
        options->from.time_ns || options->from.event || gaps->analysis->trace->late_cause)
        return NO_MODEL;
    return (struct model){{.context = gaps, .pid = gaps->pid, .on_resident = on_resident},
                          .finish = finish,
                          .split = split,
                          .merge = merge};
}
