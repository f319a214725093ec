// Patching functions of a program that is loaded. The analyzer knows symbols and instructions, so
// the recorder runs it to get a plan:
//
//   spananalyze --patch-plan VERSION RECORDER PATTERNS DEBUG_DIRS PROGRAM [PATH BUILD_ID]...
//
// PROGRAM is "1" if the first module is the executable. The plan goes to standard output:
//
//   | header | patches, by module and address | reports | texts |
//
// Only the reports get into the trace, so the plan may change between releases.
#ifndef SPANTRACE_FORMAT_PATCHING_H
#define SPANTRACE_FORMAT_PATCHING_H

#include <stdint.h>

#define PLAN_OPTION "--patch-plan"

enum plan_argument {
    PLAN_VERSION = 2,
    PLAN_RECORDER,
    PLAN_PATTERNS,
    PLAN_DEBUG_DIRS,
    PLAN_HAS_PROGRAM,
    PLAN_ALLOCATOR, // the number of a library whose allocator is to be patched, or 0
    PLAN_MODULES
};

enum { PLAN_MAGIC = 0x4e414c50, PATTERN_SEPARATOR = ';' };

enum patch_role {
    ROLE_SPAN,
    // Functions that thunks and open spans would mislead, or be misled by.
    ROLE_READS_CALLER, // as dlopen does
    ROLE_LONG_JUMP,
    ROLE_CATCH,
    ROLE_LIBUNWIND_THROW,
    ROLE_BACKTRACE,
    // An allocator's.
    ROLE_ALLOCATE,
    ROLE_ALLOCATE_INTO, // as posix_memalign
    ROLE_COPY_TEXT,
    ROLE_REALLOCATE,
    ROLE_REALLOCATE_OR_KEEP, // after a null result the block is still there, whatever the size
    ROLE_REALLOCATE_OR_FREE,
    ROLE_RESIZE, // as xallocx
    ROLE_FREE,
    ROLE_ASK_SIZE,
    ROLE_SET_UP,  // what it maps is the allocator's
    ROLE_UNKNOWN, // it allocates or frees in a way that is not understood
};

// Arguments count from 1, and 0 is none.
struct patch_use {
    uint8_t role;
    uint8_t label_argument;
    uint8_t block_argument;
    uint8_t size_argument;
    uint8_t count_argument;
    uint8_t has_unwind_data;
};

enum { JUMP_BYTES = 5, MAX_REPLACED_BYTES = 20, MAX_MOVED_BYTES = 64, MAX_FIXUPS = 4 };

// The four bytes at `place` are to hold the distance from `next` to `target`.
struct patch_fixup {
    uint64_t target; // in the module's file
    uint8_t place;   // these two are offsets into the moved code
    uint8_t next;
};

struct planned_patch {
    uint64_t address; // in the module's file
    uint32_t module;  // its number among the arguments, from 0
    uint32_t name;    // an offset into the texts
    struct patch_use use;
    uint8_t replaced_bytes;
    uint8_t fixup_count;
    uint8_t replaced[MAX_REPLACED_BYTES];
    uint8_t moved[MAX_MOVED_BYTES]; // does what `replaced` did, and goes on in the function
    struct patch_fixup fixups[MAX_FIXUPS];
};

// The first field of an ENTRY_PATCHING. A count, a subject and a detail follow.
enum patch_report {
    REPORT_MATCHES = 1,   // so many functions match the pattern that is the subject
    REPORT_NEAR_NAME,     // the detail is `count` letters away from that pattern
    REPORT_REFUSED,       // the function is left alone; the detail is the reason
    REPORT_NOT_SEARCHED,  // nothing in the module is patched; the reason, and an errno or 0
    REPORT_CALLS_MISSED,  // some calls of the function are no spans; the reason
    REPORT_CUT_SHORT,     // a function returned whose span had been ended already
    REPORT_ALLOCATOR,     // why the allocator in the executable is not wholly seen
    REPORT_WRONG_PATTERN, // the detail says what is wrong
};

struct planned_report {
    uint32_t kind;
    uint32_t count;
    uint32_t subject; // offsets into the texts
    uint32_t detail;
};

struct plan_header {
    uint32_t magic;
    uint32_t patch_count;
    uint32_t report_count;
    uint32_t text_bytes;
    uint32_t allocator; // the name of one that is to be patched, as an offset; or 0
    uint32_t reserved;
};

#endif
