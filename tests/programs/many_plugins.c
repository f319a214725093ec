// many_plugins HOW FILE...: loads each file and calls its plugin_work once. HOW is "file", or the
// directory of descriptors, such as /proc/self/fd, through which a copy in a memfd is loaded.
#include "testing.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

static int copy_to_memfd(const char *path) {
    int original = open(path, O_RDONLY);
    int copy = memfd_create("plugin", 0);
    CHECK(original >= 0 && copy >= 0 && sendfile(copy, original, NULL, INT_MAX) > 0);
    CHECK(dup2(copy, original) == original && close(copy) == 0);
    return original;
}

int main(int argc, char **argv) {
    for (int i = 2; i < argc; i++) {
        char path[PATH_MAX];
        if (strcmp(argv[1], "file") == 0)
            snprintf(path, sizeof path, "%s", argv[i]);
        else
            snprintf(path, sizeof path, "%s/%d", argv[1], copy_to_memfd(argv[i]));
        void *plugin = dlopen(path, RTLD_NOW);
        CHECK(plugin);
        ((void *(*)(void))dlsym(plugin, "plugin_work"))();
    }
}
