// The definitions that the program would reach without us. They are looked up in the modules that
// were loaded with the program, in the loader's order and with its rules for versions. Unlike dlsym
// this neither allocates nor locks, so any hook may do it at any time.
#ifndef PRELOAD_LINKING_NEXT_H
#define PRELOAD_LINKING_NEXT_H

#include "preload/linking/dynamic_table.h"

#define EXPORT __attribute__((visibility("default")))

// The first definition after ours, or NULL. `version` is as for dynamic_find.
void *next_symbol(const char *name, const char *version);
// The first definition of all, as the program's calls find it.
void *first_symbol(const char *name);
void *libc_symbol(const char *name);
bool is_in_libc(const void *function);
// Whether the program's calls of this function reach our hook.
bool hook_is_in_effect(const char *name);
// Whether the executable imports it.
bool program_calls(const char *name);

const struct link_map *own_module(void);
// By `attach`. Then no call reaches a hook unless it is redirected.
bool is_loaded_late(void);
// Modules after this one in the loader's list came by dlopen, and may go again.
const struct link_map *last_startup_module(void);
bool is_startup_module(const struct link_map *module);

// Each use of NEXT has one of these, and the linker gathers them.
struct next_function {
    _Atomic(void *) address;
    const char *name;
    const char *version;
};

// Looks all of them up now, since the host may later unmap a library's tables.
void next_find_all(void);
void *next_find(struct next_function *function);

#define NEXT_OF_VERSION(name, version)                                                             \
    __extension__({                                                                                \
        __attribute__((section("next_functions"),                                                  \
                       aligned(8))) static struct next_function next_ = {NULL, #name, version};    \
        void *known_ = atomic_load_explicit(&next_.address, memory_order_relaxed);                 \
        (__typeof__(name) *)(likely(known_) ? known_ : next_find(&next_));                         \
    })
// NEXT(close)(fd). Never NULL: a hook is withdrawn unless there is a next definition.
#define NEXT(name) NEXT_OF_VERSION(name, NULL)

// Where glibc keeps an old version of a function that behaves differently, each version gets a hook
// of its own. `at` is "@@" for the default version, and "@" for another.
#define EXPORT_VERSION(hook, name, at, version)                                                    \
    EXPORT __typeof__(name)(hook);                                                                 \
    __asm__(".symver " #hook ", " #name at version)

#ifdef __x86_64__
#define FIRST_GLIBC_VERSION "GLIBC_2.2.5"
#else
#define FIRST_GLIBC_VERSION "GLIBC_2.17"
#endif

#endif
