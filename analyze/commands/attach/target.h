// A running process as /proc shows it, and the reasons for which it cannot be attached to.
#ifndef ANALYZE_COMMANDS_ATTACH_TARGET_H
#define ANALYZE_COMMANDS_ATTACH_TARGET_H

#include "analyze/support/error.h"
#include "analyze/support/memory.h"
#include "collector/format/attaching.h"
#include "scanner/scanner.h"

// What /proc adds to the path of a file that is gone.
#define DELETED " (deleted)"

struct mapping {
    uint64_t start, end, offset;
    bool is_code;
    char *path; // may be empty
};

typedef ARRAY(struct mapping) mapping_list;
typedef ARRAY(uint32_t) pid_list;

// Empty if they cannot be read.
mapping_list read_mappings(uint32_t pid);
void release_mappings(mapping_list *mappings);
// Or NULL.
const struct mapping *mapping_at(const mapping_list *mappings, uint64_t address);
// Where we can open the file that the process has mapped under this path, even in a container or
// after an upgrade has replaced it. The caller frees it.
char *reachable_path(uint32_t pid, const mapping_list *mappings, const char *path);

// A number of its status file, such as "TracerPid"; 0 if it has none.
uint64_t status_number(uint32_t pid, const char *name, int base);

struct rights {
    uint32_t user;     // the effective one; UINT32_MAX if the process is gone
    bool is_from_exec; // its program is setuid, or has capabilities
};

struct rights read_rights(uint32_t pid);
bool is_alive(uint32_t pid);
// `name` is "root", or a namespace such as "ns/net".
bool shares_with_us(uint32_t pid, const char *name);
// Parents first, and without ourselves.
pid_list list_descendants(uint32_t pid);

// NULL unless the process was preloaded with SPANTRACE_START=off.
struct control_page *map_control_page(uint32_t pid);

// False if its seccomp filter might kill it for a call of the recorder's.
bool check_seccomp(uint32_t pid, struct error *error);
// As hold_threads, with the cause and the remedy in words.
bool hold_target(uint32_t pid, thread_visitor *visit, void *context, struct error *error);
// For a ptrace, or a look into its memory, that failed with this errno. Returns false.
bool explain_refusal(uint32_t pid, int cause, struct error *error);

#endif
