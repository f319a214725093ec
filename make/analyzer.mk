# C++ names are demangled by LLVM. Releases before 18 work, but know fewer manglings.
LLVM_ARCHIVES := $(wildcard /usr/lib/llvm-*/lib/libLLVMDemangle.a)
LLVM_ARCHIVE := $(lastword /usr/lib/libLLVMDemangle.a $(sort $(LLVM_ARCHIVES)) \
	$(filter /usr/lib/llvm-19/%,$(LLVM_ARCHIVES)))
LLVM_PREFIX ?= $(LLVM_ARCHIVE:%/lib/libLLVMDemangle.a=%)
LLVM_INCLUDE ?= $(LLVM_PREFIX)/include
LLVM_LIB ?= $(LLVM_PREFIX)/lib
# Ahead of /usr/include/llvm, which may be another release's.
LLVM_FLAGS := $(addprefix -isystem ,$(filter-out /usr/include,$(LLVM_INCLUDE)))
DEMANGLER_OBJECT := $(BUILD)/analyzer/analyze/symbols/cpp_demangler.o
DEMANGLER_FLAGS := -std=gnu++17 -I. $(LLVM_FLAGS) -DNDEBUG -fno-exceptions -fno-rtti \
	-fno-builtin-realloc
# In this order the C++ runtime gives only operator delete: what else LLVM asks of it is unused.
DEMANGLER_LIBS := -liberty -Wl,--gc-sections -lsupc++ $(LLVM_LIB)/libLLVMDemangle.a
# gcc's sanitizers depend on libstdc++, and the linker then insists on being told of it.
DEMANGLER_LIBS += $(if $(findstring -fsanitize,$(CFLAGS)),-lstdc++)
TIDY_FLAGS += $(LLVM_FLAGS)

ANALYZER_SOURCES := $(sort $(shell find analyze scanner -name '*.c'))
ANALYZER_OBJECTS := $(ANALYZER_SOURCES:%.c=$(BUILD)/analyzer/%.o) $(DEMANGLER_OBJECT)
ANALYZER_LIBS := -lzstd -ldw -lelf $(DEMANGLER_LIBS) -lcapstone -levent -ljson-c -lxxhash -lz -lm -ldl -pthread

$(BUILD)/spananalyze: $(ANALYZER_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(ANALYZER_LIBS) -Wl,--export-dynamic-symbol=spantrace_never_trace

# A vector load of fields that were just stored one by one stalls, and the replay is full of them.
$(BUILD)/analyzer/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -fno-tree-slp-vectorize -c $< -o $@

$(DEMANGLER_OBJECT): analyze/symbols/cpp_demangler.cpp
	@mkdir -p $(@D)
	$(CC) $(DEMANGLER_FLAGS) $(filter-out %-prototypes,$(WARNINGS)) $(CPPFLAGS) $(CFLAGS) \
		-fno-sanitize=vptr -MMD -MP -c $< -o $@

$(BUILD)/fuzz/analyzer.a: $(DEMANGLER_OBJECT)

-include $(ANALYZER_OBJECTS:.o=.d)
