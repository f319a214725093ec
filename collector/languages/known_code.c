#include "collector/languages/known_code.h"

#include "collector/state/process_state.h"
#include "collector/system/pages.h"

// Addresses of one granule share a hash, so that a range can be searched for.
enum { SLOT_BITS = 17, SLOT_COUNT = 1 << SLOT_BITS, GRANULE_BYTES = 256, MAX_PROBES = 512 };
enum { RING_COUNT = 1024, ADDRESS_BITS = 48 };

#define IS_REPLACED (UINT64_C(1) << 63)

struct table {
    _Atomic uintptr_t slots[SLOT_COUNT];
    _Atomic uint64_t ring[RING_COUNT]; // an address, and above it the low bits of its number
};

static _Atomic(struct table *) known;
static _Atomic uint64_t replaced_count;

static struct table *find_or_make_table(void) {
    struct table *table = known;
    struct table *fresh = table ? NULL : pages_map(sizeof *fresh);
    if (fresh && atomic_compare_exchange_strong(&known, &table, fresh))
        return fresh;
    pages_unmap(fresh, sizeof *fresh);
    return table;
}

static uint32_t slot_index(uintptr_t address, uint32_t probe) {
    return (hash_to_bits(address / GRANULE_BYTES, SLOT_BITS) + probe) % SLOT_COUNT;
}

// Numbers that are not in the ring make every thread forget all of its frames.
static void start_over(struct table *table) {
    for (size_t i = 0; i < SLOT_COUNT; i++)
        atomic_store_explicit(&table->slots[i], 0, memory_order_relaxed);
    replaced_count += RING_COUNT + 1;
    gate_announce_change();
}

void known_code_add(uintptr_t address) {
    struct table *table = address >> ADDRESS_BITS ? NULL : find_or_make_table();
    if (!table)
        return;
    for (uint32_t probe = 0; probe < MAX_PROBES; probe++) {
        _Atomic uintptr_t *slot = &table->slots[slot_index(address, probe)];
        uintptr_t held = 0;
        if (atomic_compare_exchange_strong(slot, &held, address) ||
            (held & ~IS_REPLACED) == address) {
            *slot = address;
            return;
        }
    }
    start_over(table);
}

static void replace_slot(struct table *table, uint32_t index, uintptr_t address) {
    if (!atomic_compare_exchange_strong(&table->slots[index], &address, address | IS_REPLACED))
        return;
    uint64_t number = replaced_count++;
    table->ring[number % RING_COUNT] = number << ADDRESS_BITS | address;
    gate_announce_change();
}

void known_code_replace(struct address_range range) {
    struct table *table = known;
    if (!table || range.start >> ADDRESS_BITS)
        return;
    for (uintptr_t at = range.start & -GRANULE_BYTES; at < range.start + range.size;
         at += GRANULE_BYTES) {
        uintptr_t address = 1;
        for (uint32_t probe = 0; address && probe < MAX_PROBES; probe++) {
            address = table->slots[slot_index(at, probe)];
            if (address && range_holds(&range, address))
                replace_slot(table, slot_index(at, probe), address);
        }
    }
}

uint64_t known_code_replaced_count(void) {
    return replaced_count;
}

uintptr_t known_code_replaced(uint64_t number) {
    if (replaced_count - number > RING_COUNT)
        return 0;
    uint64_t address = known->ring[number % RING_COUNT] ^ number << ADDRESS_BITS;
    return address >> ADDRESS_BITS ? 0 : address;
}
