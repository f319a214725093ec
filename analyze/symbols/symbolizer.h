// Turns an address in a module into functions or a variable, files and lines. Answers come from a
// packed trace, or from the module's file and its debug files. Only DEBUGINFOD_URLS makes it use
// the network.
//
// Work is lazy and cached. Everything returned lives as long as the symbolizer, and is interned:
// equal texts are equal pointers, and so are functions of equal name. Texts may hold any byte but
// NUL, so escape them when printing. One thread at a time.
#ifndef ANALYZE_SYMBOLS_SYMBOLIZER_H
#define ANALYZE_SYMBOLS_SYMBOLIZER_H

#include "analyze/read/code_names.h"
#include "analyze/support/error.h"

#include <stddef.h>
#include <stdint.h>

struct symbolizer;

// Where to look besides the recorded paths and /usr/lib/debug. The texts are borrowed.
struct symbol_search {
    const char *sysroot;           // --sysroot: the traced machine's root, or NULL
    const char *const *debug_dirs; // each --debug-dir
    size_t debug_dir_count;
    void (*on_download)(uint64_t done_bytes, uint64_t total_bytes); // may be NULL
};

// A module as the recorder saw it.
struct module_identity {
    const char *path;
    const uint8_t *build_id;
    size_t build_id_bytes;
    uint64_t file_bytes; // these two identify a file that has no build-id
    uint64_t file_mtime_ns;
};

// The module of code that is outside every module, such as a JIT's.
enum { OUTSIDE_MODULES = 0 };

struct function {
    uint32_t id;            // counted from 0, in order of first use
    const char *name;       // "std::vector<int>::push_back(int const&)", or "libz.so.1+0x4c10"
    const char *short_name; // "std::vector::push_back"
    bool is_named;          // false when the name is only a module and an offset
};

struct source_frame {
    const struct function *function;
    const char *file; // NULL when unknown
    uint32_t line;    // 0 when unknown
    bool is_inlined;  // into the next frame; true of all but the last
};

// What one address stands for: at least one frame, innermost first.
struct source_frames {
    const struct source_frame *items;
    size_t count;
};

// Added to the value of a TLS symbol, it gives thread-local variables addresses of their own.
#define THREAD_LOCAL_BASE (UINT64_C(1) << 63)

struct variable {
    const char *name; // NULL if no symbol holds the address; then the rest is zero
    uint64_t start;
    uint64_t size_bytes;
};

struct declaration {
    const char *file; // NULL when unknown
    uint32_t line;
};

// `search` may be NULL.
struct symbolizer *symbolizer_create(const struct symbol_search *search);
void symbolizer_destroy(struct symbolizer *symbolizer);

// The module's number, from 1; the same identity gets the same number. Copies it, opens nothing.
uint32_t symbolizer_add_module(struct symbolizer *symbolizer, const struct module_identity *module);
// Takes the decompressed frame of an ENTRY_SYMBOLS, before any question about its module is asked.
// The module's files are then never opened. On failure nothing was taken.
bool symbolizer_add_packed(struct symbolizer *symbolizer, const void *plain, size_t plain_bytes,
                           struct error *error);
// The same for an ENTRY_VARIABLES.
bool symbolizer_add_packed_variables(struct symbolizer *symbolizer, const void *plain,
                                     size_t plain_bytes, struct error *error);

// Names an address of OUTSIDE_MODULES, before any question about it is asked. Each address is a
// function of its own: many files have a "<module>" or an "(anonymous)".
void symbolizer_add_generated(struct symbolizer *symbolizer, uint64_t address,
                              const struct code_name *name);

// NULL, or one line that names the module and says that it is missing or has changed. Reads only
// ELF headers, so it is cheap to ask of every module before printing anything.
const char *symbolizer_module_warning(struct symbolizer *symbolizer, uint32_t module);

// Debug information is read late, and so is found late to be unreadable. Each module then gets one
// note, a line that says what is missing and why. The listener hears each note as it is made.
typedef void note_listener(void *context, const char *note);
void symbolizer_listen(struct symbolizer *symbolizer, note_listener *listener, void *context);
// The notes so far, from 0; NULL after the last.
const char *symbolizer_note(const struct symbolizer *symbolizer, size_t index);

// The function whose machine code holds the address: that of the last of symbolizer_frames().
// Cheap, as it reads symbol tables and no debug information.
const struct function *symbolizer_function(struct symbolizer *symbolizer, uint32_t module,
                                           uint64_t address);
// A function that stands for something else, as "[GLib slices]" does.
const struct function *symbolizer_function_named(struct symbolizer *symbolizer, const char *name);
// The module of a function that has no name. NULL if it has one or is outside every module, or if
// symbolizer_module_warning() has the reason.
const struct module_identity *symbolizer_stripped_module(struct symbolizer *symbolizer,
                                                         const struct function *function);
// With files, lines and inlined functions. The first call for a module reads its debug information.
struct source_frames symbolizer_frames(struct symbolizer *symbolizer, uint32_t module,
                                       uint64_t address);

// The global or thread-local variable that holds the address. It reads only symbol tables.
struct variable symbolizer_variable(struct symbolizer *symbolizer, uint32_t module,
                                    uint64_t address);
// Where the variable with this `start` is defined. It may read all of the debug information.
struct declaration symbolizer_declaration(struct symbolizer *symbolizer, uint32_t module,
                                          uint64_t start);

#endif
