PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
OLDEST := .venv-oldest
# The oldest torch is 2.11.0. It is taken only on request, as PyPI's build for Linux brings 3 GB of CUDA.
OLDEST_TORCH ?= 2.13.0
OLDEST_READY := $(OLDEST)/ready-$(OLDEST_TORCH)
PYTEST = OMP_NUM_THREADS=1 PYTHONPATH="$(CURDIR)/tests/support/startup" $(1)/pytest --numprocesses 2 --dist loadfile

.PHONY: setup demo test test-oldest lint

setup: $(READY)

# pip installs torch first, so that a build chosen through pip's settings is the one that stays.
$(READY): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt torch==2.13.0 uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: $(READY)
	rm -rf runs/demo
	$(BIN)/fv verify --text examples/answer.md --documents examples/notes --out runs/answer.html
	$(BIN)/lm_eval --tasks fv_sample,fv_sample_open --model fv --log_samples --output_path runs/demo
	$(BIN)/lm_eval --tasks fv_sample,fv_sample_open --model fv --log_samples --output_path runs/demo \
		--model_args pretrained=MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli
	$(BIN)/fv report runs/demo --out runs/demo.html

test: $(READY)
	$(call PYTEST,$(BIN))

$(OLDEST_READY): pyproject.toml
	rm -f $(OLDEST)/ready*
	test -x $(OLDEST)/bin/python || $(PYTHON) -m venv $(OLDEST)
	$(OLDEST)/bin/pip install --quiet torch==$(OLDEST_TORCH) uv
	$(OLDEST)/bin/uv pip install --quiet --python $(OLDEST)/bin/python --resolution lowest-direct \
		--upgrade-package filelock --editable '.[train]' torch==$(OLDEST_TORCH)
	$(OLDEST)/bin/uv pip install --quiet --python $(OLDEST)/bin/python --editable '.[dev]'
	touch $@

test-oldest: $(OLDEST_READY)
	$(call PYTEST,$(OLDEST)/bin)

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
