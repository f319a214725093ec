// Which language runtimes are in the process. Takes no lock, and does not allocate.
#ifndef COLLECTOR_LANGUAGES_RUNTIME_H
#define COLLECTOR_LANGUAGES_RUNTIME_H

#include "collector/format/languages.h"
#include "collector/system/compiler.h"

#include <link.h>

struct runtimes {
    uint32_t flags;               // enum runtime_flag, as far as it is known at the start
    struct address_range v8_code; // the module
    _Atomic(const struct link_map *) jvm;
    // NULL if the module does not export it.
    const void *(*find_symbol)(const struct link_map *module, const char *name);
    _Atomic bool has_generated_code; // a stack had some, or may have
};

extern HIDDEN struct runtimes runtimes;

// Tells the trace about the flags that it does not have yet. Call it aside.
void runtimes_announce(uint32_t flags);
void runtimes_forget_announcements(void);
// For each module that a stack passes through.
void runtimes_note_module(const struct link_map *module, const char *path);

#endif
