// Fetches files by build-id from the servers in DEBUGINFOD_URLS. The client library is loaded only
// when that is set, so the analyzer does not depend on it.
#ifndef ANALYZE_SYMBOLS_DEBUGINFOD_H
#define ANALYZE_SYMBOLS_DEBUGINFOD_H

#include "analyze/symbols/symbolizer.h"

enum served_file { SERVED_DEBUG_FILE, SERVED_BINARY, SERVED_KINDS };

// All zero is a client that has not been used.
struct debuginfod {
    char *problem; // the first reason why a file could not be had, other than that no server has it

    bool has_started; // the rest is private
    bool has_timed_out;
    struct debuginfod_library *library;
};

bool debuginfod_is_wanted(void);
// The path of the file in the library's cache, for the caller to check and free; or NULL.
char *debuginfod_fetch(struct debuginfod *server, const struct symbol_search *search,
                       const struct module_identity *module, enum served_file kind);
void debuginfod_release(struct debuginfod *server);

#endif
