# `make help` lists the targets. Each file of make/ holds one group of them.
VERSION := 0.1.0
BUILD ?= build

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 $(WERROR)
PROJECT_FLAGS := -std=gnu11 -I. -D_GNU_SOURCE -DSPANTRACE_VERSION='"$(VERSION)"'
COMPILE = $(CC) $(PROJECT_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP

.PHONY: all clean help
all: $(BUILD)/libspantrace.so $(BUILD)/spananalyze ## build the library and the analyzer

include make/recorder.mk make/analyzer.mk
include $(filter-out make/recorder.mk make/analyzer.mk,$(sort $(wildcard make/*.mk)))

clean: ## remove everything that was built
	rm -rf $(BUILD)

help: ## list the targets
	@grep -h '^[a-z-]*:.*## ' Makefile make/*.mk | sed 's/:.*## /\t/' | expand -t 16
