// How `spananalyze attach` and the recorder talk. Both are of one release; nothing here gets into
// a trace.
//
// A process is *invited*: through its control page if it is dormant, or else by a call that attach
// makes one of its threads run. From then on the process asks, on a connection for each question,
// and attach answers. So if attach dies, the process finds the socket gone, and tidies up itself.
#ifndef SPANTRACE_FORMAT_ATTACHING_H
#define SPANTRACE_FORMAT_ATTACHING_H

#include "collector/format/patching.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

// The name of a dormant process's memfd, which /proc shows only to its user and to root.
#define CONTROL_FILE_NAME "spantrace-control"
// A library that is loaded by a path with this start waits for an invitation.
#define LATE_PATH_PREFIX "/./"
#define ATTACH_ENTRY "spantrace_attach"

enum { ATTACH_VERSION = 1, SOCKET_NAME_BYTES = 32, MAX_PASSED_FILES = 2 };
// While it lives, attach holds a write lock on this byte of the pending file.
enum { ATTACH_LOCK_OFFSET = 1 };

// Anyone can see the name of an abstract socket, and take it when attach has gone. So each side
// starts its messages with a secret.
struct invitation {
    uint64_t process_secret;
    uint64_t attach_secret;
    char socket_name[SOCKET_NAME_BYTES];
};

enum hook_mode {
    HOOKS_RECORD,
    HOOKS_DORMANT,
    HOOKS_INVITED,       // attach sets this one and the next
    HOOKS_ASKED_TO_SCAN, // where it cannot use ptrace
    HOOKS_ANSWERING,
    HOOKS_SAMPLE,
};

static inline bool is_recording_mode(enum hook_mode mode) {
    return mode == HOOKS_RECORD || mode == HOOKS_SAMPLE;
}

struct control_page {
    uint32_t mode; // enum hook_mode
    uint32_t version;
    struct invitation invitation;
};

// The payload of the question, and that of its answer.
enum question {
    ASK_LIBRARY = 1, // none; none, with the library's descriptor. dlerror's text may follow.
    ASK_FILES,       // none; the trace's path and then variables, with the two files' descriptors
    ASK_PLAN,        // the planner's arguments from PLAN_HAS_PROGRAM on; a plan
    ASK_WRITES,      // each a struct code_write, to be made while no thread runs; why not, or none
    TELL_START,      // why recording has not started, or none; none
};

// Its payload follows. Each text in that ends with NUL.
struct message {
    uint64_t secret;
    uint32_t question;
    uint32_t payload_bytes;
};

struct code_write {
    uint64_t address;
    uint8_t bytes[JUMP_BYTES];
};

union passed_files {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(MAX_PASSED_FILES * sizeof(int))];
};

// Returns its length.
static inline socklen_t invitation_address(const struct invitation *invitation,
                                           struct sockaddr_un *address) {
    *address = (struct sockaddr_un){AF_UNIX, ""};
    memcpy(address->sun_path + 1, invitation->socket_name, SOCKET_NAME_BYTES);
    return offsetof(struct sockaddr_un, sun_path) + 1 + SOCKET_NAME_BYTES;
}

#endif
