#include "analyze/support/scratch_file.h"

#include "analyze/support/memory.h"

#include <fcntl.h>
#include <unistd.h>

const char *scratch_folder(void) {
    return getenv("TMPDIR") ?: "/var/tmp";
}

int open_scratch_file(void) {
    char *path = xasprintf("%s/spantrace-XXXXXX", scratch_folder());
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    free(path);
    return fd;
}
