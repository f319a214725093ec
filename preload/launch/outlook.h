// Looks at a program that is about to be started, to tell whether it will be traced, and if not,
// why. Makes system calls; takes no lock and does not allocate. Call it aside.
#ifndef PRELOAD_LAUNCH_OUTLOOK_H
#define PRELOAD_LAUNCH_OUTLOOK_H

#include "collector/format/container.h"
#include "collector/system/compiler.h"

// As the host has given it, so any pointer may be bad.
struct launched_program {
    int directory; // as for execveat; with an empty path, the program itself
    const char *path;
    bool is_searched; // along PATH
    char *const *variables;
};

enum exec_obstacle launch_obstacle(const struct launched_program *program);

#endif
