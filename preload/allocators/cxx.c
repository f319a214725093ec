// Every form of C++ new and delete, by its mangled name. In a program that starts without them,
// these hooks are withdrawn: a plug-in's operators are its own affair, and malloc's hook sees their
// calls.
#include "preload/allocators/allocator.h"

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
    // The C++ runtime's operators only call malloc and free, so we do.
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
            void *block = (alignment) ? traced_aligned_new(size, alignment) : HOOKED_MALLOC(size); \
            if (likely(block))                                                                     \
                return block;                                                                      \
            /* Only the runtime can run the new-handler, and throw bad_alloc. */                   \
        }                                                                                          \
        void *(*original)parameters = forms[FORM##name].next;                                      \
        return treatment == WRAP ? TRACE_ALLOCATION(size, original arguments)                      \
                                 : original arguments;                                             \
    }

#define DEFINE_DELETE(name, parameters, arguments)                                                 \
    EXPORT void name parameters;                                                                   \
    EXPORT void name parameters {                                                                  \
        enum treatment treatment = treatment_of(FORM##name);                                       \
        if (likely(treatment == AS_MALLOC)) {                                                      \
            HOOKED_FREE(block);                                                                    \
            return;                                                                                \
        }                                                                                          \
        void(*original) parameters = forms[FORM##name].next;                                       \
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
    bool is_cxx = false;
    for (enum form form = 0; form < FORM_COUNT; form++) {
        forms[form].next = next_symbol(form_names[form], NULL);
        is_cxx |= forms[form].next != NULL;
        replaced |= forms[form].next && !hook_is_in_effect(form_names[form]);
    }
    if (!is_cxx)
        return true;
    struct address_range runtime = module_range_of(next_symbol("_ZSt15set_new_handlerPFvvE", NULL));
    bool are_runtimes = true;
    for (enum form form = 0; form < FORM_COUNT; form++) {
        uintptr_t next = (uintptr_t)forms[form].next;
        are_runtimes &= !next || range_holds(&runtime, next);
        replaced |= next && !range_holds(&runtime, next) && !is_allocator_code(next);
    }
    for (enum form form = 0; form < FORM_COUNT; form++) {
        if (is_allocator_code((uintptr_t)forms[form].next) && !are_runtimes)
            forms[form].treatment = WRAP;
        else
            forms[form].treatment =
                are_runtimes && malloc_is_hooked && !replaced ? AS_MALLOC : STAND_ASIDE;
    }
    return !replaced;
}
