#include "preload/linking/redirection.h"

#include "collector/stack/loaded_module.h"
#include "preload/linking/next.h"
#include "preload/linking/withdrawal.h"

#include <string.h>

static bool is_wanted(const char *name) {
    static const char *const names[] = {
        "_Exit",        "__vfprintf_chk", "_exit",          "chroot",     "close",
        "close_range",  "closefrom",      "daemon",         "dlclose",    "dup2",
        "dup3",         "execl",          "execle",         "execlp",     "execv",
        "execve",       "execveat",       "execvp",         "execvpe",    "fexecve",
        "madvise",      "mlockall",       "mmap",           "mmap64",     "mprotect",
        "mremap",       "munmap",         "pkey_mprotect",  "popen",      "posix_spawn",
        "posix_spawnp", "prctl",          "pthread_create", "quick_exit", "seteuid",
        "setfsuid",     "setns",          "setresuid",      "setreuid",   "setuid",
        "sigaction",    "sigaltstack",    "syscall",        "system",     "thrd_create",
        "unshare",      "vfprintf",       "wait",           "wait3",      "wait4",
        "waitid",       "waitpid"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (names[i][0] == name[0] && strcmp(names[i], name) == 0)
            return true;
    return false;
}

// `lazy_stubs` is where a slot points that the loader has not filled in yet.
static void redirect(const struct dynamic_table *table, const Elf64_Rela *relocation,
                     const struct dynamic_table *hooks, struct address_range lazy_stubs) {
    size_t index = ELF64_R_SYM(relocation->r_info);
    const char *name = dynamic_name(table, &table->symbols[index]);
    uintptr_t *slot = (uintptr_t *)(table->load_bias + relocation->r_offset);
    if (table->symbols[index].st_shndx != SHN_UNDEF || (uintptr_t)slot % sizeof *slot ||
        !is_wanted(name))
        return;
    const char *version = dynamic_needed_version(table, index);
    const Elf64_Sym *hook = dynamic_find(hooks, name, dynamic_hash(name), version);
    uintptr_t next = (uintptr_t)next_symbol(name, version);
    // A module that is bound to another definition keeps that.
    if (hook && next && (*slot == next || range_holds(&lazy_stubs, *slot)))
        store_in_module(slot, hooks->load_bias + hook->st_value);
}

void redirect_imports(const struct link_map *module) {
    struct dynamic_table table, hooks;
    if (module == own_module())
        return;
    dynamic_table_read(module, &table);
    read_withdrawn_hooks(&hooks);
    for (size_t i = 0; i < table.relocation_count; i++)
        if (ELF64_R_TYPE(table.relocations[i].r_info) == R_X86_64_GLOB_DAT)
            redirect(&table, &table.relocations[i], &hooks, (struct address_range){0});
    struct address_range whole = module_range_of(module->l_ld);
    for (size_t i = 0; i < table.call_count; i++)
        redirect(&table, &table.calls[i], &hooks, whole);
}
