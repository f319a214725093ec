#include "collector/languages/hotspot.h"

#include "collector/languages/runtime.h"
#include "collector/system/host_memory.h"

#include <string.h>

enum { MAX_HEAPS = 8, MAX_SEGMENT_HOPS = 4096, FREE_SEGMENT = 0xff, MAX_SYMBOL_BYTES = 512 };

// The rows of gHotSpotVMStructs and gHotSpotVMTypes.
struct field_row {
    const char *type;
    const char *field;
    const char *field_type;
    int32_t is_static;
    uint64_t offset;
    uintptr_t address;
};

struct type_row {
    const char *type;
    const char *base;
    int32_t traits[3];
    uint64_t size_bytes;
};

// Offsets of fields, addresses of static ones, and sizes of types.
static struct layout {
    uintptr_t flags, flag_count, flag_name, flag_place, flag_bytes;
    uintptr_t code_low, code_high, heaps, array_length, array_items;
    uintptr_t heap_memory, heap_segment_map, heap_segment_shift, space_low, block_bytes;
    uintptr_t blob_name, blob_method, blob_compile_id;
    uintptr_t interpreter, queue_start, queue_bytes;
    uintptr_t method_constants, constants_pool, constants_name;
    uintptr_t pool_class, pool_file, pool_bytes, class_name, symbol_length, symbol_text;
    uint32_t runtime_flags;
} layout;

static _Atomic bool is_studied;

struct study {
    const struct field_row *fields;
    const struct type_row *types;
    bool has_failed;
};

// `types` are the names that the type has had, each followed by a space.
static bool is_among(const char *type, const char *types) {
    size_t length = strlen(type);
    for (; *types; types = strchr(types, ' ') + 1)
        if (strncmp(types, type, length) == 0 && types[length] == ' ')
            return true;
    return false;
}

static uintptr_t field(struct study *study, const char *types, const char *name) {
    for (const struct field_row *row = study->fields; row && row->type; row++)
        if (strcmp(row->field, name) == 0 && is_among(row->type, types))
            return row->is_static ? row->address : row->offset;
    study->has_failed = true;
    return 0;
}

static uintptr_t type_bytes(struct study *study, const char *types) {
    for (const struct type_row *row = study->types; row && row->type; row++)
        if (is_among(row->type, types))
            return row->size_bytes;
    study->has_failed = true;
    return 0;
}

// 0 if it cannot be read. The JVM frees and unmaps classes at any time.
static uintptr_t load(uintptr_t address, size_t size_bytes) {
    uintptr_t value = 0;
    return host_copy(&value, address, size_bytes) ? value : 0;
}

static uintptr_t load_word(uintptr_t address) {
    return load(address, sizeof(uintptr_t));
}

static const void *exported_table(const char *name, const char *stride_name, size_t row_bytes) {
    uintptr_t stride = load_word((uintptr_t)runtimes.find_symbol(runtimes.jvm, stride_name));
    uintptr_t table = load_word((uintptr_t)runtimes.find_symbol(runtimes.jvm, name));
    return stride == row_bytes ? (const void *)table : NULL;
}

// The flags and their names are the module's own data.
static bool flag_is_set(const struct layout *found, const char *name) {
    uintptr_t flag = load_word(found->flags);
    for (size_t left = load_word(found->flag_count); flag && left--; flag += found->flag_bytes) {
        const char *own_name = *(const char *const *)(flag + found->flag_name);
        if (own_name && strcmp(own_name, name) == 0)
            return load(load_word(flag + found->flag_place), sizeof(bool));
    }
    return false;
}

static void study_flags(struct study *study, struct layout *found) {
    found->flags = field(study, "JVMFlag Flag ", "flags");
    found->flag_count = field(study, "JVMFlag Flag ", "numFlags");
    found->flag_name = field(study, "JVMFlag Flag ", "_name");
    found->flag_place = field(study, "JVMFlag Flag ", "_addr");
    found->flag_bytes = type_bytes(study, "JVMFlag Flag ");
    if (study->has_failed)
        return;
    found->runtime_flags |=
        (flag_is_set(found, "PreserveFramePointer") ? 0 : RUNTIME_JVM_NO_FRAME_POINTER) |
        (flag_is_set(found, "Inline") ? RUNTIME_INLINES : 0);
}

