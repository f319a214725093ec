// Calls each of the allocators' own functions that is there, in a span of its name. Each allocates
// 192 bytes, moves a block of 64 bytes to that size, or frees a block of that size.
#include "testing.h"

#include <dlfcn.h>
#include <stdint.h>

typedef intptr_t any_function(intptr_t, intptr_t, intptr_t, intptr_t, intptr_t, intptr_t);

// A letter for each argument: size, count and size of each, alignment, old block, block to free,
// heap, thread's heap, text, place of a block, place of an old block, place of a size. The rest are
// 0.
static const char *const allocating[][2] = {
    {"s", "mi_malloc mi_zalloc mi_malloc_small mi_zalloc_small mi_valloc mi_pvalloc mi_new "
          "mi_new_nothrow tc_malloc tc_malloc_skip_new_handler tc_valloc tc_pvalloc tc_new "
          "tc_newarray tc_new_nothrow tc_newarray_nothrow mallocx __libc_malloc __libc_valloc "
          "__libc_pvalloc"},
    {"ce", "mi_calloc mi_mallocn mi_new_n tc_calloc __libc_calloc"},
    {"sa", "mi_malloc_aligned mi_zalloc_aligned mi_malloc_aligned_at mi_zalloc_aligned_at "
           "mi_new_aligned mi_new_aligned_nothrow tc_new_aligned tc_newarray_aligned "
           "tc_new_aligned_nothrow tc_newarray_aligned_nothrow"},
    {"cea", "mi_calloc_aligned mi_calloc_aligned_at"},
    {"as", "mi_memalign mi_aligned_alloc _aligned_malloc tc_memalign __libc_memalign"},
    {"pas", "mi_posix_memalign tc_posix_memalign __posix_memalign"},
    {"ts", "mi_strdup mi_strndup mi_mbsdup strndup"},
    {"hs", "mi_heap_malloc mi_heap_zalloc mi_heap_malloc_small mi_heap_zalloc_small "
           "mi_heap_alloc_new"},
    {"hce", "mi_heap_calloc mi_heap_mallocn mi_heap_alloc_new_n"},
    {"hsa", "mi_heap_malloc_aligned mi_heap_zalloc_aligned mi_heap_malloc_aligned_at "
            "mi_heap_zalloc_aligned_at"},
    {"hcea", "mi_heap_calloc_aligned mi_heap_calloc_aligned_at"},
    {"hts", "mi_heap_strdup mi_heap_strndup"},
    {"Hs", "mi_theap_malloc mi_theap_zalloc mi_theap_malloc_small mi_theap_zalloc_small"},
    {"Hce", "mi_theap_calloc"},
    {"Hsa", "mi_theap_malloc_aligned"},
    {"su", "mi_umalloc mi_umalloc_small"},
    {"ceu", "mi_ucalloc"},
    {"sau", "mi_umalloc_aligned mi_uzalloc_aligned"},
    {"os", "mi_realloc mi_rezalloc mi_reallocf mi_new_realloc reallocf tc_realloc rallocx "
           "__libc_realloc"},
    {"osa", "mi_realloc_aligned mi_rezalloc_aligned mi_realloc_aligned_at mi_rezalloc_aligned_at"},
    {"oce", "mi_recalloc mi_reallocn mi_reallocarray mi_new_reallocn reallocarray"},
    {"ocea", "mi_recalloc_aligned mi_recalloc_aligned_at mi_aligned_recalloc "
             "mi_aligned_offset_recalloc"},
    {"Pce", "mi_reallocarr reallocarr"},
    {"osuu", "mi_urealloc"},
    {"hos", "mi_heap_realloc mi_heap_rezalloc mi_heap_reallocf"},
    {"hosa", "mi_heap_realloc_aligned mi_heap_rezalloc_aligned mi_heap_realloc_aligned_at "
             "mi_heap_rezalloc_aligned_at"},
    {"hoce", "mi_heap_recalloc mi_heap_reallocn"},
    {"hocea", "mi_heap_recalloc_aligned mi_heap_recalloc_aligned_at"},
    {"Hos", "mi_theap_realloc"},
    {"f", "mi_free mi_cfree mi_free_small vfree tc_free tc_cfree tc_delete tc_deletearray "
          "tc_delete_nothrow tc_deletearray_nothrow dallocx __libc_free __libc_cfree"},
    {"fs", "mi_free_size tc_free_sized tc_delete_sized tc_deletearray_sized sdallocx free_sized"},
    {"fa", "mi_free_aligned tc_delete_aligned tc_deletearray_aligned tc_delete_aligned_nothrow "
           "tc_deletearray_aligned_nothrow"},
    {"fsa", "mi_free_size_aligned tc_delete_sized_aligned tc_deletearray_sized_aligned"},
    {"fas", "free_aligned_sized tc_free_aligned_sized"},
    {"fu", "mi_ufree"},
};

static intptr_t call(const char *name, intptr_t first, intptr_t second) {
    any_function *function = (any_function *)dlsym(RTLD_DEFAULT, name);
    return function ? function(first, second, 0, 0, 0, 0) : 0;
}

// Each block goes back to the allocator that it came from.
static void try_function(const char *name, const char *letters) {
    static char text[192];
    any_function *function = (any_function *)dlsym(RTLD_DEFAULT, name);
    if (!function)
        return;
    const char *prefix = strncmp(name, "__libc", 6) == 0  ? "__libc_"
                         : *name == 'm' && name[1] == 'i' ? "mi_"
                                                          : "";
    char get[32], put[32];
    snprintf(get, sizeof get, "%smalloc", prefix);
    snprintf(put, sizeof put, "%sfree", prefix);
    intptr_t heap = call("mi_heap_new", 0, 0);
    intptr_t thread_heap = *letters == 'H' ? call("mi_heap_theap", heap, 0) : 0;
    intptr_t arguments[6] = {0}, block = 0, usable = 0;
    memset(text, 'x', sizeof text - 1);
    printf("%s %s\n", name, strpbrk(letters, "oP") ? "moves" : "");
    call("strlen", (intptr_t)name, 0); // frees what a failed dlsym has left
    spantrace_begin(name);
    if (strpbrk(letters, "oPf"))
        block = call(get, *letters == 'f' ? 192 : 64, 0);
    for (size_t i = 0; letters[i]; i++) {
        const intptr_t values[] = {192,
                                   3,
                                   64,
                                   16,
                                   block,
                                   block,
                                   heap,
                                   thread_heap,
                                   (intptr_t)text,
                                   (intptr_t)&block,
                                   (intptr_t)&block,
                                   (intptr_t)&usable};
        static const char known[] = "sceaofhHtpPu";
        arguments[i] = values[strchr(known, letters[i]) - known];
    }
    intptr_t result = function(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
                               arguments[5]);
    if (*letters != 'f')
        call(put, strpbrk(letters, "pP") ? block : result, 0);
    spantrace_end();
}

static void all(void) {
    for (size_t i = 0; i < sizeof allocating / sizeof *allocating; i++) {
        char *names = strdup(allocating[i][1]);
        for (char *name; (name = strsep(&names, " "));)
            try_function(name, allocating[i][0]);
    }
}

static void destroyed_heap(void) {
    intptr_t heap = call("mi_heap_new", 0, 0);
    SPANTRACE_SCOPE("work");
    for (int i = 0; i < 1000; i++)
        CHECK(call("mi_heap_malloc", heap, 100));
    call("mi_heap_destroy", heap, 0);
}

int main(int argc, char **argv) {
    SCENARIO(all);
    SCENARIO(destroyed_heap);
    return 2;
}
