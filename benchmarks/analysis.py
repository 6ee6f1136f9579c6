"""The cost of intervals against rsatoolbox's pattern bootstrap, and of the largest input."""

import resource
import time

import numpy as np
from rsatoolbox.data import Dataset
from rsatoolbox.inference import eval_bootstrap_pattern
from rsatoolbox.model import ModelFixed
from rsatoolbox.rdm import calc_rdm
from scipy.spatial.distance import pdist

import symprobe
from symprobe.tasks.finite.builtin import room_map

LAYERS, UNITS, RESAMPLES = 20, 128, 1_000


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def bootstrap(layers, classes):
    """One relation, where symprobe tests four. All layers share each resample."""
    rdms = calc_rdm([Dataset(layer - layer.mean(axis=0)) for layer in layers], "correlation")
    model = ModelFixed("mdp", pdist(classes[:, None], "hamming"))
    eval_bootstrap_pattern(model, rdms, method="corr", N=RESAMPLES, boot_noise_ceil=False)


def main():
    rng = np.random.default_rng(0)
    symprobe.probe(rng.normal(size=(88, 8)), task="labyrinth-small")  # compile and import

    large = symprobe.load_task(room_map(63) + ("\n" + "." * 63))
    activations = rng.normal(size=(len(large.live), 512))
    spent = seconds(lambda: symprobe.probe(activations, task=large))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"{len(activations):,} states × 512 units: {spent:.0f} s, {peak:.1f} GB", flush=True)

    task = symprobe.load_task("labyrinth")
    layers = {str(n): rng.normal(size=(len(task.live), UNITS)) for n in range(LAYERS)}
    ours = seconds(lambda: symprobe.probe(layers, task=task))
    theirs = seconds(lambda: bootstrap(layers.values(), task.space.relations["mdp"]))
    print(
        f"{LAYERS} layers: rsatoolbox {theirs:.0f} s, ours {ours:.2f} s, ratio {theirs / ours:.0f}"
    )


if __name__ == "__main__":
    main()
