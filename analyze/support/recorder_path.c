#include "analyze/support/recorder_path.h"

#include "analyze/support/memory.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/utsname.h>

static char *library_near_us(void) {
    struct utsname system;
    char *executable = realpath("/proc/self/exe", NULL);
    if (!executable || uname(&system) != 0) {
        free(executable);
        return NULL;
    }
    *strrchr(executable, '/') = '\0';
    char *multiarch = xasprintf("../lib/%s-linux-gnu", system.machine);
    const char *places[] = {".", "../lib", multiarch, "../lib64"};
    char *found = NULL;
    for (size_t i = 0; !found && i < COUNT_OF(places); i++) {
        char *path = xasprintf("%s/%s/" LIBRARY, executable, places[i]);
        found = realpath(path, NULL);
        free(path);
    }
    free(multiarch);
    free(executable);
    return found;
}

// Loading it is harmless: the recorder never traces spananalyze.
static char *library_on_loader_path(void) {
    void *handle = dlopen(LIBRARY, RTLD_LAZY | RTLD_LOCAL);
    struct link_map *loaded = NULL;
    return handle && dlinfo(handle, RTLD_DI_LINKMAP, &loaded) == 0 ? realpath(loaded->l_name, NULL)
                                                                   : NULL;
}

char *find_recorder(struct error *error) {
    char *path = library_near_us() ?: library_on_loader_path();
    if (!path)
        error_set(error, "cannot find " LIBRARY " beside spananalyze, in its ../lib or on the "
                         "loader's path; add its directory to LD_LIBRARY_PATH");
    return path;
}
