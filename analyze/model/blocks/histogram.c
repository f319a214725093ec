#include "analyze/model/blocks/histogram.h"

#include "analyze/model/costs/focus.h"
#include "analyze/symbols/function_pattern.h"

#include <string.h>

enum verdict { UNDECIDED, OUTSIDE_SITE, IN_SITE };

struct collector {
    struct histogram *histogram;
    struct analysis *analysis;
    bool *is_in_focus; // by path, or NULL for all

    char *site; // without its line; NULL for all
    uint64_t line;
    bool has_seen_site;
    ARRAY(uint8_t) frame_verdicts;
    ARRAY(uint8_t) stack_verdicts;
};

uint64_t histogram_bin_greatest(size_t bin) {
    return bin == 0 ? 0 : bin == HISTOGRAM_BINS - 1 ? UINT64_MAX : UINT64_C(1) << (bin - 1);
}

uint64_t histogram_bin_least(size_t bin) {
    return bin == 0 ? 0 : histogram_bin_greatest(bin - 1) + 1;
}

static size_t bin_of(uint64_t value) {
    return value <= 1 ? value : (size_t)(HISTOGRAM_BINS - 1 - __builtin_clzll(value - 1));
}

static void parse_site(struct collector *collector, const char *text) {
    collector->site = xstrdup(text);
    char *colon = strrchr(collector->site, ':');
    if (colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")]) {
        collector->line = strtoull(colon + 1, NULL, 10);
        *colon = '\0';
    }
}

static bool ends_with_path(const char *file, const char *end) {
    size_t length = strlen(file), end_length = strlen(end);
    return length >= end_length && strcmp(file + length - end_length, end) == 0 &&
           (length == end_length || file[length - end_length - 1] == '/');
}

static bool is_site(const struct collector *collector, const struct source_frame *source) {
    if (collector->line)
        return source->line == collector->line && source->file &&
               ends_with_path(source->file, collector->site);
    return pattern_matches_function(collector->site, source->function) ||
           strcmp(collector->site, source->function->name) == 0 ||
           (source->file && ends_with_path(source->file, collector->site)) ||
           (strchr(collector->site, '.') && strpbrk(collector->site, "*^$") && source->file &&
            pattern_matches(collector->site, basename(source->file)));
}

static enum verdict judge_frame(struct collector *collector, uint32_t frame) {
    uint8_t *verdict = ARRAY_AT(&collector->frame_verdicts, frame);
    if (*verdict == UNDECIDED) {
        struct source_frames sources = analysis_frames(collector->analysis, frame);
        *verdict = OUTSIDE_SITE;
        for (size_t i = 0; i < sources.count; i++)
            if (is_site(collector, &sources.items[i]))
                *verdict = IN_SITE;
    }
    return *verdict;
}

static bool passes_site(struct collector *collector, uint32_t stack) {
    uint8_t *verdict = ARRAY_AT(&collector->stack_verdicts, stack);
    if (*verdict == UNDECIDED) {
        const struct stack_node *stacks = collector->analysis->catalog->stacks.items;
        *verdict = OUTSIDE_SITE;
        for (; stack > UNKNOWN_STACK && *verdict != IN_SITE; stack = stacks[stack].parent)
            *verdict = judge_frame(collector, stacks[stack].frame);
        collector->has_seen_site |= *verdict == IN_SITE;
    }
    return *verdict == IN_SITE;
}

static bool is_chosen(struct collector *collector, const struct block *block) {
    return (!collector->site || passes_site(collector, block->stack)) &&
           (!collector->is_in_focus || collector->is_in_focus[block->path]);
}

static void add_block(struct histogram_bin *bin, const struct block *block) {
    bin->blocks += block->count;
    add_saturating(&bin->bytes, block->bytes);
}

static void on_alloc(void *context, const struct block *block, bool is_realloc) {
    (void)is_realloc;
    struct collector *collector = context;
    if (!is_chosen(collector, block))
        return;
    add_block(&collector->histogram->sizes[bin_of(block->size_bytes)], block);
    add_block(&collector->histogram->all, block);
}

static void on_block_end(void *context, const struct block *block, const struct block_end *end) {
    struct collector *collector = context;
    struct histogram *histogram = collector->histogram;
    if (!is_chosen(collector, block))
        return;
    if (end->fate == BLOCK_FREED) {
        uint64_t lifetime_ns = end->time_ns - block->time_ns;
        size_t bin =
            bin_of(lifetime_ns > SHORTEST_LIFETIME_NS ? lifetime_ns : SHORTEST_LIFETIME_NS);
        add_block(&histogram->lifetimes[bin], block);
    } else if (end->fate == BLOCK_LIVE || end->fate == BLOCK_LIVE_AT_STOP) {
        add_block(&histogram->live, block);
        if (block->pool != MMAP_POOL) // what is left of a mapping does not tell its first size
            histogram->sizes[bin_of(block->size_bytes)].live_blocks += block->count;
    } else {
        add_block(&histogram->lost, block);
    }
}

bool histogram_collect(struct histogram *histogram, struct analysis *analysis,
                       const struct histogram_choice *choice, struct error *error) {
    *histogram = (struct histogram){0};
    struct collector collector = {.histogram = histogram, .analysis = analysis};
    if (choice->site)
        parse_site(&collector, choice->site);
    struct model model = {
        .listener = {.context = &collector, .on_alloc = on_alloc, .on_block_end = on_block_end}};
    bool done =
        (!choice->focus ||
         (collector.is_in_focus = focus_span_paths(analysis, NO_MODEL, choice->focus, error))) &&
        BUILD_MODELS(analysis, error, model) &&
        (!choice->site || collector.has_seen_site ||
         FAIL(error, "--site: no allocation has '%s' in its stack", choice->site));
    analysis_limit_warnings(analysis, choice->focus, choice->site);
    free(collector.is_in_focus);
    free(collector.site);
    free(collector.frame_verdicts.items);
    free(collector.stack_verdicts.items);
    return done;
}
