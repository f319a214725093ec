LINT_JOBS ?= 2

SOURCE_FOLDERS := $(wildcard preload collector scanner analyze bindings tests bench examples scripts packaging .ci)
sources_named = $(sort $(shell find $(SOURCE_FOLDERS) -name node_modules -prune -o -name '$1' -print))
C_FILES = $(call sources_named,*.c)
CXX_FILES = $(call sources_named,*.cpp)
FORMATTED_FILES = $(C_FILES) $(CXX_FILES) $(call sources_named,*.h) $(call sources_named,*.hpp)
# The workloads are input, not tools.
TYPED_PYTHON_FILES = $(filter-out tests/% bench/workloads/%,$(call sources_named,*.py))
SHELL_FILES = $(shell grep -rlIE '^.!.*\b(ba)?sh$$|^. shellcheck shell=' $(SOURCE_FOLDERS))

# The programs of tests/programs/foreign need headers that Debian does not have.
ifdef FOREIGN_SDK_PREFIX
TIDIED_C_FILES = $(C_FILES)
TIDY_FLAGS += $(addprefix -isystem ,$(wildcard $(addprefix $(FOREIGN_SDK_PREFIX)/,include targets/*/include)))
else
TIDIED_C_FILES = $(filter-out tests/programs/foreign/%,$(C_FILES))
endif

# The states that the static analyzer follows in a function. Its default, 225000, takes ten times as long.
TIDY_STATES ?= 20000
TIDY = xargs -r -P $(LINT_JOBS) -I{} clang-tidy --quiet {} -- \
	-Xclang -analyzer-config -Xclang max-nodes=$(TIDY_STATES)

.PHONY: format lint lint-includes lint-format lint-tidy lint-python lint-shell lint-rust
format: ## format the C and C++ files
	@clang-format -i $(FORMATTED_FILES)

lint: lint-includes lint-format lint-tidy lint-python lint-shell lint-rust ## check layout, format, lints and types

lint-includes:
	$(PYTHON) scripts/check_includes.py

lint-format:
	@clang-format --dry-run -Werror $(FORMATTED_FILES)

lint-tidy:
	@printf '%s\n' $(TIDIED_C_FILES) | $(TIDY) $(PROJECT_FLAGS) -Ipreload $(TIDY_FLAGS)
	@printf '%s\n' $(CXX_FILES) | $(TIDY) -std=c++20 -fsized-deallocation -I. -Ipreload $(TIDY_FLAGS)

lint-python:
	flake8
	mypy --strict $(TYPED_PYTHON_FILES)

lint-rust:
	rustfmt --check --edition 2021 $(call sources_named,*.rs)
	scripts/cargo clippy --all-targets -- -D warnings
	clippy-driver -D warnings --emit=metadata --out-dir $(BUILD)/clippy examples/spans.rs

lint-shell:
	shellcheck -x $(SHELL_FILES)
