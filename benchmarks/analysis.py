"""The cost of the analysis: against rsatoolbox and PcmPy, and as it grows.

python benchmarks/analysis.py [peer] [pcm] [growth] [check]
"""

import resource
import sys
import time

import numpy as np
from scipy.spatial.distance import pdist

import symprobe
from symprobe.analysis.geometry.repeats import RepeatedGeometry, Repeats
from symprobe.analysis.model.fit import Fit
from symprobe.analysis.simulation.battery import Simulation
from symprobe.analysis.simulation.codes import SMOOTH, symmetric_codes
from symprobe.settings.analysis import AnalysisSettings
from symprobe.tasks.finite.builtin import room_map

LAYERS, UNITS, RESAMPLES = 20, 128, 1_000
WIDE = 512
MOST_GROWTH = 15  # times the cost, for ten times the states

rng = np.random.default_rng(0)


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def bootstrap(layers, classes):
    """One relation, where symprobe tests four. All layers share each resample."""
    from rsatoolbox.data import Dataset
    from rsatoolbox.inference import eval_bootstrap_pattern
    from rsatoolbox.model import ModelFixed
    from rsatoolbox.rdm import calc_rdm

    rdms = calc_rdm([Dataset(layer - layer.mean(axis=0)) for layer in layers], "correlation")
    model = ModelFixed("mdp", pdist(classes[:, None], "hamming"))
    eval_bootstrap_pattern(model, rdms, method="corr", N=RESAMPLES, boot_noise_ceil=False)


def peer():
    task = symprobe.load_task("labyrinth")
    layers = {str(n): rng.normal(size=(len(task.live), UNITS)) for n in range(LAYERS)}
    ours = seconds(lambda: symprobe.probe(layers, task=task))
    theirs = seconds(lambda: bootstrap(layers.values(), task.space.relations["mdp"]))
    print(f"{LAYERS} layers: rsatoolbox {theirs:.0f} s, ours {ours:.2f} s, {theirs / ours:.0f}×")


def probe_room(side, **options):
    """Solving and reducing the room are included."""
    task = symprobe.load_task(room_map(side))
    activations = rng.standard_normal((len(task.live), WIDE), np.float32)
    spent = seconds(lambda: symprobe.probe(activations, task=task, **options))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"{len(activations):,} states {options or ''}: {spent:.1f} s, {peak:.2f} GB", flush=True)
    return spent


def growth():
    """In rising order of memory, since the peak is that of the process."""
    probe_room(63)
    tenth, whole = probe_room(101), probe_room(317)
    print(f"Ten times the states cost {whole / tenth:.1f}× (target: at most {MOST_GROWTH})")
    dealt, all_pairs = probe_room(39), probe_room(39, panel_size=1_000)
    print(f"Panels are {all_pairs / dealt:.1f}× as fast as all pairs there")


def check():
    task = symprobe.load_task(room_map(31))
    print(f"check, {len(task.live)} states: {seconds(lambda: symprobe.check(task)):.1f} s")


def pattern_components():
    """The same kernels and layer, fitted by PcmPy's maximum likelihood."""
    import PcmPy

    task = symprobe.load_task("four-rooms")
    simulation = Simulation(task.space, AnalysisSettings(relations=("mdp",)), UNITS)
    (design,), mdp = simulation.comparison.designs, task.space.relation("mdp")
    layer = symmetric_codes(task.space, mdp, 0.5)[SMOOTH].draw(rng, UNITS)
    rows = np.tile(layer / layer.std(), (2, 1)) + 0.1 * rng.normal(size=(2 * len(layer), UNITS))
    test, count = design.tests["mdp"], len(layer)
    state, run = np.tile(range(count), 2), np.repeat(range(2), count)
    model = PcmPy.model.ComponentModel("all", design.kernels.astype(float) * count)
    data = PcmPy.dataset.Dataset(rows, obs_descriptors={"cond_vec": state, "part_vec": run})
    start = time.process_time()
    theta = PcmPy.inference.fit_model_individ([data], model, fixed_effect="block", verbose=False)[1]
    theirs, weights = time.process_time() - start, np.exp(theta[0][:-1, 0])
    start = time.process_time()
    estimate = Fit(design, RepeatedGeometry(rows, Repeats(state, run.astype(str)))).estimate(test)
    ours, shares = (
        time.process_time() - start,
        (weights[test.own].sum() / weights.sum(), estimate.effect),
    )
    print(f"PcmPy {theirs:.1f} s, ours {ours:.3f} s, {theirs / ours:.0f}× (target: 20×)")
    print("The share of mdp: PcmPy {:.2f}, ours {:.2f}".format(*shares))


if __name__ == "__main__":
    symprobe.probe(rng.normal(size=(88, 8)), task="labyrinth-small")  # import what is needed
    parts = {"growth": growth, "check": check, "peer": peer, "pcm": pattern_components}
    for name in sys.argv[1:] or parts:
        parts[name]()
