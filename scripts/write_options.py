"""Write `api/options.pyi`, which shows editors and type checkers each function's keywords.

make options
"""

import subprocess
import sys
import textwrap
from dataclasses import fields
from pathlib import Path

from symprobe.api.keywords import keywords, options_name
from symprobe.settings.base import BaseSettings
from symprobe.settings.check import CheckSettings
from symprobe.settings.probe import ProbeSettings
from symprobe.settings.robots import DiscoverSettings, SymmetriseSettings
from symprobe.settings.task import ReduceSettings
from symprobe.settings.training import TrainSettings
from symprobe.studies.registry import STUDIES, study_settings

STUB = Path(__file__).parents[1] / "src" / "symprobe" / "api" / "options.pyi"
COMMANDS = (
    ProbeSettings(),
    ReduceSettings(),
    DiscoverSettings(),
    SymmetriseSettings(),
    CheckSettings(),
    TrainSettings(),
)
HEAD = """# Generated from the settings by `make options`. Do not edit.

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, TypeAlias, TypedDict

import numpy as np

from symprobe.settings.base import BaseSettings
from symprobe.support.arrays import Array
from symprobe.symmetry.files import Generators
from symprobe.tasks.finite.load import Observations
from symprobe.tasks.robots.layout import LayoutLike

Integer: TypeAlias = int | np.integer
Real: TypeAlias = float | np.floating | np.integer
"""


def typed_dicts(name, alternatives, written, skipped=()):
    """Adds this TypedDict to `written`, after those of its bases and of the groups within it."""
    for settings in alternatives:
        for entry in fields(settings):
            if isinstance(group := getattr(settings, entry.name), BaseSettings):
                typed_dicts(options_name(type(group)), [group], written)
    entries = {}
    for keyword in keywords(alternatives):
        if keyword.name not in skipped:
            text = "\n    ".join(textwrap.wrap(keyword.help, 88))
            entries[keyword.name] = f'    {keyword.name}: {keyword.annotation}\n    """{text}"""'
    bases, inherited = [], set()
    for base in type(alternatives[0]).__mro__[1:]:
        if base not in (BaseSettings, object):
            own = {}
            shared = typed_dicts(options_name(base), [base()], own)
            is_new = options_name(base) != name and inherited.isdisjoint(shared)
            if is_new and len(shared) > 1 and shared.items() <= entries.items():
                written |= own
                bases.append(options_name(base))
                inherited |= shared.keys()
    lines = [text for keyword, text in entries.items() if keyword not in inherited] or ["    ..."]
    written[name] = "\n".join(
        [f"class {name}({', '.join(bases) or 'TypedDict'}, total=False):", *lines]
    )
    return entries


def stub():
    written = {}
    for settings in COMMANDS:
        typed_dicts(options_name(type(settings)), [settings], written, skipped=["algorithm"])
    typed_dicts("StudyOptions", [study_settings(name, {}) for name in STUDIES], written)
    formatter = [sys.executable, "-m", "ruff", "format", "--stdin-filename", STUB]
    text = "\n\n".join([HEAD, *written.values()])
    return subprocess.check_output(formatter, input=text, encoding="utf-8")


if __name__ == "__main__":
    STUB.write_text(stub(), encoding="utf-8")
