PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: run test options slurm-check benchmarks

run: .venv/core
	$(BIN)/symprobe study labyrinth

test: .venv/all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses 2 --quiet

# After a change to any settings.
options: .venv/all
	$(BIN)/python scripts/write_options.py

slurm-check: .venv/all
	scripts/with_slurm.sh $(BIN)/python scripts/slurm_check.py

# RECORDING and MOUSE name folders whose paths simulated cells follow. Without them, those are skipped.
benchmarks: .venv/all
	for name in training reduction analysis battery battery_unseen battery_untrained \
			symmetries tracker tables language_model atari; do \
		echo "== $$name"; OMP_NUM_THREADS=1 $(BIN)/python benchmarks/$$name.py || exit 1; \
	done
	$(if $(RECORDING),OMP_NUM_THREADS=1 $(BIN)/python benchmarks/recordings.py "$(RECORDING)")
	$(if $(MOUSE),OMP_NUM_THREADS=1 $(BIN)/python benchmarks/battery_paths.py "$(RECORDING)" "$(MOUSE)")

.venv/core: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/all: .venv/core
	$(INSTALL) --editable ".[sb3,atari,llm,nwb,slurm,mujoco,box2d,minigrid,dev]"
	touch $@
