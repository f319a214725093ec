#include "collector/file/restatement.h"

#include "collector/file/pending_file.h"
#include "collector/format/ring.h"
#include "collector/state/process_state.h"
#include "collector/system/aside.h"

// Later facts are stated only once. A process has that many only if patching has much to report.
enum { FACT_BYTES = 64 << 10 };

struct fact {
    _Atomic size_t size_bytes; // 0 until the rest is there
    struct entry entry;
    char texts[];
};

static struct entry process_entry;
static _Atomic uint32_t stated_generation;
static _Alignas(struct fact) char facts[FACT_BYTES] LARGE;
static _Atomic size_t used_bytes;

bool state_process(const struct entry *entry) {
    process_entry = *entry;
    if (process.ring_position) {
        // Each copy has the time of the start.
        process_entry.written = read_clock_pair(&process.clock);
        // A child has yet to state the facts that it has inherited.
        stated_generation = ring_generation(process.ring_position) - (used_bytes > 0);
    }
    return trace_file_append(&process_entry);
}

static void remember(const struct entry *entry) {
    size_t size_bytes = sizeof(struct fact);
    for (size_t i = 0; i < entry->text_count; i++)
        size_bytes += entry->texts[i].iov_len;
    size_bytes = (size_bytes + _Alignof(struct fact) - 1) & -_Alignof(struct fact);
    size_t start = atomic_fetch_add(&used_bytes, size_bytes);
    if (start + size_bytes + sizeof(struct fact) > sizeof facts)
        return;
    struct fact *fact = (struct fact *)(facts + start);
    fact->entry = *entry;
    char *text = fact->texts;
    for (size_t i = 0; i < entry->text_count; i++) {
        fact->entry.texts[i].iov_base = text;
        text = mempcpy(text, entry->texts[i].iov_base, entry->texts[i].iov_len);
    }
    fact->size_bytes = size_bytes;
}

void state_fact(const struct entry *entry) {
    restate_process();
    if (process.ring_position)
        remember(entry);
    trace_file_append(entry);
}

void forget_facts(void) {
    memset(facts, 0, used_bytes < sizeof facts ? used_bytes : sizeof facts);
    used_bytes = 0;
}

void state_notice(enum process_notice notice, uint64_t number) {
    state_fact(&(struct entry){ENTRY_NOTICE, ENTRY_NUMBERS(notice, number)});
}

static void announce_aside(void *notice) {
    state_notice(*(enum process_notice *)notice, 1);
}

void announce_slowly(_Atomic uint64_t *announced_in, enum process_notice notice) {
    if (atomic_exchange(announced_in, process.key) != process.key)
        run_aside(announce_aside, &notice);
}

void restate_process(void) {
    if (!process.ring_position)
        return;
    uint32_t generation = ring_generation(process.ring_position);
    if (atomic_exchange(&stated_generation, generation) == generation)
        return;
    trace_file_append(&process_entry);
    for (const struct fact *fact = (const struct fact *)facts; fact->size_bytes;
         fact = (const struct fact *)((const char *)fact + fact->size_bytes))
        trace_file_append(&fact->entry);
    if (pending_file_lacks_a_buffer())
        trace_file_notice(NOTICE_PRIVATE_BUFFER, 1);
}
