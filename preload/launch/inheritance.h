// An attached process has none of our variables, so each program that it starts is given them on
// the way. The process's own environment stays as it is. Does not allocate or lock.
#ifndef PRELOAD_LAUNCH_INHERITANCE_H
#define PRELOAD_LAUNCH_INHERITANCE_H

#include "collector/system/compiler.h"

#include <alloca.h>

// `assignments` ends with NULL, and must last. NULL for none, as when the attachment has ended.
void inheritance_set(char **assignments);

// 0 if the variables are to be passed on as they are.
size_t inheritance_bytes(char *const *variables);
char **inheritance_add(char *const *variables, void *room, size_t room_bytes);
// Good until the calling function returns, as the child of a vfork has no memory of its own.
#define WITH_INHERITANCE(variables)                                                                \
    __extension__({                                                                                \
        size_t bytes_ = inheritance_bytes(variables);                                              \
        bytes_ ? inheritance_add(variables, alloca(bytes_), bytes_) : (char **)(variables);        \
    })

// Around system and popen, which read `environ` themselves.
void inheritance_begin_shell(void);
void inheritance_end_shell(void);

#endif
