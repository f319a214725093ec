#include "preload/patching/backtrace.h"

#include "collector/state/process_state.h"
#include "collector/system/pages.h"

enum { OWN_FRAMES = 16 }; // those that lead here, and of a hook that a signal has interrupted

int backtrace_without_ours(const void *original, void **addresses, int capacity) {
    int (*walk)(void **, int) = original;
    if (capacity <= 0)
        return walk(addresses, capacity);
    size_t room = 3 * (size_t)capacity + OWN_FRAMES;
    room = room < INT32_MAX ? room : INT32_MAX;
    void **all = pages_map(room * sizeof *all);
    void **found = all ? all : addresses;
    int count = walk(found, all ? (int)room : capacity);
    int kept = 0;
    for (int i = 0; i < count && kept < capacity; i++)
        if (!range_holds(&process.own_code, (uintptr_t)found[i]))
            addresses[kept++] = found[i];
    pages_unmap(all, room * sizeof *all);
    return kept;
}