static void study_code(struct study *study, struct layout *found) {
    found->code_low = field(study, "CodeCache ", "_low_bound");
    found->code_high = field(study, "CodeCache ", "_high_bound");
    found->heaps = field(study, "CodeCache ", "_heaps");
    found->array_length = field(study, "GrowableArrayBase GenericGrowableArray ", "_len");
    found->array_items = field(study, "GrowableArray<int> ", "_data");
    found->heap_memory = field(study, "CodeHeap ", "_memory");
    found->heap_segment_map = field(study, "CodeHeap ", "_segmap");
    found->heap_segment_shift = field(study, "CodeHeap ", "_log2_segment_size");
    found->space_low = field(study, "VirtualSpace ", "_low");
    found->block_bytes = type_bytes(study, "HeapBlock ");
    found->blob_name = field(study, "CodeBlob ", "_name");
    found->blob_method = field(study, "nmethod CompiledMethod ", "_method");
    found->blob_compile_id = field(study, "nmethod ", "_compile_id");
    found->interpreter = field(study, "AbstractInterpreter ", "_code");
    found->queue_start = field(study, "StubQueue ", "_stub_buffer");
    found->queue_bytes = field(study, "StubQueue ", "_buffer_limit");
}

static void study_methods(struct study *study, struct layout *found) {
    found->method_constants = field(study, "Method ", "_constMethod");
    found->constants_pool = field(study, "ConstMethod ", "_constants");
    found->constants_name = field(study, "ConstMethod ", "_name_index");
    found->pool_class = field(study, "ConstantPool ", "_pool_holder");
    found->pool_bytes = type_bytes(study, "ConstantPool ");
    found->class_name = field(study, "Klass ", "_name");
    found->symbol_length = field(study, "Symbol ", "_length");
    found->symbol_text = field(study, "Symbol ", "_body");
    struct study optional = *study;
    found->pool_file = field(&optional, "ConstantPool ", "_source_file_name_index");
}

// Threads that come here at once find and store the same. The JVM has read its options by now,
// since it has generated code.
static bool has_layout(void) {
    if (!runtimes.jvm)
        return false;
    if (!is_studied) {
        struct study study = {exported_table("gHotSpotVMStructs",
                                             "gHotSpotVMStructEntryArrayStride",
                                             sizeof(struct field_row)),
                              exported_table("gHotSpotVMTypes", "gHotSpotVMTypeEntryArrayStride",
                                             sizeof(struct type_row)),
                              false};
        struct layout found = {.runtime_flags = RUNTIME_JVM};
        study_flags(&study, &found);
        study_code(&study, &found);
        study_methods(&study, &found);
        found.runtime_flags |= study.has_failed ? RUNTIME_JVM_NEEDS_MAP : 0;
        layout = found;
        is_studied = true;
        runtimes_announce(found.runtime_flags);
    }
    return !(layout.runtime_flags & RUNTIME_JVM_NEEDS_MAP);
}

// A heap has a byte for each of its segments, which says how far back to go towards its block's
// first.
static uintptr_t find_blob_in(uintptr_t heap, uintptr_t low, uintptr_t address) {
    uintptr_t map = load_word(heap + layout.heap_segment_map + layout.space_low);
    unsigned shift = load(heap + layout.heap_segment_shift, sizeof(int)) % 32;
    size_t segment = (address - low) >> shift;
    for (int hops = 0; hops < MAX_SEGMENT_HOPS; hops++) {
        uint8_t back = FREE_SEGMENT;
        if (!host_copy(&back, map + segment, 1) || back == FREE_SEGMENT || back > segment)
            break;
        if (!back)
            return low + (segment << shift) + layout.block_bytes;
        segment -= back;
    }
    return 0;
}

