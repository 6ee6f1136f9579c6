#!/usr/bin/env bash
# Run the tests against the oldest or the newest versions that pyproject.toml allows.
#
#   make test-oldest [TESTS="tests/mdp -x"]     Python 3.11, with every lower bound
#   make test-newest [TESTS=...]                Python 3.14, with the latest of everything
#
# uv finds or fetches the interpreter; UV_PYTHON names another. VENV keeps the environment.
set -euo pipefail
cd "$(dirname "$0")/.."
which=$1
shift
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
venv=${VENV:-$scratch/venv}
export NUMBA_CACHE_DIR=${NUMBA_CACHE_DIR:-$scratch/numba}
uv=${UV:-uv}
# Gymnasium's box2d extra needs a compiler and SWIG at both ends of the range.
extras=(--extra={sb3,nwb,slurm,mujoco,minigrid})
games=(--extra={atari,minatar})

# The environment is always named, or uv would install into whatever UV_PYTHON says.
install() {
    "$uv" pip install --quiet --python "$venv" "$@"
}

newest() {
    "$uv" venv --quiet --allow-existing --python "${UV_PYTHON:-3.14}" "$venv"
    install --upgrade --editable . -r pyproject.toml "${extras[@]}" \
        "${games[@]}" --extra=llm --extra=dev
    "$venv/bin/python" -m pytest --quiet "$@"
}

oldest() {
    "$uv" venv --quiet --allow-existing --python "${UV_PYTHON:-3.11}" "$venv"
    install --resolution lowest-direct -r pyproject.toml "${extras[@]}"
    # The test tools may be new, but must not raise what is under test.
    "$uv" pip freeze --quiet --python "$venv" --exclude-editable >"$scratch/oldest.txt"
    install --constraint "$scratch/oldest.txt" --editable ".[dev]" Box2D
    mapfile -t left_out < <(grep -v '^#' tests/not-on-oldest.txt)
    "$venv/bin/python" -m pytest --quiet "${left_out[@]}" "$@"

    # The games ask for newer libraries than the rest, so their bounds are tested afterwards.
    install --resolution lowest-direct -r pyproject.toml "${games[@]}"
    "$venv/bin/python" -m pytest --quiet tests/atari
}

"$which" "$@"
