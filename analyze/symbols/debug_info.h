// Files, lines and inlined functions from one module's DWARF. Units are indexed by their own
// ranges, since clang writes no .debug_aranges; a unit's scopes are indexed when first needed.
#ifndef ANALYZE_SYMBOLS_DEBUG_INFO_H
#define ANALYZE_SYMBOLS_DEBUG_INFO_H

#include "analyze/support/string_table.h"
#include "analyze/symbols/file_search.h"

struct debug_info;

// Texts are ids in the string table, or NO_ID when unknown.
struct debug_frame {
    uint32_t name;
    uint32_t file;
    uint32_t line;
};

typedef ARRAY(struct debug_frame) debug_frames;

// NULL when the file has no DWARF. `strings` must outlive the result.
struct debug_info *debug_info_open(const struct elf_file *file, struct file_search *search,
                                   struct string_table *strings);
// `info` may be NULL.
void debug_info_close(struct debug_info *info);

// NULL, or one line about the first thing that has proved unreadable, and what is lost with it.
const char *debug_info_problem(const struct debug_info *info);

// Appends the address's frames, innermost first; none if no unit covers it. The outermost is named
// only on request, as the symbol table has usually named it already.
void debug_info_find(struct debug_info *info, uint64_t address, bool name_outermost,
                     debug_frames *frames);
// The file and line, and no name, of the variable that starts there. Nothing indexes variables by
// address, so units are read in turn until it is found.
struct debug_frame debug_info_find_variable(struct debug_info *info, uint64_t start);

#endif
