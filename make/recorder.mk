RECORDER_SOURCES := $(sort $(shell find preload collector scanner -name '*.c'))
RECORDER_OBJECTS := $(RECORDER_SOURCES:%.c=$(BUILD)/recorder/%.o)

# Unwind tables: bad_alloc and thread cancellation pass through the hooks.
# -fno-builtin-*: the compiler must not turn one hook into a call of another.
RECORDER_FLAGS := -fPIC -fvisibility=hidden -ftls-model=initial-exec -fasynchronous-unwind-tables -fno-plt \
	-fno-builtin-malloc -fno-builtin-calloc -fno-builtin-free -fno-strict-aliasing -U_FORTIFY_SOURCE

# zstd is linked in and hidden, so the host's copy and ours never meet.
# -z now: no symbol is looked up while recording.
# --sort-section: see LARGE in collector/system/compiler.h.
# -z separate-code: the symbol table, which is edited at load time, shares no page with code.
$(BUILD)/libspantrace.so: $(RECORDER_OBJECTS) preload/exports.map
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -o $@ $(RECORDER_OBJECTS) -l:libzstd.a $(RECORDER_LIBS) \
		-Wl,--version-script=preload/exports.map,--exclude-libs=ALL,--gc-sections,--sort-section=name \
		-Wl,-z,now,-z,separate-code,-z,defs,-z,nodelete,-soname,libspantrace.so

# For the calls that a compiler adds: see preload/linking/dynamic_table.h.
$(BUILD)/recorder/preload/linking/%.o: RECORDER_FLAGS += -fplt

# See collector/system/vector_registers.h.
$(BUILD)/recorder/collector/patched_calls.o $(BUILD)/recorder/collector/system/vector_registers.o \
	$(BUILD)/recorder/preload/patching/entries.o: RECORDER_FLAGS += -mgeneral-regs-only
$(BUILD)/recorder/collector/system/%.o: RECORDER_FLAGS += $(if $(FOR_X86),-mno-avx)
FOR_X86 := $(findstring x86_64,$(shell $(CC) -dumpmachine))

$(BUILD)/recorder/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) $(RECORDER_FLAGS) -c $< -o $@

-include $(RECORDER_OBJECTS:.o=.d)

# The parts that stand alone are also tested alone.
UNIT_EXTRA_SOURCES += collector/stream/writer.c \
	$(addprefix collector/stack/,cfi.c memo.c stack_tree.c) \
	$(addprefix collector/system/,host_memory.c kernel.c pages.c range_list.c spare_memory.c)
