"""A language model reads a maze in several formats (Section 5, Appendices G.4 and H)."""

from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import loky
import numpy as np
import pandas as pd

from symprobe.analysis.representation import Representation
from symprobe.llm.formats import FORMATS, NEED_A_TREE
from symprobe.llm.prompts import Puzzle
from symprobe.probing import Probe
from symprobe.runs.jobs import Job, Workspace, finished, job_folder
from symprobe.runs.outcome import Outcome
from symprobe.sources.source import Source
from symprobe.studies.curves import training_table
from symprobe.studies.llm.settings import Settings
from symprobe.support.errors import SymprobeError
from symprobe.support.extras import require
from symprobe.support.files import read_arrays, write_arrays
from symprobe.tasks.finite.load import load_task
from symprobe.tasks.finite.task import Task
from symprobe.tasks.finite.tree import tree_task


def task_of(settings: Settings, seed: int) -> Task:
    """In the tree, the goal visits the leaves in turn."""
    if settings.task != "tree":
        return load_task(settings.task)
    leaves = 2 ** (settings.levels - 1)
    return tree_task(settings.levels, goal=leaves - 1 + seed % leaves)


def puzzles(settings: Settings) -> dict[tuple[str, int], Puzzle]:
    tasks = [task_of(settings, seed) for seed in range(settings.seeds)]
    is_tree = Puzzle(tasks[0], "json", 0).graph.is_tree
    styles = settings.formats or [name for name in FORMATS if is_tree or name not in NEED_A_TREE]
    return {
        (s, seed): Puzzle(tasks[seed], s, seed)
        for s, seed in product(styles, range(settings.seeds))
    }


def jobs(settings: Settings, run: Path) -> list[Job]:
    """The models take turns, since each uses all cores or all GPUs."""
    require("llm")
    puzzles(settings)
    if not settings.model or len(set(settings.model)) < len(settings.model):
        raise SymprobeError("Give one or more different models with --model.")
    listed = [Job("check", partial(_check, settings))]
    for number, model in enumerate(settings.model, 1):
        listed.append(Job(f"model-{number}", partial(_read, model, settings), (listed[-1].name,)))
    return listed


def outcome(settings: Settings, run: Path) -> Outcome:
    short = [Path(model).name for model in settings.model]
    names = short if len(set(short)) == len(short) else settings.model
    folders = {
        name: job_folder(run, f"model-{n}")
        for n, name in enumerate(names, 1)
        if finished(run, f"model-{n}")
    }
    if not folders:
        raise SymprobeError("No model has finished yet. Run the study's command again to go on.")
    known = task_of(settings, 0).space.relations
    wanted = tuple(name for name in settings.analysis.relations if name != "depth" or name in known)
    probe, posed, rows = Probe(replace(settings.analysis, relations=wanted)), puzzles(settings), []
    for name, folder in folders.items():
        for number, ((style, seed), puzzle) in enumerate(posed.items()):
            stored, _ = read_arrays(folder / f"{number}.safetensors")
            *blocks, last = stored["states"]
            layers = {str(depth): block for depth, block in enumerate(blocks, 1)}
            layers[f"{len(blocks) + 1} normed"] = last  # the last state comes after the final norm
            space, competence = puzzle.space(stored["tokens"]), puzzle.competence(stored["logits"])
            found = Representation(space.states, layers, name, style, str(seed), details=competence)
            probe.add(Source([found], space))
            identity = {"source": name, "task": space.name, "condition": style}
            rows.append({**identity, "replicate": str(seed), **competence})
    example = next(iter(posed.values())).prompts(settings.preamble)[0].text
    tables = {"training": training_table([pd.DataFrame(rows)])}
    return probe.outcome("llm", tables, facts={"example": example})


def _check(settings: Settings, workspace: Workspace) -> None:
    from symprobe.llm.model import check_model

    for model in settings.model:
        check_model(model)


def _read(name: str, settings: Settings, workspace: Workspace) -> None:
    import torch

    from symprobe.llm.model import LanguageModel

    torch.set_num_threads(loky.cpu_count(only_physical_cores=True))
    model, posed = LanguageModel.load(name), list(puzzles(settings).values())
    # All prompts are encoded first, so that one that is too long stops the work at once.
    encoded = [
        model.encode(
            p.prompts(settings.preamble), p.directions, settings.readout, settings.chat_template
        )
        for p in posed
    ]
    longest = max(encoded, key=lambda prompts: len(prompts.ids[0]))
    batch_size = model.safe_batch_size(longest, settings.batch_size)
    for number, (puzzle, prompts) in enumerate(zip(posed, encoded, strict=True)):
        if not (path := workspace.folder / f"{number}.safetensors").exists():
            states, logits = model.read(prompts, batch_size)
            tokens = np.array(
                [model.token_count(f" {n}") for n in puzzle.numbers[puzzle.task.live]]
            )
            write_arrays(path, {"states": states, "logits": logits, "tokens": tokens})
        workspace.progress(number + 1, len(posed))
