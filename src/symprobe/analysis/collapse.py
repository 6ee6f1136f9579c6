"""Notes on layers that are the same in every state."""

import pandas as pd

from symprobe.support.errors import listing


def collapse_notes(findings: pd.DataFrame) -> list[str]:
    """One for each source, however many of its layers, seeds and checkpoints are constant."""
    notes = []
    for source, own in findings.groupby("source", sort=False):
        constant = own[own.units == 0]
        if constant.empty:
            continue
        layers = constant.layer.unique()
        note = f"{source} is constant across the states in "
        note += f"{'layer' if len(layers) == 1 else 'the layers'} {listing(layers)}"
        runs = ["task", "condition", "replicate"]
        if (everyone := len(own.drop_duplicates(runs))) > 1:
            note += f", in {len(constant.drop_duplicates(runs))} of {everyone} runs"
        steps = constant.step.dropna()
        if steps.nunique() == 1:
            note += f", at step {steps.min():,}"
        elif len(steps):
            note += f", at checkpoints from step {steps.min():,} to {steps.max():,}"
        notes.append(f"{note}.")
    return notes
