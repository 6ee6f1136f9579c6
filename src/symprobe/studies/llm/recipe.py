"""A language model reads a maze in several formats (Section 5, Appendices G.4 and H)."""

from dataclasses import replace
from functools import partial

import loky
import numpy as np
import pandas as pd

from symprobe.analysis.representation import Representation
from symprobe.llm.puzzle import FORMATS, NEED_A_TREE, Puzzle, encode_puzzle, token_count
from symprobe.probing import Probe
from symprobe.runs.jobs import Job, JobFolders, Workspace
from symprobe.runs.outcome import Outcome
from symprobe.sources.names import layers_of, model_names
from symprobe.sources.source import Source
from symprobe.studies.llm.settings import PromptStudy
from symprobe.studies.summaries import training_table
from symprobe.support.errors import SymprobeError
from symprobe.support.extras import require
from symprobe.support.files import read_arrays, write_arrays
from symprobe.tasks.finite.builtin import tree_task
from symprobe.tasks.finite.load import load_task
from symprobe.tasks.finite.task import Task


def task_of(settings: PromptStudy, seed: int) -> Task:
    """In the tree, the goal visits the leaves in turn."""
    if settings.task != "tree":
        return load_task(settings.task)
    leaves = 2 ** (settings.levels - 1)
    return tree_task(settings.levels, goal=leaves - 1 + seed % leaves)


def puzzles(settings: PromptStudy) -> dict[tuple[str, int], Puzzle]:
    tasks = [task_of(settings, seed) for seed in range(settings.seeds)]
    is_tree = Puzzle(tasks[0], "json", 0).graph.is_tree
    styles = settings.formats or [name for name in FORMATS if is_tree or name not in NEED_A_TREE]
    return {(s, seed): Puzzle(task, s, seed) for s in styles for seed, task in enumerate(tasks)}


def jobs(settings: PromptStudy) -> list[Job]:
    """The models take turns, since each uses all cores or all GPUs."""
    require("llm")
    puzzles(settings)
    if not settings.model or len(set(settings.model)) < len(settings.model):
        raise SymprobeError("Give one or more different models with --model.")
    listed = [Job("check", partial(_fetch, settings), downloads=True)]
    for number, model in enumerate(settings.model, 1):
        work, memory = partial(_read, model, settings), partial(_memory_gb, model, settings)
        listed.append(Job(f"model-{number}", work, (listed[-1].name,), memory_gb=memory))
    return listed


def outcome(settings: PromptStudy, folder_of: JobFolders) -> Outcome:
    names = enumerate(model_names(settings.model), 1)
    folders = {name: folder for n, name in names if (folder := folder_of(f"model-{n}"))}
    if not folders:
        raise SymprobeError("No model has finished yet. Run the study's command again to go on.")
    known = task_of(settings, 0).space.relations
    wanted = tuple(name for name in settings.analysis.relations if name != "depth" or name in known)
    probe, posed, rows = Probe(replace(settings.analysis, relations=wanted)), puzzles(settings), []
    for name, folder in folders.items():
        for number, ((style, seed), puzzle) in enumerate(posed.items()):
            stored, _ = read_arrays(folder / f"{number}.safetensors")
            layers = layers_of(stored["states"])
            space, competence = puzzle.space(stored["tokens"]), puzzle.competence(stored["logits"])
            found = Representation(space.states, layers, name, style, str(seed), details=competence)
            probe.add(Source([found], space))
            identity = {"source": name, "task": space.name, "condition": style}
            rows.append({**identity, "replicate": str(seed), **competence})
    example = next(iter(posed.values())).prompts(settings.preamble)[0].text
    tables = {"training": training_table([pd.DataFrame(rows)])}
    return probe.outcome("llm", tables, facts={"example": example})


def _fetch(settings: PromptStudy, workspace: Workspace) -> None:
    """Here, stop early if a model would not fit. For a cluster's nodes, download the models."""
    from symprobe.llm import loading

    for model in settings.model:
        if workspace.on_cluster:
            loading.download(model)
        else:
            loading.fitting_dtype(model, workspace.device, four_bit=settings.four_bit)


def _memory_gb(name: str, settings: PromptStudy, device: str) -> float:
    from symprobe.llm import loading

    return loading.host_gb(name, device, four_bit=settings.four_bit)


def _read(name: str, settings: PromptStudy, workspace: Workspace) -> None:
    import torch

    from symprobe.llm import loading
    from symprobe.llm.hidden_states import Reader

    if workspace.on_cluster:
        name = loading.without_network(name)
    else:
        torch.set_num_threads(loky.cpu_count(only_physical_cores=True))
    posed = list(puzzles(settings).values())
    tokenizer = loading.load_tokenizer(name)
    how = settings.readout, settings.chat_template
    encoded = [
        encode_puzzle(tokenizer, puzzle.prompts(settings.preamble), puzzle.directions, *how)
        for puzzle in posed
    ]
    model = loading.load_model(name, workspace.device, four_bit=settings.four_bit)
    reader = Reader(model, settings.batch_size)
    # The longest first: if it is too long, the work stops at once, and its check serves the others.
    order = sorted(range(len(posed)), key=lambda number: -max(map(len, encoded[number].ids)))
    for done, number in enumerate(order, 1):
        if not (path := workspace.folder / f"{number}.safetensors").exists():
            states, logits = reader.read(encoded[number])
            nodes = posed[number].numbers[posed[number].task.live]
            tokens = np.array([token_count(tokenizer, f" {node}") for node in nodes])
            write_arrays(path, {"states": states, "logits": logits, "tokens": tokens})
        workspace.progress(done, len(posed))
