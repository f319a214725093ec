// Puts a question to the `attach` that has invited this process. Makes system calls; takes no lock
// and does not allocate. Call it aside.
#ifndef PRELOAD_ATTACHING_QUESTIONS_H
#define PRELOAD_ATTACHING_QUESTIONS_H

#include "collector/format/attaching.h"
#include "collector/system/descriptor.h"

#include <sys/uio.h>

struct answer {
    char *payload; // with a NUL after it; NULL if there was no answer
    size_t payload_bytes;
    struct descriptor_use files[MAX_PASSED_FILES]; // for the caller to close
};

// Returns the one that was in force.
struct invitation questions_swap_invitation(struct invitation invitation);
bool has_been_invited(void);

struct answer ask_attach(enum question question, struct iovec payload);
void answer_release(struct answer *answer);

#endif
