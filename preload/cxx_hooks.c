// Every form of C++ new and delete, by its mangled name.
#include "preload/allocator.h"
#include "preload/start.h"

#include <link.h>
#include <stdlib.h>

// Each form: its name, its parameters, its arguments, and for new its alignment.
#define NEW_FORMS(FORM)                                                                            \
    FORM(_Znwm, (size_t size), (size), 0)                                                          \
    FORM(_Znam, (size_t size), (size), 0)                                                          \
    FORM(_ZnwmRKSt9nothrow_t, (size_t size, const void *tag), (size, tag), 0)                      \
    FORM(_ZnamRKSt9nothrow_t, (size_t size, const void *tag), (size, tag), 0)                      \
    FORM(_ZnwmSt11align_val_t, (size_t size, size_t align), (size, align), align)                  \
    FORM(_ZnamSt11align_val_t, (size_t size, size_t align), (size, align), align)                  \
    FORM(_ZnwmSt11align_val_tRKSt9nothrow_t, (size_t size, size_t align, const void *tag),         \
         (size, align, tag), align)                                                                \
    FORM(_ZnamSt11align_val_tRKSt9nothrow_t, (size_t size, size_t align, const void *tag),         \
         (size, align, tag), align)

#define DELETE_FORMS_OF(FORM, stem)                                                                \
    FORM(stem, (void *block), (block))                                                             \
    FORM(stem##m, (void *block, size_t size), (block, size))                                       \
    FORM(stem##RKSt9nothrow_t, (void *block, const void *tag), (block, tag))                       \
    FORM(stem##St11align_val_t, (void *block, size_t align), (block, align))                       \
    FORM(stem##mSt11align_val_t, (void *block, size_t size, size_t align), (block, size, align))   \
    FORM(stem##St11align_val_tRKSt9nothrow_t, (void *block, size_t align, const void *tag),        \
         (block, align, tag))
#define DELETE_FORMS(FORM) DELETE_FORMS_OF(FORM, _ZdlPv) DELETE_FORMS_OF(FORM, _ZdaPv)

#define FORM_NUMBER(name, ...) FORM##name,
#define FORM_NAME(name, ...) #name,
enum form { NEW_FORMS(FORM_NUMBER) DELETE_FORMS(FORM_NUMBER) FORM_COUNT };
static const char *const form_names[] = {NEW_FORMS(FORM_NAME) DELETE_FORMS(FORM_NAME)};

enum treatment {
    NOT_STARTED,
    // The C++ runtime's operators only call malloc and free, so we do. It may not be loaded yet.
    AS_MALLOC,
    // An allocator's own operator: call it, and record the call.
    WRAP,
    // Something else replaces an operator or malloc. The runtime's other operators lead to that,
    // and the hooks below see whatever it asks of them.
    STAND_ASIDE,
};

static struct {
    enum treatment treatment;
    void *next;
} forms[FORM_COUNT];

// In a C program the runtime comes with a plug-in, where a search from here does not find it.
static void *runtime_operator(enum form form) {
    static const char *const runtimes[] = {"libstdc++.so.6", "libc++abi.so.1", "libc++.so.1"};
    void *function = forms[form].next;
    for (size_t i = 0; !function && i < sizeof runtimes / sizeof *runtimes; i++) {
        void *runtime = dlopen(runtimes[i], RTLD_LAZY | RTLD_NOLOAD);
        function = runtime ? dlsym(runtime, form_names[form]) : NULL;
    }
    return function;
}

// A plug-in that was linked with the runtime's static library has the operator itself.
static void *operator_of_caller(enum form form, uintptr_t caller) {
    struct dl_find_object module;
    void *plug_in = _dl_find_object((void *)caller, &module) == 0
                        ? dlopen(module.dlfo_link_map->l_name, RTLD_LAZY | RTLD_NOLOAD)
                        : NULL;
    void *function = plug_in ? dlsym(plug_in, form_names[form]) : NULL;
    return range_holds(&process.own_code, (uintptr_t)function) ? NULL : function;
}

// For what only the runtime can do after a failure: run the new-handler, and throw bad_alloc.
static NOINLINE void *original_operator(enum form form, uintptr_t caller) {
    void *function = forms[form].next ? forms[form].next : operator_of_caller(form, caller);
    function = function ? function : runtime_operator(form);
    if (!function)
        abort();
    return function;
}

static NOINLINE void *traced_aligned_new(size_t size, size_t align) {
    void *block = NULL;
    align = align < sizeof block ? sizeof block : align;
    return TRACE_ALLOCATION(size, real.posix_memalign(&block, align, size) ? NULL : block);
}

ALWAYS_INLINE enum treatment treatment_of(enum form form) {
    if (unlikely(forms[form].treatment == NOT_STARTED))
        library_start();
    return forms[form].treatment;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parameter lists
#define DEFINE_NEW(name, parameters, arguments, alignment)                                         \
    EXPORT void *name parameters;                                                                  \
    EXPORT void *name parameters {                                                                 \
        enum treatment treatment = treatment_of(FORM##name);                                       \
        if (likely(treatment == AS_MALLOC)) {                                                      \
            void *block = (alignment) ? traced_aligned_new(size, alignment)                        \
                                      : hooked_malloc(size, HOOK_CALLER);                          \
            if (likely(block))                                                                     \
                return block;                                                                      \
        }                                                                                          \
        void *(*original)parameters = original_operator(FORM##name, HOOK_CALLER);                  \
        return treatment == WRAP ? TRACE_ALLOCATION(size, original arguments)                      \
                                 : original arguments;                                             \
    }

#define DEFINE_DELETE(name, parameters, arguments)                                                 \
    EXPORT void name parameters;                                                                   \
    EXPORT void name parameters {                                                                  \
        enum treatment treatment = treatment_of(FORM##name);                                       \
        if (likely(treatment == AS_MALLOC)) {                                                      \
            hooked_free(block, HOOK_CALLER);                                                       \
            return;                                                                                \
        }                                                                                          \
        void(*original) parameters = original_operator(FORM##name, HOOK_CALLER);                   \
        if (treatment == WRAP)                                                                     \
            TRACE_FREE(block, HOOK_CALLER, original arguments);                                    \
        else                                                                                       \
            original arguments;                                                                    \
    }
// NOLINTEND(bugprone-macro-parentheses)

NEW_FORMS(DEFINE_NEW)
DELETE_FORMS(DEFINE_DELETE)

bool cxx_hooks_start(bool malloc_is_hooked) {
    bool replaced = false;
    // Most programs are not C++, and a failed lookup is slow.
    bool is_cxx = next_symbol(form_names[FORM_Znwm]);
    for (enum form form = 0; is_cxx && form < FORM_COUNT; form++) {
        forms[form].next = next_symbol(form_names[form]);
        replaced |= !hook_is_in_effect(form_names[form]);
    }
    bool is_allocators = range_holds(&allocator_code, (uintptr_t)forms[FORM_Znwm].next);
    bool is_runtimes = true;
    if (is_cxx && !is_allocators) {
        struct address_range code = module_range_of(forms[FORM_Znwm].next);
        is_runtimes = range_holds(&code, (uintptr_t)next_symbol("_ZSt15set_new_handlerPFvvE"));
    }
    for (enum form form = 0; form < FORM_COUNT; form++) {
        if (!is_allocators && is_runtimes && malloc_is_hooked && !replaced)
            forms[form].treatment = AS_MALLOC;
        else
            forms[form].treatment =
                range_holds(&allocator_code, (uintptr_t)forms[form].next) ? WRAP : STAND_ASIDE;
    }
    return !replaced && is_runtimes;
}
