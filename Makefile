PYTHON ?= python3
DEVICE ?= cuda
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: run test test-quick docs figures options test-oldest test-newest install-check slurm-check gpu-check benchmarks

run: .venv/core
	$(BIN)/symprobe study labyrinth

test: .venv/all docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses 2 --quiet

# Under a minute: the style, the paper's headline, and the core from readers to answers.
QUICK := src tests/support tests/mdp tests/tasks/finite tests/tasks/robots tests/sources/tables \
	tests/sources/torch tests/agents/fast tests/analysis/test_verdict.py tests/analysis/controls \
	tests/report/test_answers.py tests/studies/labyrinth
test-quick: .venv/all
	$(BIN)/ruff check .
	$(BIN)/pytest --numprocesses 2 --quiet $(QUICK)

# The manual, as site/index.html. A broken link fails the build, and so fails `make test`.
docs: .venv/docs
	$(BIN)/python scripts/gather_manual.py
	$(BIN)/zensical build --clean --strict

figures: .venv/core
	$(BIN)/python scripts/draw_concepts.py

# After a change to any settings, or to the terms that reports explain.
options: .venv/all
	$(BIN)/python scripts/write_options.py
	$(BIN)/python scripts/write_glossary.py

# These three make their own environments outside the checkout. TESTS is passed to pytest.
test-oldest test-newest: .venv/uv
	UV=$(BIN)/uv scripts/test_versions.sh $(@:test-%=%) $(TESTS)

install-check: .venv/uv
	UV=$(BIN)/uv scripts/check_install.sh $(STUDY)

slurm-check: .venv/all
	scripts/with_slurm.sh $(BIN)/python scripts/slurm_check.py

# It installs nothing, so that it checks your own build of torch: that of PYTHON, or of the active
# environment, or else of .venv.
OWN_ENVIRONMENT := $(filter-out file,$(origin PYTHON))$(VIRTUAL_ENV)$(CONDA_PREFIX)
CHECKED_PYTHON := $(if $(OWN_ENVIRONMENT),$(PYTHON),$(or $(wildcard $(BIN)/python),$(PYTHON)))
gpu-check:
	PYTHONPATH=src:$$PYTHONPATH $(CHECKED_PYTHON) scripts/gpu_check.py $(DEVICE)

# RECORDING and MOUSE name folders whose paths simulated cells follow. Without them, those are skipped.
# So is the comparison with another release, unless AGAINST names its src folder.
benchmarks: .venv/all
	for name in training reduction analysis battery battery_panels battery_untrained \
			symmetries samples tracker report startup tables language_model prompt_codes \
			maze_transformer atari; do \
		echo "== $$name"; OMP_NUM_THREADS=1 $(BIN)/python benchmarks/$$name.py || exit 1; \
	done
	$(if $(AGAINST),$(BIN)/python benchmarks/speed.py "$(AGAINST)")
	$(if $(RECORDING),OMP_NUM_THREADS=1 $(BIN)/python benchmarks/recordings.py "$(RECORDING)")
	$(if $(MOUSE),OMP_NUM_THREADS=1 $(BIN)/python benchmarks/battery_paths.py "$(RECORDING)" "$(MOUSE)")

.venv/core: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/docs: .venv/core
	$(INSTALL) --editable ".[docs]"
	touch $@

.venv/uv: .venv/core
	$(INSTALL) uv
	touch $@

.venv/all: .venv/docs
	$(INSTALL) --editable ".[sb3,atari,minatar,llm,nwb,slurm,mujoco,box2d,minigrid,onnx,docs,dev]"
	touch $@
