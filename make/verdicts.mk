# How right and how steady the verdicts of `leaks` are. Both take minutes.
RUNS ?= 50
repeat_verdicts = VERDICT_RUNS=$(RUNS) $(call pytest,$(BUILD)) tests/e2e/verdicts/repeated_cases.py \
	$(PYTEST_FLAGS)

.PHONY: repeat-verdicts reported-leaks
repeat-verdicts: all ## judge each hard case of leaks RUNS times, then again with every core busy
	@$(repeat_verdicts)
	@scripts/soak 1 env $(repeat_verdicts)

reported-leaks: all ## look for ten leaks from public bug reports; fetches from conda-forge
	@$(call pytest,$(BUILD)) -n 0 tests/e2e/verdicts/reported_leaks.py $(PYTEST_FLAGS)
