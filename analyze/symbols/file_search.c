#include "analyze/symbols/file_search.h"

#include "analyze/support/memory.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

// One search: what is wanted, and the first file that was it.
struct quest {
    const struct symbol_search *search;
    const struct module_identity *module;
    bool wants_dwarf;
    const GElf_Word *checksum; // from .gnu_debuglink; it decides when there is no build-id
    struct elf_file *found;
    struct elf_file *symbols_only; // the right file, but it has a symbol table and no DWARF
};

char *directory_of(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? xasprintf("%.*s", (int)(slash - path), path) : xstrdup(".");
}

static char *hex_of(const uint8_t *bytes, size_t size) {
    char *text = xcalloc(size + 1, 2);
    for (size_t i = 0; i < size; i++)
        snprintf(text + 2 * i, 3, "%02x", bytes[i]);
    return text;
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
    bool is_right = file && belongs(quest, file);
    if (is_right && (!quest->wants_dwarf || elf_file_has_dwarf(file)))
        quest->found = file;
    else if (is_right && !quest->symbols_only && elf_file_section(file, SHT_SYMTAB))
        quest->symbols_only = file;
    else
        elf_file_close(file);
}

// Tries `name` at the top of a tree of debug files, and below `directory` as the tree mirrors it.
static void try_tree(struct quest *quest, const char *tree, const char *directory,
                     const char *name) {
    if (quest->module->build_id_bytes) {
        char *id = hex_of(quest->module->build_id, quest->module->build_id_bytes);
        try_path(quest, xasprintf("%s/.build-id/%.2s/%s%s", tree, id, id + 2,
                                  quest->wants_dwarf ? ".debug" : ""));
        free(id);
    }
    try_path(quest, xasprintf("%s/%s/%s", tree, directory, name));
    try_path(quest, xasprintf("%s/%s", tree, name));
}

static void try_trees(struct quest *quest, const char *name) {
    const struct symbol_search *search = quest->search;
    char *directory = directory_of(quest->module->path);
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

static void try_recorded_path(struct quest *quest) {
    if (quest->search->sysroot)
        try_path(quest, xasprintf("%s/%s", quest->search->sysroot, quest->module->path));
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
    const char *sysroot = quest->search->sysroot;
    char *path = xasprintf("%s%s", sysroot ? sysroot : "", module->path);
    struct elf_file *file = elf_file_open(path);
    if (!file && errno == ENOENT) {
        error_set(problem, "%s is missing", path);
    } else if (!file && errno == ENOEXEC) {
        error_set(problem, "%s has changed since it was traced (it is not an ELF file)", path);
    } else if (!file) {
        error_set(problem, "%s cannot be read (%s)", path, strerror(errno));
    } else if (module->build_id_bytes) {
        char *traced = hex_of(module->build_id, module->build_id_bytes);
        char *present = hex_of(file->build_id, file->build_id_bytes);
        error_set(problem, "%s has changed since it was traced (build-id %.12s, now %.12s)", path,
                  traced, *present ? present : "none");
        free(traced);
        free(present);
    } else {
        error_set(problem,
                  "%s has changed since it was traced (it had no build-id, and its size or "
                  "modification time differs)",
                  path);
    }
    elf_file_close(file);
    free(path);
}

struct elf_file *find_binary(const struct symbol_search *search,
                             const struct module_identity *module, struct error *problem) {
    struct quest quest = {.search = search, .module = module};
    try_recorded_path(&quest);
    if (!quest.found)
        try_trees(&quest, basename(module->path));
    if (!quest.found)
        describe_problem(&quest, problem);
    return quest.found;
}

struct elf_file *find_debug_file(const struct symbol_search *search,
                                 const struct module_identity *module,
                                 const struct elf_file *binary) {
    GElf_Word checksum = 0;
    const char *link = binary ? dwelf_elf_gnu_debuglink(binary->elf, &checksum) : NULL;
    if (!link && !module->build_id_bytes)
        return NULL;
    struct quest quest = {
        .search = search, .module = module, .wants_dwarf = true, .checksum = &checksum};
    char *name = link ? xstrdup(link) : xasprintf("%s.debug", basename(module->path));
    try_beside(&quest, binary ? binary->path : module->path, name);
    try_trees(&quest, name);
    try_trees(&quest, basename(module->path)); // a copy from before it was stripped
    free(name);
    return best_file(&quest);
}

struct elf_file *find_shared_debug_file(const struct symbol_search *search,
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
    return best_file(&quest);
}