static uintptr_t find_blob(uintptr_t address) {
    if (address < load_word(layout.code_low) || address >= load_word(layout.code_high))
        return 0;
    uintptr_t array = load_word(layout.heaps);
    uintptr_t heaps[MAX_HEAPS];
    size_t count = load(array + layout.array_length, sizeof(int));
    if (count > MAX_HEAPS ||
        !host_copy(heaps, load_word(array + layout.array_items), count * sizeof *heaps))
        return 0;
    uintptr_t nearest = 0, nearest_low = 0;
    for (size_t i = 0; i < count; i++) {
        uintptr_t low = load_word(heaps[i] + layout.heap_memory + layout.space_low);
        if (low <= address && low > nearest_low) {
            nearest = heaps[i];
            nearest_low = low;
        }
    }
    return nearest ? find_blob_in(nearest, nearest_low, address) : 0;
}

struct blob {
    uintptr_t start; // 0 if there is none
    char kind[48];
};

static struct blob blob_at(uintptr_t address) {
    struct blob blob = {find_blob(address), ""};
    if (blob.start &&
        !host_copy(blob.kind, load_word(blob.start + layout.blob_name), sizeof blob.kind - 1))
        blob.kind[0] = '\0';
    return blob;
}

enum hotspot_code hotspot_classify(uintptr_t address) {
    bool is_known = has_layout();
    bool keeps_pointer = !(layout.runtime_flags & RUNTIME_JVM_NO_FRAME_POINTER);
    if (!is_known) // then nothing tells its code from another's
        return runtimes.jvm && layout.flag_bytes && keeps_pointer ? HOTSPOT_WITH_FRAME_POINTER
                                                                  : NOT_HOTSPOT;
    uintptr_t queue = load_word(layout.interpreter);
    struct address_range interpreter = {load_word(queue + layout.queue_start),
                                        load(queue + layout.queue_bytes, sizeof(int))};
    if (range_holds(&interpreter, address))
        return HOTSPOT_INTERPRETER;
    struct blob blob = blob_at(address);
    if (!blob.start)
        return NOT_HOTSPOT;
    // What passes between C and Java always has a frame pointer.
    keeps_pointer |= strcmp(blob.kind, "native nmethod") == 0 || strstr(blob.kind, "StubRoutines");
    return keeps_pointer ? HOTSPOT_WITH_FRAME_POINTER : HOTSPOT_WITHOUT_FRAME_POINTER;
}

static bool add_symbol(struct text *name, const char *separator, uintptr_t symbol) {
    char bytes[MAX_SYMBOL_BYTES];
    size_t length = load(symbol + layout.symbol_length, sizeof(uint16_t));
    length = length < sizeof bytes ? length : sizeof bytes;
    if (!length || !host_copy(bytes, symbol + layout.symbol_text, length))
        return false;
    text_add(name, separator);
    text_add_bytes(name, bytes, length);
    return true;
}

// `place` holds an index into the pool, whose entries follow it.
static uintptr_t pool_entry(uintptr_t pool, uintptr_t place) {
    size_t index = load(place, sizeof(uint16_t));
    return index ? load_word(pool + layout.pool_bytes + index * sizeof(uintptr_t)) : 0;
}

static void add_method(struct text *name, const char *prefix, uintptr_t method) {
    uintptr_t constants = load_word(method + layout.method_constants);
    uintptr_t pool = load_word(constants + layout.constants_pool);
    uintptr_t class = load_word(pool + layout.pool_class);
    if (!add_symbol(name, prefix, load_word(class + layout.class_name)) ||
        !add_symbol(name, ".", pool_entry(pool, constants + layout.constants_name)))
        *name = text_in(name->bytes, name->capacity);
    else if (layout.pool_file)
        add_symbol(name, ":", pool_entry(pool, pool + layout.pool_file));
}

void hotspot_name_method(uintptr_t method, struct text *name) {
    if (has_layout())
        add_method(name, "java::~", method);
}

struct witness hotspot_name_code(uintptr_t address, struct text *name) {
    struct blob blob = has_layout() ? blob_at(address) : (struct blob){0};
    if (!strstr(blob.kind, "nmethod")) {
        text_add(name, blob.kind);
        return (struct witness){0};
    }
    add_method(name, "java::", load_word(blob.start + layout.blob_method));
    // The code cache never gives memory back.
    uintptr_t place = blob.start + layout.blob_compile_id;
    return (struct witness){(const uint32_t *)place, (uint32_t)load(place, sizeof(uint32_t))};
}
