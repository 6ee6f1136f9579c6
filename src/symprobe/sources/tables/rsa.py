"""rsatoolbox's `RDMs` and `Dataset`. Their descriptors are read as a table's columns are."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from symprobe.settings.probe import ProbeSettings
from symprobe.sources.source import Source
from symprobe.sources.tables.arrays import read_mapping
from symprobe.sources.tables.frames import read_frame
from symprobe.sources.tables.roles import LAYER, groups_rows, is_named
from symprobe.support.arrays import Array
from symprobe.support.errors import SymprobeError, listing
from symprobe.support.tables import column_name
from symprobe.support.tables.ids import as_ids
from symprobe.tasks.domain import Domain

SQUARED = ("squared", "correlation", "cosine", "crossnobis", "poisson")  # in a measure's name


def read_dataset(data: Any, name: str, domain: Domain, settings: ProbeSettings) -> list[Source]:
    ids = _states(data.obs_descriptors, name, domain, settings)
    entries = {
        key: np.broadcast_to(as_ids(np.atleast_1d(own)), len(ids))
        for key, own in (data.descriptors | data.obs_descriptors).items()
        if groups_rows(key, settings.table) and np.size(own) in (1, len(ids))
    }
    entries |= {settings.table.state: ids, name: data.measurements}
    if hasattr(data, "time_descriptors"):
        entries["time"] = data.time_descriptors["time"]
    return read_mapping(entries, name, domain, settings)


def read_rdms(rdms: Any, name: str, domain: Domain, settings: ProbeSettings) -> list[Source]:
    """Matrices that are not told apart as subjects, sessions or regions each become a layer."""
    ids, table = _states(rdms.pattern_descriptors, name, domain, settings), settings.table
    described = pd.DataFrame({key: as_ids(own) for key, own in rdms.rdm_descriptors.items()})
    layers = [key for key in described if is_named(column_name(key), f"{LAYER}|roi")]
    layers = list(table.layer) or layers
    groups = [key for key in described if groups_rows(key, table) and key not in layers]
    if described.assign(_=0).duplicated(["_", *groups, *layers]).any():
        telling = [key for key in described if described[key].is_unique]
        layers.append(min(telling, key=lambda key: key == "index"))
    labels = described[[*groups, *layers]].loc[np.repeat(described.index, len(ids))]
    matrices = rdms.get_matrices().reshape(-1, len(ids))
    frame = labels.reset_index(drop=True).assign(**{table.state: np.tile(ids, len(described))})
    frame = pd.concat([frame, pd.DataFrame(matrices, columns=ids)], axis=1)
    is_squared = any(word in (rdms.dissimilarity_measure or "").lower() for word in SQUARED)
    matrix = table.matrix or ("squared" if is_squared else None)
    table = replace(table, layer=tuple(layers), matrix=matrix)
    return read_frame(frame, name, domain, replace(settings, table=table))


def _states(
    described: Mapping[str, Any], name: str, domain: Domain, settings: ProbeSettings
) -> Array:
    """The descriptor that is named as the states are, or else the only one that holds their ids."""
    known = {*domain.space.states, *domain.space.listed}
    named = [key for key in described if column_name(key) == column_name(settings.table.state)]
    fitting = [
        key
        for key, own in described.items()
        if known.issuperset(as_ids(own)) and not groups_rows(key, settings.table)
    ]
    if len(chosen := named or [key for key in fitting if key != "index"] or fitting) != 1:
        raise SymprobeError(
            f"Say which descriptor of {name} holds the states' ids, with table={{'state': ...}}. "
            f"It has {listing(described)}, and ids look like {listing(domain.space.states[:3])}."
        )
    return as_ids(described[chosen[0]])
