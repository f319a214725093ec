#include "analyze/symbols/file_search.h"

#include "analyze/support/memory.h"
#include "analyze/support/text.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>
#include <zlib.h>

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

// One search: what is wanted, and the first file that was it.
struct quest {
    struct file_search *search;
    const struct module_identity *module;
    bool wants_code;
    bool wants_dwarf;
    const GElf_Word *checksum; // from .gnu_debuglink; it decides when there is no build-id
    struct elf_file *found;
    struct elf_file *symbols_only; // the right file, but it has a symbol table and no DWARF
};

char *directory_of(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? xasprintf("%.*s", (int)(slash - path), path) : xstrdup(".");
}

char *hex_of(const uint8_t *bytes, size_t size) {
    char *text = xcalloc(size + 1, 2);
    for (size_t i = 0; i < size; i++)
        snprintf(text + 2 * i, 3, "%02x", bytes[i]);
    return text;
}

bool is_kernel_module(const struct module_identity *module) {
    return starts_with(basename(module->path), "linux-vdso");
}

// /proc/self/fd/3, /dev/fd/3 and /proc/12/root/a.so meant something only to the traced process.
// Here they would be our own files, or a stranger's.
static bool is_process_path(const struct file_search *search, const char *path) {
    if (search->has_own_paths)
        return false;
    bool is_in_proc = starts_with(path, "/dev/std");
    char *directory = xstrdup(path);
    for (char *slash; !is_in_proc && (slash = strrchr(directory, '/'));) {
        *slash = '\0';
        struct statfs system;
        is_in_proc = statfs(directory, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
    }
    free(directory);
    return is_in_proc;
}

static bool belongs(const struct quest *quest, const struct elf_file *file) {
    const struct module_identity *module = quest->module;
    if (module->build_id_bytes)
        return file->build_id_bytes == module->build_id_bytes &&
               memcmp(file->build_id, module->build_id, module->build_id_bytes) == 0;
    if (quest->checksum) {
        size_t size = 0;
        const char *bytes = elf_rawfile(file->elf, &size);
        return bytes && crc32_z(0, (const Bytef *)bytes, size) == *quest->checksum;
    }
    return file->size_bytes == module->file_bytes && file->mtime_ns == module->file_mtime_ns;
}

// Frees `path`.
static void try_path(struct quest *quest, char *path) {
    struct elf_file *file = quest->found ? NULL : elf_file_open(path);
    free(path);
    bool is_right = file && belongs(quest, file) && (!quest->wants_code || elf_file_has_code(file));
    if (is_right && (!quest->wants_dwarf || elf_file_has_dwarf(file)))
        quest->found = file;
    else if (is_right && !quest->symbols_only && elf_file_section(file, SHT_SYMTAB))
        quest->symbols_only = file;
    else
        elf_file_close(file);
}

// Tries `name` at the top of a tree of debug files, and below `directory` as the tree mirrors it.
// `directory` may be NULL.
static void try_tree(struct quest *quest, const char *tree, const char *directory,
                     const char *name) {
    if (quest->module->build_id_bytes) {
        char *id = hex_of(quest->module->build_id, quest->module->build_id_bytes);
        try_path(quest, xasprintf("%s/.build-id/%.2s/%s%s", tree, id, id + 2,
                                  quest->wants_dwarf ? ".debug" : ""));
        free(id);
    }
    if (directory)
        try_path(quest, xasprintf("%s/%s/%s", tree, directory, name));
    try_path(quest, xasprintf("%s/%s", tree, name));
}

static void try_trees(struct quest *quest, const char *name) {
    const struct symbol_search *search = &quest->search->places;
    char *directory = is_process_path(quest->search, quest->module->path)
                          ? NULL
                          : directory_of(quest->module->path);
    for (size_t i = 0; i < search->debug_dir_count; i++)
        try_tree(quest, search->debug_dirs[i], directory, name);
    if (search->sysroot) {
        char *tree = xasprintf("%s" SYSTEM_DEBUG_DIR, search->sysroot);
        try_tree(quest, tree, directory, name);
        free(tree);
    }
    try_tree(quest, SYSTEM_DEBUG_DIR, directory, name);
    free(directory);
}

// A copy in a temporary file or a memfd has lost its name.
static void try_any_name(struct quest *quest) {
    struct file_search *search = quest->search;
    const struct module_identity *module = quest->module;
    if (quest->found || !module->build_id_bytes)
        return;
    for (size_t i = 0; !search->has_read_debug_dirs && i < search->places.debug_dir_count; i++)
        build_id_index_add_tree(&search->debug_dir_files, search->places.debug_dirs[i]);
    search->has_read_debug_dirs = true;
    const path_list *paths =
        build_id_index_find(&search->debug_dir_files, module->build_id, module->build_id_bytes);
    for (size_t i = 0; i < paths->count; i++)
        try_path(quest, xstrdup(paths->items[i]));
}

static void try_servers(struct quest *quest, enum served_file kind) {
    struct file_search *search = quest->search;
    if (quest->found || is_kernel_module(quest->module))
        return;
    char *path = debuginfod_fetch(&search->server, &search->places, quest->module, kind);
    if (path)
        try_path(quest, path);
}

static void try_recorded_path(struct quest *quest) {
    if (is_process_path(quest->search, quest->module->path))
        return;
    if (quest->search->places.sysroot)
        try_path(quest, xasprintf("%s/%s", quest->search->places.sysroot, quest->module->path));
    try_path(quest, xstrdup(quest->module->path));
}

static void try_beside(struct quest *quest, const char *neighbour, const char *name) {
    char *directory = directory_of(neighbour);
    try_path(quest, xasprintf("%s/%s", directory, name));
    try_path(quest, xasprintf("%s/.debug/%s", directory, name));
    free(directory);
}

static struct elf_file *best_file(struct quest *quest) {
    if (!quest->found)
        return quest->symbols_only;
    elf_file_close(quest->symbols_only);
    return quest->found;
}

static void describe_problem(const struct quest *quest, struct error *problem) {
    const struct module_identity *module = quest->module;
    const char *sysroot = quest->search->places.sysroot;
    bool is_gone = is_process_path(quest->search, module->path);
    char *path = xasprintf("%s%s", sysroot && !is_gone ? sysroot : "", module->path);
    char *traced = hex_of(module->build_id, module->build_id_bytes);
    struct elf_file *file = is_gone ? NULL : elf_file_open(path);
    if (!file && (is_gone || errno == ENOENT)) {
        error_set(problem, "%s is missing (%s%s%s)", path,
                  is_gone ? "only the traced process could open it; " : "",
                  *traced ? "build-id " : "it had no build-id", traced);
    } else if (!file && errno == ENOEXEC) {
        error_set(problem, "%s has changed since it was traced (it is not an ELF file)", path);
    } else if (!file) {
        error_set(problem, "%s cannot be read (%s)", path, strerror(errno));
    } else if (module->build_id_bytes) {
        char *present = hex_of(file->build_id, file->build_id_bytes);
        error_set(problem, "%s has changed since it was traced (build-id %.12s, now %.12s)", path,
                  traced, *present ? present : "none");
        free(present);
    } else {
        error_set(problem,
                  "%s has changed since it was traced (it had no build-id, and its size or "
                  "modification time differs)",
                  path);
    }
    elf_file_close(file);
    free(traced);
    free(path);
}

void file_search_release(struct file_search *search) {
    debuginfod_release(&search->server);
    build_id_index_release(&search->debug_dir_files);
}

struct elf_file *find_binary(struct file_search *search, const struct module_identity *module,
                             struct error *problem) {
    struct quest quest = {.search = search, .module = module};
    try_recorded_path(&quest);
    if (!quest.found)
        try_trees(&quest, basename(module->path));
    quest.wants_code = true;
    try_any_name(&quest);
    try_servers(&quest, SERVED_BINARY);
    if (!quest.found)
        describe_problem(&quest, problem);
    return quest.found;
}

struct elf_file *find_debug_file(struct file_search *search, const struct module_identity *module,
                                 const struct elf_file *binary) {
    GElf_Word checksum = 0;
    const char *link = binary ? dwelf_elf_gnu_debuglink(binary->elf, &checksum) : NULL;
    if (!link && !module->build_id_bytes)
        return NULL;
    struct quest quest = {
        .search = search, .module = module, .wants_dwarf = true, .checksum = &checksum};
    char *name = link ? xstrdup(link) : xasprintf("%s.debug", basename(module->path));
    if (binary || !is_process_path(search, module->path))
        try_beside(&quest, binary ? binary->path : module->path, name);
    try_trees(&quest, name);
    try_trees(&quest, basename(module->path)); // a copy from before it was stripped
    try_any_name(&quest);
    try_servers(&quest, SERVED_DEBUG_FILE);
    free(name);
    return best_file(&quest);
}

struct elf_file *find_shared_debug_file(struct file_search *search,
                                        const struct module_identity *link,
                                        const struct elf_file *owner) {
    // It may hold only strings, so it need not pass for a file with DWARF.
    struct quest quest = {.search = search, .module = link};
    char *owner_path = realpath(owner->path, NULL);
    if (link->path[0] == '/')
        try_recorded_path(&quest);
    else
        try_beside(&quest, owner_path ? owner_path : owner->path, link->path);
    free(owner_path);
    try_trees(&quest, basename(link->path));
    quest.wants_dwarf = true;
    try_trees(&quest, basename(link->path));
    quest.wants_dwarf = false;
    try_any_name(&quest);
    try_servers(&quest, SERVED_DEBUG_FILE);
    return best_file(&quest);
}
