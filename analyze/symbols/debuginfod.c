#include "analyze/symbols/debuginfod.h"

#include "analyze/support/memory.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#define LIBRARY "libdebuginfod.so.1"

// As in <elfutils/debuginfod.h>.
struct debuginfod_client;
typedef int progress_function(struct debuginfod_client *, long done, long total);

struct debuginfod_library {
    struct debuginfod_client *(*begin)(void);
    void (*end)(struct debuginfod_client *);
    int (*find[SERVED_KINDS])(struct debuginfod_client *, const unsigned char *build_id,
                              int build_id_bytes, char **path);
    void (*set_progressfn)(struct debuginfod_client *, progress_function *);
    struct debuginfod_client *client;
};

// For the callback, which gets no context of ours.
static _Thread_local const struct symbol_search *current_search;

bool debuginfod_is_wanted(void) {
    const char *urls = getenv("DEBUGINFOD_URLS");
    return urls && urls[strspn(urls, " ")];
}

static int report_progress(struct debuginfod_client *client, long done, long total) {
    (void)client;
    if (current_search->on_download && done >= 0 && done <= total && total > 0)
        current_search->on_download((uint64_t)done, (uint64_t)total);
    return 0;
}

// It is never unloaded: curl and the TLS libraries leave handlers behind.
static bool load(struct debuginfod_library *library) {
    void *handle = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    return handle && (library->begin = dlsym(handle, "debuginfod_begin")) &&
           (library->end = dlsym(handle, "debuginfod_end")) &&
           (library->find[SERVED_DEBUG_FILE] = dlsym(handle, "debuginfod_find_debuginfo")) &&
           (library->find[SERVED_BINARY] = dlsym(handle, "debuginfod_find_executable")) &&
           (library->set_progressfn = dlsym(handle, "debuginfod_set_progressfn"));
}

static void start(struct debuginfod *server) {
    struct debuginfod_library library = {0};
    if (!load(&library)) {
        server->problem = xasprintf("DEBUGINFOD_URLS is set, but its client cannot be loaded (%s); "
                                    "install libdebuginfod1 or elfutils-debuginfod-client",
                                    dlerror());
    } else if (!(library.client = library.begin())) {
        server->problem = xstrdup("DEBUGINFOD_URLS is set, but its client did not start");
    } else {
        // With DEBUGINFOD_PROGRESS, the library shows its own.
        if (!getenv("DEBUGINFOD_PROGRESS"))
            library.set_progressfn(library.client, report_progress);
        server->library = memcpy(xcalloc(1, sizeof library), &library, sizeof library);
    }
}

char *debuginfod_fetch(struct debuginfod *server, const struct symbol_search *search,
                       const struct module_identity *module, enum served_file kind) {
    if (!module->build_id_bytes || !debuginfod_is_wanted())
        return NULL;
    if (!server->has_started)
        start(server);
    server->has_started = true;
    if (!server->library || server->has_timed_out)
        return NULL;
    char *path = NULL;
    current_search = search;
    int result = server->library->find[kind](server->library->client, module->build_id,
                                             (int)module->build_id_bytes, &path);
    if (result >= 0) {
        close(result);
        return path;
    }
    // Each further module would wait as long again.
    server->has_timed_out = result == -ETIME || result == -ETIMEDOUT;
    if (result != -ENOENT && !server->problem)
        server->problem = xasprintf("the servers in DEBUGINFOD_URLS could not be asked (%s), so "
                                    "names and lines may be missing",
                                    strerror(server->has_timed_out ? ETIMEDOUT : -result));
    return NULL;
}

void debuginfod_release(struct debuginfod *server) {
    if (server->library)
        server->library->end(server->library->client);
    free(server->library);
    free(server->problem);
}
