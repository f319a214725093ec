#include "preload/launch/inheritance.h"

#include "collector/state/process_state.h"
#include "collector/system/host_memory.h"
#include "collector/system/kernel.h"
#include "collector/system/pages.h"
#include "collector/system/text.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#define PRELOAD "LD_PRELOAD="

enum { MAX_ADDED = 32, MAX_VARIABLE_BYTES = 128 << 10 };

static char **_Atomic added;

void inheritance_set(char **assignments) {
    added = assignments;
}

static const char *value_in(char *const *list, const char *name) {
    size_t length = strcspn(name, "=") + 1;
    while (list && *list && strncmp(*list, name, length) != 0)
        list++;
    return list && *list ? *list + length : NULL;
}

size_t inheritance_bytes(char *const *variables) {
    const char *library = process.recording ? value_in(added, PRELOAD) : NULL;
    // The loader would complain on the program's standard error.
    if (!library || KERNEL(faccessat, AT_FDCWD, library, R_OK) != 0)
        return 0;
    struct checked_pages list = {0}, texts = {0};
    size_t count = 0;
    for (; variables && host_is_readable(&list, &variables[count], sizeof *variables) &&
           variables[count];
         count++)
        if (host_text_length(&texts, variables[count], MAX_VARIABLE_BYTES) < 0)
            return 0; // the call will fail
    if (variables && !host_is_readable(&list, &variables[count], sizeof *variables))
        return 0;
    const char *others = value_in(variables, PRELOAD);
    return (count + MAX_ADDED + 1) * sizeof *variables + sizeof PRELOAD + strlen(library) + 1 +
           (others ? strlen(others) : 0);
}

// Two copies of the recorder would each see every call.
static void join_preloads(struct text *joined, const char *library, const char *others) {
    text_add(joined, PRELOAD);
    if (!others || !strstr(others, "libspantrace")) {
        text_add(joined, library);
        text_add(joined, others ? ":" : "");
    }
    text_add(joined, others ? others : "");
}

char **inheritance_add(char *const *variables, void *room, size_t room_bytes) {
    char **assignments = added, **list = room;
    const char *library = value_in(assignments, PRELOAD), *others = value_in(variables, PRELOAD);
    size_t text_bytes =
        library ? sizeof PRELOAD + strlen(library) + 1 + (others ? strlen(others) : 0) : SIZE_MAX;
    if (text_bytes > room_bytes - (MAX_ADDED + 1) * sizeof *list)
        return (char **)variables; // the attachment has changed meanwhile
    size_t count = 0, capacity = (room_bytes - text_bytes) / sizeof *list - 1;
    struct text preload = text_in((char *)room + room_bytes - text_bytes, text_bytes);
    join_preloads(&preload, library, others);
    for (char *const *own = variables; own && *own && count < capacity; own++)
        if (!value_in(assignments, *own))
            list[count++] = *own;
    for (char **ours = assignments; *ours && count < capacity; ours++)
        if (value_in(assignments, *ours)[0])
            list[count++] = strncmp(*ours, PRELOAD, strlen(PRELOAD)) ? *ours : preload.bytes;
    list[count] = NULL;
    return list;
}

static struct {
    _Atomic int calls;
    char **own, **ours;
    struct growing_pages room; // never unmapped, since another thread may be in getenv
} shell;

void inheritance_begin_shell(void) {
    size_t size_bytes = shell.calls++ ? 0 : inheritance_bytes(environ);
    if (size_bytes && !shell.room.start)
        pages_reserve(&shell.room, 2 * size_bytes + MAX_VARIABLE_BYTES);
    if (!size_bytes || !shell.room.start || size_bytes > shell.room.size_bytes)
        return;
    shell.own = environ;
    environ = shell.ours = inheritance_add(environ, shell.room.start, size_bytes);
}

void inheritance_end_shell(void) {
    if (--shell.calls == 0 && shell.ours && environ == shell.ours)
        environ = shell.own;
}
