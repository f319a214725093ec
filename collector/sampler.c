#include "collector/sampler.h"

#include "collector/file/trace_file.h"
#include "collector/recorder.h"

#include <sys/mman.h>

#include <string.h>

// The set is a series of ever larger tables. A block goes to the first with room in its bucket, so
// nothing ever moves.
enum { BUCKET_SLOTS = 8, FIRST_LEVEL_BITS = 10, BITS_PER_LEVEL = 2, LEVEL_COUNT = 10 };

typedef _Atomic(const void *) set_slot;

__thread uint64_t bytes_until_sample;
__thread const void *just_sampled;

static __thread uint64_t random_state;
static __thread uint64_t bytes_after_sample; // `bytes_until_sample`, when `just_sampled` was set
static _Atomic uint64_t seeded_threads;
static uint64_t lineage; // which fork of which fork this process is
static _Atomic(set_slot *) levels[LEVEL_COUNT];

// libm's would make every traced program load libm.
static double natural_log(double value) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    int exponent = (int)(bits >> 52) - 1023;
    bits = (bits & ((1ULL << 52) - 1)) | 1023ULL << 52;
    memcpy(&value, &bits, sizeof value);
    // ln(v) = 2 artanh((v - 1) / (v + 1)), whose argument is below 1/3 for v in [1, 2).
    double ratio = (value - 1) / (value + 1);
    double sum = 0;
    for (int odd = 25; odd > 0; odd -= 2)
        sum = sum * ratio * ratio + 1.0 / odd;
    return 2 * ratio * sum + exponent * 0.6931471805599453;
}

// Rounded down, so a block of s bytes is reached with probability exactly 1 - exp(-s / interval).
static void draw_distance(void) {
    random_state += 0x9e3779b97f4a7c15U;
    double uniform = (double)((hash_pair(random_state, 0) >> 11) + 1) * 0x1p-53;
    double distance = -natural_log(uniform) * (double)process.settings.sample_interval_bytes;
    bytes_until_sample = distance > 0 ? (uint64_t)distance : 0;
}

bool sampler_takes(size_t size) {
    if (!random_state) {
        uint64_t seed = process.settings.sample_seed ? process.settings.sample_seed : process.key;
        random_state = hash_pair(seed, lineage + ++seeded_threads) | 1;
        draw_distance();
    }
    if (sampler_counts_down(size))
        return false;
    draw_distance();
    return true;
}

void sampler_after_fork(uint64_t fork_number) {
    // Workers that do the same work must not all sample the same blocks.
    lineage = hash_pair(lineage, fork_number);
    seeded_threads = 0;
    random_state = bytes_until_sample = 0;
}

static unsigned level_bits(size_t level) {
    return FIRST_LEVEL_BITS + (unsigned)level * BITS_PER_LEVEL;
}

static set_slot *level_table(size_t level) {
    size_t size_bytes = sizeof(set_slot) * BUCKET_SLOTS << level_bits(level);
    set_slot *none = NULL;
    set_slot *table = levels[level] ? NULL : pages_map(size_bytes);
    if (table && !atomic_compare_exchange_strong(&levels[level], &none, table))
        pages_unmap(table, size_bytes);
    return levels[level];
}

static bool replace_in_level(set_slot *table, size_t level, const void *block,
                             const void *old_value, const void *new_value) {
    size_t bucket = hash_pair((uintptr_t)block, level) >> (64 - level_bits(level));
    for (size_t i = bucket * BUCKET_SLOTS; i < (bucket + 1) * BUCKET_SLOTS; i++) {
        const void *expected = old_value;
        if (table[i] == expected && atomic_compare_exchange_strong(&table[i], &expected, new_value))
            return true;
    }
    return false;
}

void sampler_forget_all(void) {
    if (levels[0])
        free_filter_clear();
    for (size_t level = 0; level < LEVEL_COUNT && levels[level]; level++)
        KERNEL(madvise, levels[level], sizeof(set_slot) * BUCKET_SLOTS << level_bits(level),
               MADV_DONTNEED);
}

void sampler_remember(const void *block) {
    for (size_t level = 0; level < LEVEL_COUNT && level_table(level); level++) {
        if (replace_in_level(levels[level], level, block, NULL, block)) {
            free_filter_add(block);
            bytes_after_sample = bytes_until_sample;
            just_sampled = block;
            return;
        }
    }
    trace_file_stop(LOSS_OUT_OF_MEMORY, 0);
}

static void record_unsampled_events(void) {
    struct recorder *recorder = recorder_take();
    if (!recorder)
        return;
    stream_define(&recorder->stream, RECORD_UNSAMPLED, stream_record_start(&recorder->stream));
    recorder_give_back(recorder);
}

bool sampler_forget(const void *block) {
    bool is_temporary = just_sampled == block && bytes_until_sample == bytes_after_sample;
    just_sampled = NULL;
    for (size_t level = 0; free_filter_may_have(block) && level < LEVEL_COUNT && levels[level];
         level++) {
        if (replace_in_level(levels[level], level, block, block, NULL)) {
            free_filter_remove(block);
            if (!is_temporary)
                record_unsampled_events();
            return true;
        }
    }
    return false;
}
