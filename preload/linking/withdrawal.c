#include "preload/linking/withdrawal.h"

#include "collector/system/kernel.h"
#include "preload/linking/next.h"

#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum { MAX_SYMBOLS = 512 };

extern HIDDEN const char __ehdr_start[], _end[];

static Elf64_Sym late_symbols[MAX_SYMBOLS] LARGE;

// What we offer in our own right.
static bool stands_alone(const char *name) {
    static const char *const prefixes[] = {"spantrace_", "__itt_", "InitializeInjection",
                                           "__gmon_start__"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (name_after(name, prefixes[i]))
            return true;
    return false;
}

static bool protect(const void *start, size_t size_bytes, int protection) {
    __typeof__(getauxval) *get_value = libc_symbol("getauxval"); // see dynamic_table.h
    uintptr_t page = (uintptr_t)start & -get_value(AT_PAGESZ);
    return KERNEL_SURELY(mprotect, page, (uintptr_t)start + size_bytes - page, protection) == 0;
}

static void withdraw(const struct dynamic_table *own) {
    // The hashes of the hooks that no module has been found to back; 0 for other symbols.
    uint32_t unbacked[MAX_SYMBOLS];
    size_t count = dynamic_symbol_count(own);
    count = count < MAX_SYMBOLS ? count : MAX_SYMBOLS;
    for (size_t i = 1; i < count; i++) {
        const Elf64_Sym *symbol = &own->symbols[i];
        if (is_loaded_late())
            late_symbols[i] = *symbol;
        bool is_hook = symbol->st_shndx != SHN_UNDEF &&
                       ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
                       !stands_alone(dynamic_name(own, symbol));
        unbacked[i] = is_hook ? dynamic_hash(dynamic_name(own, symbol)) : 0;
    }
    for (const struct link_map *module = own_module(); module != last_startup_module();) {
        struct dynamic_table table;
        dynamic_table_read(module = module->l_next, &table);
        for (size_t i = 1; i < count; i++)
            if (unbacked[i] &&
                dynamic_find(&table, dynamic_name(own, &own->symbols[i]), unbacked[i], ANY_VERSION))
                unbacked[i] = 0;
    }
    // The table is in a read-only segment without code: the library is linked that way.
    if (!protect(own->symbols, count * sizeof *own->symbols, PROT_READ | PROT_WRITE))
        return;
    for (size_t i = 1; i < count; i++)
        if (unbacked[i])
            own->symbols[i].st_value = own->symbols[i].st_shndx = SHN_UNDEF;
    protect(own->symbols, count * sizeof *own->symbols, PROT_READ);
}

void read_withdrawn_hooks(struct dynamic_table *table) {
    dynamic_table_read(own_module(), table);
    table->symbols = late_symbols;
}

void store_in_module(uintptr_t *slot, uintptr_t value) {
    // The kernel tells whether it is writable, by trying to store the signal mask there.
    bool is_read_only = KERNEL(rt_sigprocmask, SIG_BLOCK, NULL, slot, sizeof *slot) < 0;
    if (is_read_only && !protect(slot, sizeof *slot, PROT_READ | PROT_WRITE))
        return;
    *slot = value;
    if (is_read_only)
        protect(slot, sizeof *slot, PROT_READ);
}

// Libraries are relocated before us, so their weak references have found our hooks already.
static void unbind(const struct link_map *module, const struct dynamic_table *own) {
    struct address_range ours = {(uintptr_t)__ehdr_start, (uintptr_t)(_end - __ehdr_start)};
    struct dynamic_table table;
    dynamic_table_read(module, &table);
    for (size_t i = 0; i < table.relocation_count; i++) {
        const Elf64_Rela *relocation = &table.relocations[i];
        const Elf64_Sym *symbol = &table.symbols[ELF64_R_SYM(relocation->r_info)];
        uintptr_t *slot = (uintptr_t *)(table.load_bias + relocation->r_offset);
        if (symbol->st_shndx != SHN_UNDEF || ELF64_ST_BIND(symbol->st_info) != STB_WEAK ||
            (uintptr_t)slot % sizeof *slot || !range_holds(&ours, *slot))
            continue;
        const char *name = dynamic_name(&table, symbol);
        if (!dynamic_find(own, name, dynamic_hash(name), ANY_VERSION))
            store_in_module(slot, (uintptr_t)relocation->r_addend);
    }
}

static void withdraw_once(void) {
    static bool is_done;
    // An executable with its own copy of _r_debug has not filled that in until it is relocated.
    if (is_done || !own_module())
        return;
    is_done = true;
    struct dynamic_table own;
    dynamic_table_read(own_module(), &own);
    withdraw(&own);
    for (const struct link_map *module = last_startup_module(); module && !is_loaded_late();
         module = module->l_prev)
        unbind(module, &own);
}

// The loader calls the resolver of an indirect function as it relocates us: after the C library,
// before the executable, and before every constructor.
__attribute__((used)) static void (*resolve_and_withdraw(void))(void) {
    withdraw_once();
    return withdraw_once;
}

HIDDEN void withdraw_unbacked_hooks(void) __attribute__((ifunc("resolve_and_withdraw")));
