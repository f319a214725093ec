// A ring drops its oldest entries, so a process writes what describes it once in each generation
// in which it writes anything. Makes system calls; takes no lock. Call it aside.
#ifndef COLLECTOR_FILE_RESTATEMENT_H
#define COLLECTOR_FILE_RESTATEMENT_H

#include "collector/file/trace_file.h"
#include "collector/state/process_state.h"

// Appends the ENTRY_PROCESS. Its texts must last.
bool state_process(const struct entry *entry);
// Appends an entry that stays true for the process and its forks. It has no zstd frame.
void state_fact(const struct entry *entry);
void state_notice(enum process_notice notice, uint64_t number);

void announce_slowly(_Atomic uint64_t *announced_in, enum process_notice notice);

// `announced_in` keeps the key of the process that has written the notice.
ALWAYS_INLINE void announce_once(_Atomic uint64_t *announced_in, enum process_notice notice) {
    if (unlikely(*announced_in != process.key))
        announce_slowly(announced_in, notice);
}

// Before another recording of the process.
void forget_facts(void);

// If that is due.
void restate_process(void);

#endif
