#include "preload/linking/next.h"

#include "collector/format/attaching.h"

#include <string.h>
#include <sys/auxv.h>

static const struct link_map *own;
static const struct link_map *last;

const struct link_map *own_module(void) {
    // The first call comes before any constructor could have called dlopen.
    for (const struct link_map *module = last ? NULL : _r_debug.r_map; module;
         module = module->l_next) {
        if (module->l_ld == _DYNAMIC)
            own = module;
        if (!module->l_next)
            last = module;
    }
    return own;
}

const struct link_map *last_startup_module(void) {
    own_module();
    return last;
}

static void *address_in(const struct dynamic_table *table, const char *name, uint32_t hash,
                        const char *version) {
    const Elf64_Sym *symbol = dynamic_find(table, name, hash, version);
    if (!symbol)
        return NULL;
    void *address = (void *)(table->load_bias + symbol->st_value);
    if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
        return ((void *(*)(unsigned long))address)(getauxval(AT_HWCAP));
    return address;
}

static void *symbol_in(const struct link_map *module, const char *name, const char *version) {
    struct dynamic_table table;
    dynamic_table_read(module, &table);
    return address_in(&table, name, dynamic_hash(name), version);
}

static const struct link_map *following(const struct link_map *module) {
    return module == last_startup_module() ? NULL : module->l_next;
}

static void *search_from(const struct link_map *module, const char *name, const char *version) {
    void *found = NULL;
    for (; module && !found; module = following(module))
        found = symbol_in(module, name, version);
    return found;
}

static const struct link_map *libc_module(void) {
    static _Atomic(const struct link_map *) libc;
    for (const struct link_map *module = _r_debug.r_map; module && !libc;
         module = following(module))
        if (symbol_in(module, "__libc_freeres", NULL))
            libc = module;
    return libc;
}

void *libc_symbol(const char *name) {
    return libc_module() ? symbol_in(libc_module(), name, NULL) : NULL;
}

bool is_in_libc(const void *function) {
    // Its code lies between its start and its dynamic section.
    const struct link_map *libc = libc_module();
    return libc && (uintptr_t)function - libc->l_addr < (uintptr_t)libc->l_ld - libc->l_addr;
}

bool is_loaded_late(void) {
    return own_module() && name_after(own_module()->l_name, LATE_PATH_PREFIX);
}

void *next_symbol(const char *name, const char *version) {
    if (is_loaded_late()) // and so after all others, with every hook withdrawn
        return search_from(_r_debug.r_map, name, version);
    void *found = own_module() ? search_from(following(own_module()), name, version) : NULL;
    // The C library comes before us if we were loaded by dlopen, or linked after it.
    return found ? found : libc_symbol(name);
}

void *first_symbol(const char *name) {
    return search_from(_r_debug.r_map, name, NULL);
}

bool hook_is_in_effect(const char *name) {
    const struct link_map *module = _r_debug.r_map;
    while (module && module != own_module() && !symbol_in(module, name, NULL))
        module = module->l_next;
    return module == own_module();
}

bool program_calls(const char *name) {
    struct dynamic_table table;
    dynamic_table_read(_r_debug.r_map, &table);
    for (size_t i = 1, count = dynamic_symbol_count(&table); i < count; i++) {
        const char *rest = table.symbols[i].st_shndx == SHN_UNDEF
                               ? name_after(dynamic_name(&table, &table.symbols[i]), name)
                               : NULL;
        if (rest && !*rest)
            return true;
    }
    return false;
}

bool is_startup_module(const struct link_map *module) {
    const struct link_map *other = last_startup_module();
    while (other && other != module)
        other = other->l_prev;
    return other;
}

void *next_find(struct next_function *function) {
    void *address = next_symbol(function->name, function->version);
    function->address = address;
    return address;
}

void next_find_all(void) {
    extern HIDDEN struct next_function __start_next_functions[], __stop_next_functions[];
    struct next_function *functions = __start_next_functions;
    size_t count = (size_t)(__stop_next_functions - functions);
    uint32_t hashes[count];
    for (size_t i = 0; i < count; i++)
        hashes[i] = dynamic_hash(functions[i].name);
    const struct link_map *module = is_loaded_late() ? _r_debug.r_map
                                    : own_module()   ? following(own_module())
                                                     : NULL;
    for (; module; module = following(module)) {
        struct dynamic_table table;
        dynamic_table_read(module, &table);
        for (size_t i = 0; i < count; i++)
            if (!functions[i].address)
                functions[i].address =
                    address_in(&table, functions[i].name, hashes[i], functions[i].version);
    }
}
