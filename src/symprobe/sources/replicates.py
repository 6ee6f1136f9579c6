"""Several sources as replicates of one."""

from collections.abc import Sequence
from dataclasses import replace

from symprobe.analysis.representation import Representation
from symprobe.sources.source import Source
from symprobe.support.errors import SymprobeError


def as_replicates(read: Sequence[Source]) -> list[Source]:
    """One source, with a replicate for each. Single layers named after files share one name."""
    everyone = [found for source in read for found in source.representations]
    sources = {found.source for found in everyone}
    if any(len({found.source for found in source.representations}) > 1 for source in read):
        raise SymprobeError(
            "A study's folder holds several learners, and pools their seeds itself."
        )
    name = min(sources) if len(sources) == 1 else "pooled"
    layers = [set(found.layers) for found in everyone]
    rename = all(len(own) == 1 for own in layers) and len(set.union(*layers)) > 1
    if not rename and not set.intersection(*layers):
        raise SymprobeError("The sources have no layer in common, so they cannot be pooled.")

    def replicate(number: int, found: Representation, several: bool) -> Representation:
        label = found.source if len(sources) == len(read) else str(number)
        if rename:
            (old,) = found.layers
            surrogates = [{"activations": null[old]} for null in found.surrogates]
            found = replace(found, layers={"activations": found.layers[old]}, surrogates=surrogates)
        return replace(
            found, source=name, replicate=f"{label}/{found.replicate}" if several else label
        )

    pooled = []
    for number, source in enumerate(read):
        several = len({(r.source, r.replicate) for r in source.representations}) > 1
        pooled.append(
            replace(
                source,
                representations=[replicate(number, r, several) for r in source.representations],
            )
        )
    return pooled
