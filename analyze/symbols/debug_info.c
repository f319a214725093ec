#include "analyze/symbols/debug_info.h"

#include "analyze/symbols/dwarf_file.h"
#include "analyze/symbols/dwarf_names.h"
#include "analyze/symbols/dwarf_variables.h"
#include "analyze/symbols/range_index.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <string.h>
#include <sys/stat.h>

// A function's code, or that of a function inlined into it.
struct scope {
    Dwarf_Die entry;
    uint32_t caller; // the scope that it was inlined into, or NO_ID
    uint32_t name;
};

struct unit {
    Dwarf_Die entry; // with split DWARF, the skeleton: it has the ranges and the line table
    bool is_indexed;
    struct range_index scope_ranges;
};

struct debug_info {
    struct dwarf_file own;
    struct dwarf_file shared; // what dwz moved out
    char *problem;
    struct string_table *strings;
    ARRAY(struct unit) units;
    ARRAY(struct scope) scopes;
    struct range_index unit_ranges;
    struct id_map paths_by_pointer;
    struct dwarf_names names;
    struct dwarf_variables variables;
    Dwarf_CU *last_read_for_variables;
    bool has_all_variables;
};

// Left to itself, libdw would take whatever is at the linked path, without checking its build-id.
static bool attach_shared_file(struct debug_info *info, struct file_search *search,
                               struct error *error) {
    struct module_identity link = {0};
    const void *build_id = NULL;
    ssize_t build_id_bytes = dwelf_dwarf_gnu_debugaltlink(info->own.dwarf, &link.path, &build_id);
    if (build_id_bytes <= 0)
        return build_id_bytes == 0 || FAIL(error, "its link to a dwz file is damaged");
    link.build_id = build_id;
    link.build_id_bytes = (size_t)build_id_bytes;
    struct elf_file *file = find_shared_debug_file(search, &link, info->own.file);
    if (!file)
        return FAIL(error, "its dwz file %s is missing; see --debug-dir", link.path);
    struct error cause;
    bool is_open = dwarf_file_open(&info->shared, file, &cause) ||
                   FAIL(error, "its dwz file %s: %s", file->path, cause.message);
    if (is_open)
        dwarf_setalt(info->own.dwarf, info->shared.dwarf);
    elf_file_close(file);
    return is_open;
}

static void note_damage(struct debug_info *info) {
    if (!info->problem)
        info->problem = xasprintf("some debug information in %s cannot be read (%s); lines and "
                                  "inlined functions may be missing",
                                  info->own.file->path, dwarf_errmsg(-1));
}

// False if the entry has no code. Linkers move code that they discard to address 0 or 1.
static bool add_ranges(struct range_index *index, Dwarf_Die *entry, uint32_t id) {
    size_t count_before = index->ranges.count;
    Dwarf_Addr base;
    Dwarf_Addr start;
    Dwarf_Addr end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;)
        if (start > 1 && start < end)
            range_index_add(index, start, end, id, id);
    return index->ranges.count > count_before;
}

static void index_units(struct debug_info *info) {
    struct unit unit = {0};
    Dwarf_CU *at = NULL;
    int status;
    while (!(status = dwarf_get_units(info->own.dwarf, at, &at, NULL, NULL, &unit.entry, NULL)))
        if (unit.entry.addr && add_ranges(&info->unit_ranges, &unit.entry, info->units.count))
            ARRAY_PUSH(&info->units, unit);
    if (status < 0)
        note_damage(info);
    range_index_sort(&info->unit_ranges);
}

struct debug_info *debug_info_open(const struct elf_file *file, struct file_search *search,
                                   struct string_table *strings) {
    if (!elf_file_has_dwarf(file))
        return NULL;
    struct debug_info *info = xcalloc(1, sizeof *info);
    info->strings = strings;
    struct error cause;
    if (dwarf_file_open(&info->own, file, &cause) && attach_shared_file(info, search, &cause))
        index_units(info);
    else
        info->problem = xasprintf("the debug information in %s cannot be read (%s); its lines and "
                                  "inlined functions are not shown",
                                  file->path, cause.message);
    info->has_all_variables = info->problem && !info->units.count;
    return info;
}

const char *debug_info_problem(const struct debug_info *info) {
    return info->problem;
}

void debug_info_close(struct debug_info *info) {
    if (!info)
        return;
    for (size_t i = 0; i < info->units.count; i++)
        range_index_release(&info->units.items[i].scope_ranges);
    free(info->units.items);
    free(info->scopes.items);
    range_index_release(&info->unit_ranges);
    id_map_release(&info->paths_by_pointer);
    dwarf_names_release(&info->names);
    dwarf_variables_release(&info->variables);
    dwarf_file_close(&info->own);
    dwarf_file_close(&info->shared);
    free(info->problem);
    free(info);
}

