"""Results that earlier releases stored, brought to today's form as they are read."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

Tables: TypeAlias = dict[str, pd.DataFrame]
Facts: TypeAlias = dict[str, Any]

# Format 1 did not list the optional parts of a probe's report. Each had a table of its own.
PARTS_BY_TABLE = {"agreement": "agreement", "samples": "recording", "pairs": "pairs"}
# What release 0.1.0 did, under the names of settings that its studies did not have yet.
TRAINING_IN_FORMAT_1 = {
    "reward_noise": 0.0,
    "give_up_after": 0,
    "dqn.weight_decay": 0.01,
    "ppo.weight_decay": 0.01,
    "ppo.kl_ends": "round",
    "ppo.terminal_time_outs": False,
}
IMPLIED_BY_FORMAT_1 = {
    "labyrinth": TRAINING_IN_FORMAT_1 | {"ppo_crop": 0},
    "objective": TRAINING_IN_FORMAT_1 | {"sarsa.weight_decay": 0.01, "sarsa.time_limit": 0},
}


def migrated(version: int, kind: str, tables: Tables, facts: Facts) -> tuple[Tables, Facts]:
    if version < 2:
        tables, facts = _from_format_1(kind, tables, facts)
    if version < 3:
        tables, facts = _from_format_2(tables, facts)
    return tables, facts


def migrated_settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Before there were panels, 4,096 states were the most, so that choice meant no sampling."""
    if any(name.endswith("panel_size") for name in stored):
        return dict(stored)
    return {
        name: value
        for name, value in stored.items()
        if not (name.endswith("max_states") and value == 4096)
    }


def _from_format_1(kind: str, tables: Tables, facts: Facts) -> tuple[Tables, Facts]:
    """Its verdicts stay as they were given. What it did not measure is empty."""
    if kind == "probe":
        facts = facts | {"parts": [part for name, part in PARTS_BY_TABLE.items() if name in tables]}
    if kind == "check":
        marks = tables["decoys"].holds_it.map({True: "partly", False: ""})
        tables["decoys"] = tables["decoys"].assign(mark=marks)
        tables["power"] = tables["power"].assign(power=np.nan, cannot_tell="")
    for name in tables.keys() & {"findings", "summary"}:
        words = dict.fromkeys(("form", "learned", "follows", "cannot_tell"), "")
        numbers = dict.fromkeys(("coincidence", "separation", "loud_share", "encoded_in"), np.nan)
        tables[name] = tables[name].assign(**words, **numbers)
    return tables, facts


def _from_format_2(tables: Tables, facts: Facts) -> tuple[Tables, Facts]:
    """Its effects were regression coefficients. They stay, marked as no shares."""
    for name in tables.keys() & {"findings", "summary"}:
        tables[name] = tables[name].assign(needs="", earlier_measure=True)
    if "power" in tables:
        tables["power"] = tables["power"].assign(smooth_power=np.nan)
    if "cells" in tables:
        tables["cells"] = tables["cells"].assign(expected=np.nan)
    return tables, facts | {"earlier_measure": bool(tables.keys() & {"findings", "power"})}
