# The page's sources enter the analyzer through .incbin, which the compiler's .d files do not list.
PAGE_SOURCES := $(wildcard $(addprefix analyze/present/page/web/*.,html css js))
$(addsuffix /analyze/present/page/page.o,$(BUILD)/analyzer $(FUZZ_BUILD)): $(PAGE_SOURCES)

.PHONY: lint-page screenshot
lint: lint-page

lint-page:
	node_modules/.bin/eslint --max-warnings 0 analyze/present/page/web tests/browser bench/*.mjs scripts/*.mjs
	node_modules/.bin/tsc -p analyze/present/page/web

# The program runs as ./server, so that the picture shows no path of the machine.
screenshot: all ## make docs/reference/report.png again
	mkdir -p $(BUILD)/screenshot
	$(CXX) -O1 -g -Ipreload bench/workloads/server.cpp -o $(BUILD)/screenshot/server
	cd $(BUILD)/screenshot && LD_PRELOAD=$(abspath $(BUILD))/libspantrace.so ./server && \
		../spananalyze report trace.zst -o report.html
	node scripts/screenshot.mjs $(BUILD)/screenshot/report.html docs/reference/report.png
