// What a hook asks first, since a process may be waiting for `attach`. preload/attachment.c does
// the work.
#ifndef PRELOAD_LINKING_DORMANCY_H
#define PRELOAD_LINKING_DORMANCY_H

#include "collector/state/process_state.h"

// Does what `attach` has asked for. True if the process is dormant even so. A scan is made only
// where no block is on its way out.
bool attachment_answer(bool may_scan);

// True if the hook is only to make the real call.
ALWAYS_INLINE bool is_dormant(void) {
    enum hook_mode mode = hook_mode();
    return unlikely(mode != HOOKS_RECORD) && mode != HOOKS_SAMPLE &&
           (mode == HOOKS_DORMANT || attachment_answer(false));
}

// Around unloading a module, or patching a new one. Neither may meet the start or the end of an
// attachment, which patch all modules.
void attachment_begin_module_change(void);
void attachment_end_module_change(void);

#endif