// A scope's id is higher than its caller's, so ranking ranges by id finds the innermost.
static void index_scopes(struct debug_info *info, struct unit *unit, Dwarf_Die *parent,
                         uint32_t caller, int depth) {
    Dwarf_Die entry;
    if (depth > MAX_DWARF_DEPTH || dwarf_child(parent, &entry) != 0)
        return;
    do {
        int tag = dwarf_tag(&entry);
        uint32_t inner = tag == DW_TAG_subprogram ? NO_ID : caller;
        if (tag == DW_TAG_subprogram || (tag == DW_TAG_inlined_subroutine && caller != NO_ID)) {
            bool has_code = add_ranges(&unit->scope_ranges, &entry, info->scopes.count);
            if (has_code || tag == DW_TAG_inlined_subroutine) {
                ARRAY_PUSH(&info->scopes, (struct scope){entry, inner, NO_ID});
                inner = (uint32_t)info->scopes.count - 1;
            }
        }
        if (tag_holds_functions(tag))
            index_scopes(info, unit, &entry, inner, depth + 1);
    } while (dwarf_siblingof(&entry, &entry) == 0);
}

static const char *text_attribute(Dwarf_Die *entry, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(entry, name, &attribute));
}

static Dwarf_Word number_attribute(Dwarf_Die *entry, unsigned name, Dwarf_Word if_absent) {
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(entry, name, &attribute), &value) == 0 ? value : if_absent;
}

// Frees `directory`, and replaces it with `name` as seen from there.
static char *path_from(char *directory, const char *name) {
    char *path = *name == '/' ? xstrdup(name) : xasprintf("%s/%s", directory, name);
    free(directory);
    return path;
}

static void note_split_file(struct debug_info *info, const char *name, bool is_zstd) {
    const char *cause = is_zstd ? "is compressed with zstd, which this libdw cannot read in such a "
                                  "file (run objcopy --decompress-debug-sections on it)"
                                : "is missing or has changed";
    if (!info->problem)
        info->problem = xasprintf("%s has split debug information, and %s %s; inlined functions "
                                  "are not shown",
                                  info->own.file->path, name, cause);
}

// Leaves `split` as it is if the unit is not split, or if its file cannot be used.
static void find_split_unit(struct debug_info *info, Dwarf_Die *skeleton, Dwarf_Die *split) {
    const char *name = text_attribute(skeleton, DW_AT_dwo_name);
    if (!name)
        name = text_attribute(skeleton, DW_AT_GNU_dwo_name);
    if (!name)
        return;
    // libdw opens the file itself, and would wait for ever on a FIFO.
    char *owner = realpath(info->own.file->path, NULL);
    const char *directories[] = {".", text_attribute(skeleton, DW_AT_comp_dir)};
    bool is_safe = owner != NULL;
    bool is_zstd = false;
    for (size_t i = 0; is_safe && i < COUNT_OF(directories) && directories[i]; i++) {
        char *path = path_from(path_from(directory_of(owner), directories[i]), name);
        struct stat status;
        is_safe = stat(path, &status) != 0 || S_ISREG(status.st_mode);
        struct elf_file *file = elf_file_open(path);
        is_zstd |= file && has_zstd_sections(file);
        elf_file_close(file);
        free(path);
    }
    free(owner);
    if (is_safe)
        dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, split, NULL, NULL, NULL);
    if (!split->addr || dwarf_tag(split) != DW_TAG_compile_unit || !dwarf_diename(split))
        note_split_file(info, name, is_zstd);
}

static void index_unit(struct debug_info *info, struct unit *unit) {
    Dwarf_Lines *lines;
    size_t line_count;
    if (dwarf_hasattr(&unit->entry, DW_AT_stmt_list) &&
        dwarf_getsrclines(&unit->entry, &lines, &line_count) != 0)
        note_damage(info);
    Dwarf_Die split = {0};
    find_split_unit(info, &unit->entry, &split);
    index_scopes(info, unit, split.addr ? &split : &unit->entry, NO_ID, 0);
    range_index_sort(&unit->scope_ranges);
    unit->is_indexed = true;
}

