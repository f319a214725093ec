// NVTX's nested ranges as spans, and the others as tasks. The NVTX headers load the library that
// NVTX_INJECTION64_PATH names, and let it fill in tables of function pointers.
#include "collector/span_events.h"
#include "collector/task_events.h"
#include "preload/foreign/registered_names.h"
#include "preload/linking/next.h"

#include <wchar.h>

// NVTX's numbers and structures, as far as we use them.
enum { EXPORT_TABLE_CALLBACKS = 1, MODULE_CORE = 1, MODULE_DOMAINS = 5, NO_DEPTH_TRACKING = -2 };
enum message_type { MESSAGE_ASCII = 1, MESSAGE_WIDE, MESSAGE_REGISTERED };

struct nvtx_attributes {
    uint16_t version, size;
    uint32_t category, color_type, color, payload_type, reserved;
    uint64_t payload;
    int32_t message_type;
    const void *message;
};

struct nvtx_callbacks {
    size_t size;
    int (*get_table)(int module, void ****table, unsigned *count);
};

EXPORT int InitializeInjectionNvtx2(const void *(*get_export_table)(uint32_t id));

enum { WIDE_NAME_BYTES = 512, MAX_UTF8_BYTES = 4 };

// wcstombs would follow the program's locale.
static const char *to_utf8(const wchar_t *wide, char bytes[WIDE_NAME_BYTES]) {
    static const uint8_t first_byte_marks[] = {0, 0xc0, 0xe0, 0xf0};
    char *out = bytes;
    for (; wide && *wide && out + MAX_UTF8_BYTES < bytes + WIDE_NAME_BYTES; wide++) {
        uint32_t code = (uint32_t)*wide & 0x1fffff;
        int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        *out++ = (char)(first_byte_marks[following] | code >> 6 * following);
        while (following-- > 0)
            *out++ = (char)(0x80 | (code >> 6 * following & 0x3f));
    }
    *out = '\0';
    return wide ? bytes : NULL;
}

static const char *message_of(const struct nvtx_attributes *event, char bytes[WIDE_NAME_BYTES]) {
    int32_t type = event && event->size >= sizeof *event ? event->message_type : 0;
    if (type == MESSAGE_WIDE)
        return to_utf8(event->message, bytes);
    return type == MESSAGE_ASCII || type == MESSAGE_REGISTERED ? event->message : "NVTX range";
}

static int push(const char *name) {
    record_span_begin(name);
    return NO_DEPTH_TRACKING;
}

static int pop(void) {
    record_span_end();
    return NO_DEPTH_TRACKING;
}

static uint64_t mark(const char *name) {
    record_mark(name);
    return 0;
}

// Such a range may overlap others and end on any thread. No thread is inside it, so it has a
// latency and no time. Its start is a mark too, for the options that take a time.
static uint64_t start(const char *name) {
    record_mark(name);
    return record_task_open(name, TASK_HERE);
}

static void end_in_domain(const void *domain, uint64_t range) {
    (void)domain;
    record_task_close(range);
}

// NOLINTBEGIN(bugprone-macro-parentheses): `result` is a type
#define DEFINE_FORMS(result, action)                                                               \
    static result action##_wide(const wchar_t *name) {                                             \
        char bytes[WIDE_NAME_BYTES];                                                               \
        return action(to_utf8(name, bytes));                                                       \
    }                                                                                              \
    static result action##_event(const struct nvtx_attributes *event) {                            \
        char bytes[WIDE_NAME_BYTES];                                                               \
        return action(message_of(event, bytes));                                                   \
    }                                                                                              \
    static result action##_in_domain(const void *domain, const struct nvtx_attributes *event) {    \
        (void)domain;                                                                              \
        return action##_event(event);                                                              \
    }
// NOLINTEND(bugprone-macro-parentheses)

DEFINE_FORMS(int, push)
DEFINE_FORMS(uint64_t, mark)
DEFINE_FORMS(uint64_t, start)

// The handle is the text.
static const char *register_string(const void *domain, const char *text) {
    (void)domain;
    const struct itt_domain *registered = register_name(text);
    return registered ? registered->name.text : NULL;
}

static const char *register_wide_string(const void *domain, const wchar_t *text) {
    char bytes[WIDE_NAME_BYTES];
    return register_string(domain, to_utf8(text, bytes));
}

static void install(const struct nvtx_callbacks *callbacks, int module, void *const *ours,
                    unsigned our_count) {
    void ***table = NULL;
    unsigned count = 0;
    if (!callbacks->get_table(module, &table, &count))
        return;
    for (unsigned id = 0; id < our_count && id <= count; id++)
        if (ours[id] && table[id])
            *table[id] = ours[id];
}

int InitializeInjectionNvtx2(const void *(*get_export_table)(uint32_t id)) {
    // By NVTX's callback ids. Marks, range starts and pushes each come in three forms.
    static void *const core[] = {
        [1] = mark_event,
        mark,
        mark_wide,
        [4] = start_event,
        start,
        start_wide,
        [7] = record_task_close,
        [8] = push_event,
        push,
        push_wide,
        [11] = pop,
    };
    static void *const domains[] = {
        [1] = mark_in_domain,   start_in_domain,      end_in_domain, [4] = push_in_domain, pop,
        [10] = register_string, register_wide_string,
    };
    const struct nvtx_callbacks *callbacks = get_export_table(EXPORT_TABLE_CALLBACKS);
    if (!callbacks)
        return 0;
    install(callbacks, MODULE_CORE, core, sizeof core / sizeof *core);
    install(callbacks, MODULE_DOMAINS, domains, sizeof domains / sizeof *domains);
    return 1;
}
