#!/usr/bin/env bash
# Install symprobe as its users do, each time into a new environment outside the checkout.
#
#   make install-check                            The wheel, a git URL, each extra alone, and
#                                                 the dependencies for macOS and Windows
#   make install-check STUDY="--budget 0.02"      The same, with a shorter main job
#
# The git URL installs the last commit. Arguments are passed to `symprobe study labyrinth`.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
uv=$(realpath "$(command -v "${UV:-uv}")")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH

install() {
    echo "== $1"
    rm -rf venv
    "$uv" venv --quiet --python "${UV_PYTHON:-3.11}" venv
    "$uv" pip install --quiet --python venv --constraint "$checkout/constraints.txt" "$1"
}

"$uv" build --quiet --out-dir dist "$checkout"
wheel=$(echo "$scratch"/dist/*.whl)

for origin in "$wheel" "git+file://$checkout"; do
    install "$origin"
    rm -rf run
    venv/bin/symprobe study labyrinth --out run "$@"
    test -s run/report.html
done

# What each extra is for, as far as that needs neither training nor a download.
declare -A uses=(
    [sb3]="import symprobe.sources.sb3.saved, symprobe.sources.sb3.live"
    [mujoco]="import gymnasium; gymnasium.make('Swimmer-v5').reset()"
    [box2d]="import gymnasium; gymnasium.make('LunarLander-v3').reset()"
    [minigrid]="import symprobe; symprobe.load_task('MiniGrid-Empty-5x5-v0')"
    [atari]="import symprobe.studies.pong.recipe, symprobe.studies.transfer.recipe"
    [minatar]="import minatar, symprobe.studies.transfer.recipe"
    [llm]="import symprobe.llm.source, symprobe.studies.llm.recipe"
    [nwb]="import pynwb, symprobe.sources.recordings.nwb"
    [onnx]="import onnx, onnxruntime"
    [slurm]="import submitit, symprobe.runs.slurm"
)
for extra in "${!uses[@]}"; do
    install "${wheel}[$extra]"
    venv/bin/python -c "from symprobe.support.extras import require; require('$extra')
${uses[$extra]}"
done

# Other systems cannot be run here, but their dependencies must resolve, and to wheels alone.
resolve() {
    echo "== $1"
    MACOSX_DEPLOYMENT_TARGET=14.0 "$uv" pip compile --quiet --python-version 3.12 \
        --python-platform "$1" --only-binary :all: $(printf -- '--extra %s ' "${@:2}") \
        "$checkout/pyproject.toml" > resolved.txt
    grep -E '^(torch|numpy)==' resolved.txt
    if grep -q '^torch==2\.2\.' resolved.txt && ! grep -q '^numpy==1\.' resolved.txt; then
        echo "torch 2.2 does not work with NumPy 2." >&2
        exit 1
    fi
}
resolve aarch64-apple-darwin "${!uses[@]}"
resolve x86_64-pc-windows-msvc "${!uses[@]}"
# torch ends at 2.2 on Intel Macs, and the other extras need a newer one. The last
# Stable-Baselines3 for it needs a Gymnasium whose Box2D has no wheel.
resolve x86_64-apple-darwin sb3 mujoco minigrid nwb onnx slurm
resolve x86_64-apple-darwin box2d
echo "Every install works."
