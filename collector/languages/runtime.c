#include "collector/languages/runtime.h"

#include "collector/file/restatement.h"

#include <string.h>

struct runtimes runtimes;

static _Atomic uint32_t announced;

void runtimes_forget_announcements(void) {
    announced = 0;
}

void runtimes_announce(uint32_t flags) {
    if (flags & ~atomic_fetch_or(&announced, flags))
        state_notice(NOTICE_RUNTIME, flags);
}

void runtimes_note_module(const struct link_map *module, const char *path) {
    const char *slash = strrchr(path, '/');
    if (slash && strcmp(slash, "/libjvm.so") == 0)
        runtimes.jvm = module;
}
