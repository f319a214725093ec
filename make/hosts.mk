# Other projects' tests, run traced and untraced.
compare_hosts = $(call pytest,$(BUILD)) $(wildcard tests/e2e/hosts/compare_*.py) $(PYTEST_FLAGS)

.PHONY: compare-hosts compare-hosts-short
compare-hosts: all ## compare CPython's tests and stress-ng, traced and untraced, and scans with valgrind
	@$(compare_hosts) -m long

compare-hosts-short: all ## the same for a part of them, in about a minute
	@$(compare_hosts) -m short
