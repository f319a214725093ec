.PHONY: docs
docs: all ## run the manual's commands, and put their output into its pages
	@PYTHONUTF8=1 LIBSPANTRACE=$(abspath $(BUILD))/libspantrace.so \
		SPANANALYZE=$(abspath $(BUILD))/spananalyze $(PYTHON) tests/e2e/manual_pages.py
