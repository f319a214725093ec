// loader_host SCENARIO PLUGIN...: allocations in and around the dynamic loader.
#include "testing.h"

#include <dlfcn.h>
#include <link.h>

typedef void *allocate_function(size_t);
static char **plugins;

static void *load(const char *path, int flags) {
    void *library = dlopen(path, RTLD_NOW | flags);
    CHECK(library);
    return library;
}

static void *allocate_in(void *library, size_t size) {
    return keep(((allocate_function *)dlsym(library, "plugin_allocate"))(size));
}

static void *first_allocations(void *unused) {
    churn("other", 10, 40);
    return unused;
}

// The loader's lock is held until a new thread has allocated, from code that it has never seen.
static int wait_for_a_thread(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)module, (void)size;
    churn("callback", 10, 30);
    join_thread(start_thread(first_allocations, unused));
    return 1;
}

static void inside_callback(void) {
    dl_iterate_phdr(wait_for_a_thread, NULL);
}

static void *steady_allocations(void *unused) {
    churn("other", 200000, 40);
    return unused;
}

static void during_dlopen(void) {
    pthread_t thread = start_thread(steady_allocations, NULL);
    for (int i = 0; i < 200; i++)
        CHECK(dlclose(load(plugins[0], 0)) == 0);
    join_thread(thread);
}

static void *use_every_plugin(void *libraries) {
    for (void **library = libraries; *library; library++)
        allocate_in(*library, 1001);
    return NULL;
}

static void thread_local_data(void) {
    static void *libraries[64];
    for (int i = 0; plugins[i]; i++) {
        libraries[i] = load(plugins[i], 0);
        allocate_in(libraries[i], 1001);
    }
    join_thread(start_thread(use_every_plugin, libraries));
}

static void bare_name(void) {
    allocate_in(load(plugins[0], 0), 1001);
}

static void deep_binding(void) {
    void *library = load(plugins[0], RTLD_DEEPBIND);
    void *unseen = allocate_in(library, 5000);
    ((void (*)(void *))dlsym(library, "plugin_free"))(keep(malloc(300)));
    free(unseen);
    churn("after", 3, 300);
}

// Prints each plug-in's address, so that the test knows that it was used again.
static void same_address(void) {
    for (int i = 0; plugins[i]; i++) {
        void *library = load(plugins[i], 0);
        printf("%p\n", dlsym(library, "plugin_allocate"));
        allocate_in(library, (getenv("HUGE") ? 10000000 : 1000) * ((size_t)i + 1));
        CHECK(dlclose(library) == 0);
    }
}

int main(int argc, char **argv) {
    plugins = argv + 2;
    SCENARIO(inside_callback);
    SCENARIO(during_dlopen);
    SCENARIO(thread_local_data);
    SCENARIO(bare_name);
    SCENARIO(deep_binding);
    SCENARIO(same_address);
    return 2;
}
