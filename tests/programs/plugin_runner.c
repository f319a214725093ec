// A C program that loads each plug-in that it is given, as an interpreter loads its extensions, and
// calls its `run`. DEEP=1 loads with RTLD_DEEPBIND, and CLOSE=1 unloads again.
#include "testing.h"

#include <dlfcn.h>

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        void *plugin = dlopen(argv[i], RTLD_LAZY | (getenv("DEEP") ? RTLD_DEEPBIND : 0));
        CHECK(plugin);
        ((void (*)(void))dlsym(plugin, "run"))();
        CHECK(!getenv("CLOSE") || dlclose(plugin) == 0);
    }
    return 0;
}
