// attach's side of the talk that collector/format/attaching.h describes.
#ifndef ANALYZE_COMMANDS_ATTACH_ANSWERS_H
#define ANALYZE_COMMANDS_ATTACH_ANSWERS_H

#include "analyze/commands/attach/output.h"
#include "analyze/commands/attach/target.h"

struct answerer {
    int socket;
    struct invitation invitation;
    const struct output *output;
    const char *library;
    bool has_rights_from_exec; // the process that was named; its children may have them too
    // A process's word on its start. It is 0 until one comes, and `cause` is empty if all is well.
    uint32_t told_by;
    struct error cause;
};

// Listens where that process can reach it.
bool answerer_open(struct answerer *answerer, uint32_t pid, struct error *error);
// Answers the next question. False if none comes in that time, or a signal does.
bool answer_next(struct answerer *answerer, int timeout_ms);

#endif
