// The signal by which a thread is sampled. It is the one with which glibc makes every thread change
// its user, and which glibc therefore keeps from the host: no sigset_t that it fills has it, no
// mask that it sets blocks it, and its sigaction refuses it. So the host keeps every signal that it
// can name. Makes system calls; takes no lock.
#ifndef COLLECTOR_CPU_SIGNAL_H
#define COLLECTOR_CPU_SIGNAL_H

#include "collector/system/compiler.h"
#include "scanner/facts.h"

#define SAMPLE_SIGNAL_BIT (UINT64_C(1) << (SAMPLE_SIGNAL - 1))

// Installs the handler. The one that it replaces still gets what no timer has sent. Returns 0 or an
// error.
long sample_signal_claim(void);
// glibc installs its own handler once, as the first thread is created. Quick after that.
void sample_signal_reclaim(void);
// The host's own rt_sigaction, for this signal: the default action would end the process.
long sample_signal_set_action(uintptr_t action, uintptr_t old_action);

// The host has an alternate stack with no room for a sample on top of one of its own signals. From
// now on, samples wait for the handlers that run on such stacks.
void sample_signal_avoid_handlers(void);
// The host has set this signal's action. Returns whether samples wait for such handlers.
bool sample_signal_note_action(int number);

#endif