static uint32_t source_path(struct debug_info *info, Dwarf_Die *unit, const char *name) {
    uint32_t id = name ? id_map_find(&info->paths_by_pointer, (uintptr_t)name) : NO_ID;
    if (!name || id != NO_ID)
        return id;
    // A relative directory comes from -fdebug-prefix-map, and is already part of the name.
    const char *directory = text_attribute(unit, DW_AT_comp_dir);
    const char *relative = strncmp(name, "./", 2) == 0 ? name + 2 : name;
    char *path = directory && *directory == '/' ? path_from(xstrdup(directory), relative)
                                                : xstrdup(relative);
    // clang reaches system headers through "..", which only the file system can resolve.
    char *resolved = *path == '/' && strstr(path, "/../") ? realpath(path, NULL) : NULL;
    id = string_intern(info->strings, resolved ? resolved : path);
    id_map_set(&info->paths_by_pointer, (uintptr_t)name, id);
    free(resolved);
    free(path);
    return id;
}

static struct debug_frame line_at(struct debug_info *info, struct unit *unit, uint64_t address) {
    Dwarf_Line *row = dwarf_getsrc_die(&unit->entry, address);
    int line = 0;
    if (!row || dwarf_lineno(row, &line) != 0)
        return (struct debug_frame){NO_ID, NO_ID, 0};
    return (struct debug_frame){
        NO_ID, source_path(info, &unit->entry, dwarf_linesrc(row, NULL, NULL)), (uint32_t)line};
}

// `file` is an index into the unit's table.
static struct debug_frame place_in(struct debug_info *info, Dwarf_Die *unit, Dwarf_Word file,
                                   Dwarf_Word line) {
    Dwarf_Files *files = NULL;
    size_t count = 0;
    if (dwarf_getsrcfiles(unit, &files, &count) != 0 || file >= count)
        return (struct debug_frame){NO_ID, NO_ID, 0};
    return (struct debug_frame){
        NO_ID, source_path(info, unit, dwarf_filesrc(files, file, NULL, NULL)), (uint32_t)line};
}

static struct debug_frame call_site(struct debug_info *info, struct unit *unit,
                                    Dwarf_Die *inlined) {
    return place_in(info, &unit->entry, number_attribute(inlined, DW_AT_call_file, UINT64_MAX),
                    number_attribute(inlined, DW_AT_call_line, 0));
}

static uint32_t scope_name(struct debug_info *info, struct scope *scope) {
    char *name = scope->name == NO_ID ? dwarf_function_name(&info->names, &scope->entry) : NULL;
    if (name)
        scope->name = string_intern(info->strings, name);
    free(name);
    return scope->name;
}

void debug_info_find(struct debug_info *info, uint64_t address, bool name_outermost,
                     debug_frames *frames) {
    uint32_t unit_id = range_index_find(&info->unit_ranges, address);
    if (unit_id == NO_ID)
        return;
    struct unit *unit = &info->units.items[unit_id];
    if (!unit->is_indexed)
        index_unit(info, unit);

    struct debug_frame frame = line_at(info, unit, address);
    for (uint32_t id = range_index_find(&unit->scope_ranges, address); id != NO_ID;) {
        struct scope *scope = &info->scopes.items[id];
        id = scope->caller;
        if (id != NO_ID || name_outermost)
            frame.name = scope_name(info, scope);
        if (id != NO_ID) {
            ARRAY_PUSH(frames, frame);
            frame = call_site(info, unit, &scope->entry);
        }
    }
    ARRAY_PUSH(frames, frame);
}

static void read_more_variables(struct debug_info *info) {
    Dwarf_CU **at = &info->last_read_for_variables;
    Dwarf_Die unit = {0};
    Dwarf_Die split = {0};
    info->has_all_variables = dwarf_get_units(info->own.dwarf, *at, at, NULL, NULL, &unit, NULL);
    if (info->has_all_variables || !unit.addr)
        return;
    find_split_unit(info, &unit, &split);
    dwarf_variables_add_unit(&info->variables, split.addr ? &split : &unit);
}

struct debug_frame debug_info_find_variable(struct debug_info *info, uint64_t start) {
    while (!dwarf_variables_find(&info->variables, start) && !info->has_all_variables)
        read_more_variables(info);
    Dwarf_Die *entry = dwarf_variables_find(&info->variables, start);
    // The declaration may be in another unit, whose table then has the file.
    Dwarf_Attribute attribute;
    Dwarf_Word file;
    Dwarf_Die unit;
    int line = 0;
    if (!entry || dwarf_decl_line(entry, &line) != 0 ||
        dwarf_formudata(dwarf_attr_integrate(entry, DW_AT_decl_file, &attribute), &file) != 0 ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL))
        return (struct debug_frame){NO_ID, NO_ID, 0};
    return place_in(info, &unit, file, (Dwarf_Word)line);
}
