"""Reading all states of a prompt against one forward pass per state, and decoys at these sizes."""

import sys
import time

import numpy as np
import pandas as pd
import torch

from symprobe.analysis.measurement import Measurer
from symprobe.analysis.model.estimate import pool
from symprobe.analysis.representation import Representation
from symprobe.analysis.simulation.battery import Simulation
from symprobe.analysis.simulation.codes import ROUGH, decoys, symmetric_codes
from symprobe.analysis.verdict import verdict
from symprobe.llm.hidden_states import Reader
from symprobe.llm.loading import load_model, load_tokenizer
from symprobe.llm.puzzle import encode_puzzle
from symprobe.settings.analysis import AnalysisSettings
from symprobe.studies.llm.recipe import puzzles
from symprobe.studies.llm.settings import PromptStudy

DRAWS, UNITS, EFFECT = 40, 576, 0.2


def speed():
    settings = PromptStudy(seeds=1)
    tokenizer, model = load_tokenizer(settings.model[0]), load_model(settings.model[0], "cpu")
    reader, totals = Reader(model, settings.batch_size), np.zeros(2)
    print(f"{'format':16}{'tokens':>7}{'plain, s':>10}{'ours, s':>9}{'ratio':>7}")
    for (style, _), puzzle in puzzles(settings).items():
        prompts = puzzle.prompts(settings.preamble)
        encoded = encode_puzzle(tokenizer, prompts, puzzle.directions, "goal", chat=False)
        reader.read(encoded)  # checks the shortcut, which a study does only once or twice
        start = time.process_time()
        with torch.inference_mode():
            for ids in encoded.ids:
                model(torch.tensor([ids]), output_hidden_states=True)
        middle = time.process_time()
        reader.read(encoded)
        slow, fast = middle - start, time.process_time() - middle
        totals += slow, fast
        print(f"{style:16}{len(ids):7}{slow:10.1f}{fast:9.2f}{slow / fast:7.1f}", flush=True)
    print(f"{'all':23}{totals[0]:10.1f}{totals[1]:9.2f}{totals[0] / totals[1]:7.1f}")


def calibration(task):
    """Each draw pools ten relabellings, as the study does."""
    rng, rows = np.random.default_rng(0), []
    posed = list(puzzles(PromptStudy(task=task, formats=("edges-shuffled",))).values())
    spaces = [p.space([len(str(n)) for n in p.numbers[p.task.live]]) for p in posed]
    settings = AnalysisSettings(relations=("mdp", "policy"))
    measurers, kinds = [Measurer(settings) for _ in spaces], []
    for space in spaces:
        own = decoys(space)
        own["planted mdp"] = symmetric_codes(space, space.relation("mdp"), EFFECT)[ROUGH]
        kinds.append(own)
    for name in (name for name in kinds[0] if all(name in own for own in kinds)):
        found = []
        for measure, space, own in zip(measurers, spaces, kinds, strict=True):
            layers = {str(draw): own[name].draw(rng, UNITS) for draw in range(DRAWS)}
            found.append(measure(Representation(space.states, layers), space))
        for relation in settings.relations:
            estimates = [[own[draw, relation].estimate for draw in layers] for own in found]
            usable = [draws for draws in estimates if all(draws)]
            if usable and (relation not in kinds[0][name].knows or name == "planted mdp"):
                pooled = [pool(list(draw)) for draw in zip(*usable, strict=True)]
                hits = [verdict(one.interval(), one.p) == "encoded" for one in pooled]
                rows.append({"code": name, "relation": relation, "encoded": f"{np.mean(hits):.0%}"})
    leftover = np.mean([Simulation(own, settings).comparison.leftover("mdp") for own in spaces])
    print(f"\n{task}: the controls leave {leftover:.1%} of mdp")
    table = pd.DataFrame(rows).pivot_table("encoded", "code", "relation", "first", sort=False)
    print(table.fillna("–").to_string())


if __name__ == "__main__":
    torch.set_num_threads(1)
    if "--decoys" not in sys.argv:
        speed()
    if "--speed" not in sys.argv:
        calibration("tree")
        calibration("room-small")
