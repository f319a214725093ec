// With -DLIBRARY, another preloaded library that says which of its functions is called. Without, a
// program that calls each of them once.
#include "testing.h"

#include <sys/mman.h>

#ifdef LIBRARY
#include <sys/syscall.h>

#define REACHED()                                                                                  \
    CHECK(write(STDOUT_FILENO, __func__, strlen(__func__)) > 0 && write(STDOUT_FILENO, " ", 1) > 0)

void *__libc_realloc(void *block, size_t size);

void *realloc(void *block, size_t size) {
    REACHED();
    return __libc_realloc(block, size);
}

void *reallocarray(void *block, size_t count, size_t size) {
    REACHED();
    return __libc_realloc(block, count * size);
}

void *mmap64(void *hint, size_t size, int protection, int flags, int fd, off64_t offset) {
    REACHED();
    return (void *)syscall(SYS_mmap, hint, size, protection, flags, fd, offset);
}

pid_t waitpid(pid_t pid, int *status, int options) {
    REACHED();
    return (pid_t)syscall(SYS_wait4, pid, status, options, NULL);
}

int execl(const char *path, const char *first, ...) {
    REACHED();
    return path == first;
}

void _Exit(int status) {
    REACHED();
    _exit(status);
}
#else
int main(void) {
    spantrace_begin("work");
    free(reallocarray(realloc(keep(NULL), 10), 2, 10));
    spantrace_end();
    keep(mmap64(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    waitpid(-1, NULL, 0);
    execl("/bin/false", "false", NULL);
    _Exit(0);
}
#endif
