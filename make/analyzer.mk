ANALYZER_SOURCES := $(sort $(shell find analyze -name '*.c'))
ANALYZER_OBJECTS := $(ANALYZER_SOURCES:%.c=$(BUILD)/analyzer/%.o)
ANALYZER_LIBS := -lzstd -ldw -lelf -liberty -lyajl -ljson-c -lxxhash -lz -lm -pthread

$(BUILD)/spananalyze: $(ANALYZER_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(ANALYZER_LIBS) -Wl,--export-dynamic-symbol=spantrace_never_trace

$(BUILD)/analyzer/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

-include $(ANALYZER_OBJECTS:.o=.d)
