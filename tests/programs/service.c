// service HOW PROGRAM [ARGUMENT]: closes its descriptors, becomes `nobody`, and starts the program.
#include "testing.h"

#include <grp.h>
#include <spawn.h>

enum { NOBODY = 65534, MAX_DESCRIPTOR = 1100 };

int main(int argc, char **argv) {
    CHECK(argc > 2);
    const char *how = argv[1];
    char **command = argv + 2;
    churn("before", 3, 10);
    for (int fd = 3; fd < MAX_DESCRIPTOR; fd++)
        close(fd);
    CHECK(setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
    churn("after", 4, 10);
    pid_t child = 0;
    if (strcmp(how, "spawn") == 0) {
        CHECK(posix_spawn(&child, command[0], NULL, NULL, command, environ) == 0);
    } else if (strcmp(how, "system") == 0) {
        char line[4096];
        snprintf(line, sizeof line, "%s %s", command[0], command[1]);
        return system(line) != 0;
    } else if (strcmp(how, "vfork") == 0) {
        if ((child = vfork()) == 0)
            _exit(execv(command[0], command));
    } else {
        if (strcmp(how, "cleared") == 0)
            unsetenv("LD_PRELOAD");
        return execv(command[0], command);
    }
    expect_success(child);
    return 0;
}
