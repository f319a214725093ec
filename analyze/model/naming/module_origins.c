#include "analyze/model/naming/module_origins.h"

#include "analyze/support/pattern.h"

#include <ctype.h>
#include <string.h>

bool is_runtime_module(const char *path) {
    static const char *const runtimes[] = {
        "^ld-linux",    "^ld-2.",           "^libc.so",     "^libc-2.",     "^libm.so",
        "^libpthread",  "^libdl.so",        "^librt.so",    "^libgcc_s.",   "^libstdc++.so",
        "^libc++.so",   "^libc++abi.so",    "^libstd-*.so", "^libjemalloc", "^libtcmalloc",
        "^libmimalloc", "^libspantrace.so",
    };
    return MATCHES_ANY(runtimes, basename(path));
}

// Not /opt or /usr/src, where people deploy their own programs.
static bool is_installed(const char *path) {
    static const char *const system_trees[] = {
        "^/usr/lib",       "^/lib/",     "^/lib64/",    "^/usr/local/lib",  "^/bin/",
        "^/sbin/",         "^/usr/bin/", "^/usr/sbin/", "^/usr/local/bin/", "^/usr/local/sbin/",
        "^/usr/local/cuda"};
    static const char *const package_managers[] = {
        "^/nix/store/",    "^/gnu/store/",    "^/snap/",        "/.linuxbrew/",      "/.pyenv/",
        "/.rbenv/",        "/.nvm/",          "/.rustup/",      "/.conan",           "/conda/",
        "/.conda/",        "/miniconda",      "/anaconda",      "/miniforge",        "/micromamba/",
        "/site-packages/", "/dist-packages/", "/node_modules/", "/vcpkg_installed/", "/lib/ruby/"};
    // Wherever it is, so that it does not take the blame from its site-packages.
    static const char *const python[] = {"/bin/python", "/lib/libpython", "/lib-dynload/"};
    return MATCHES_ANY(system_trees, path) || MATCHES_ANY(package_managers, path) ||
           MATCHES_ANY(python, path);
}

// Plug-ins have no "lib" before their names, or are below the folders that the loader searches.
static bool is_library(const char *path) {
    static const char *const folders[] = {"/lib/$", "/lib64/$", "-linux-gnu/$", ".libs/$"};
    const char *name = basename(path);
    char *folder = xasprintf("%.*s", (int)(name - path), path);
    bool is_searched = MATCHES_ANY(folders, folder);
    free(folder);
    return is_searched && pattern_matches("^lib", name);
}

static char *leading_letters(const char *name) {
    int length = 0;
    while (isalpha((unsigned char)name[length]))
        length++;
    return xasprintf("%.*s", length, name);
}

// Python, node and a JDK are often unpacked just anywhere, with their libraries beside them.
static void add_runtime_home(const char *executable, struct string_table *names) {
    static const char *const runtimes[] = {"/bin/python$", "/bin/python3*", "/bin/node$",
                                           "/bin/java$"};
    const char *name = basename(executable);
    size_t folder_bytes = (size_t)(name - executable);
    if (folder_bytes < strlen("/bin/") || !MATCHES_ANY(runtimes, name - strlen("/bin/")))
        return;
    char *folders[] = {xasprintf("%.*slib/", (int)(folder_bytes - strlen("bin/")), executable),
                       xasprintf("%.*s../lib/", (int)folder_bytes, executable)}; // by its RUNPATH
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        string_intern(names, folders[i]);
        free(folders[i]);
    }
    string_intern(names, executable);
}

static bool is_of_a_runtime(const struct string_table *names, const char *path) {
    bool is_found = *path == '/' && string_find(names, path) != NO_ID;
    for (const char *at = path; !is_found && (at = strstr(at, "/lib/")); at++) {
        char *folder = xasprintf("%.*s/lib/", (int)(at - path), path);
        is_found = string_find(names, folder) != NO_ID;
        free(folder);
    }
    return is_found;
}

void gather_program_names(const struct trace *trace, struct string_table *names) {
    for (size_t i = 0; i < trace->processes.count; i++) {
        char *name = leading_letters(basename(trace->processes.items[i].executable));
        string_intern(names, name);
        free(name);
        add_runtime_home(trace->processes.items[i].executable, names);
    }
}

enum origin module_origin(struct string_table *program_names, const char *path) {
    static const char *const shared_objects[] = {".so$", ".so.", ".node$"};
    if (is_runtime_module(path))
        return ORIGIN_RUNTIME;
    if (!is_installed(path) && !is_of_a_runtime(program_names, path))
        return ORIGIN_USER;
    if (!MATCHES_ANY(shared_objects, basename(path)))
        return ORIGIN_PROGRAM;
    if (!is_library(path))
        return ORIGIN_PLUGIN;
    // ruby, node and curl are little more than a call of libruby, libnode and libcurl.
    char *name = leading_letters(basename(path) + strlen("lib"));
    bool is_program = string_find(program_names, name) != NO_ID;
    free(name);
    return is_program ? ORIGIN_PROGRAM : ORIGIN_LIBRARY;
}

enum origin source_file_origin(const char *path) {
    static const char *const runtimes[] = {"/usr/include/", "/include/c++/", "/lib/gcc/",
                                           "/rustc/",       "^/rust/deps/",  "/rustc-*/library/"};
    // Code that is compiled into the user's program.
    static const char *const libraries[] = {
        "/registry/src/*.rs$", "cargo/registry/", "/git/checkouts/*.rs$",
        "/usr/local/include/", "/.conan",         "/vcpkg_installed/",
        "/pkg/mod/",           "@v*.go$",         "/vendor/*.go$"};
    return MATCHES_ANY(runtimes, path)    ? ORIGIN_RUNTIME
           : MATCHES_ANY(libraries, path) ? ORIGIN_LIBRARY
                                          : ORIGIN_USER;
}
