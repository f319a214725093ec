// Calls both versions of the functions whose old one behaves differently.
#include "testing.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>

__typeof__(realpath) old_realpath;
__typeof__(posix_spawn) old_posix_spawn;
__asm__(".symver old_realpath, realpath@GLIBC_2.2.5");
__asm__(".symver old_posix_spawn, posix_spawn@GLIBC_2.2.5");

int main(void) {
    char *path = realpath("/usr/..", NULL);
    CHECK(path && strcmp(path, "/") == 0);
    CHECK(!old_realpath("/", NULL) && errno == EINVAL);

    // Only the old one hands a script without #! to the shell.
    int script = open("script", O_WRONLY | O_CREAT, 0700);
    CHECK(write(script, "exit 0\n", 7) == 7 && close(script) == 0);
    char *const arguments[] = {"./script", NULL};
    pid_t child = 0;
    CHECK(posix_spawn(&child, "./script", NULL, NULL, arguments, environ) == ENOEXEC);
    CHECK(old_posix_spawn(&child, "./script", NULL, NULL, arguments, environ) == 0);
    expect_success(child);
    return 0;
}
