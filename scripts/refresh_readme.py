"""Run the README's example commands, and write their answers below them.

python scripts/refresh_readme.py
"""

import re
import shlex
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
EXAMPLE = re.compile(r"```bash\n(?P<command>symprobe [^\n]*)\n```\n\n```text\n(?P<answer>[^`]*)```")


def answer_in(printed: str) -> str:
    """The sentences with which a command's output begins, wrapped for the README."""
    sentences = printed.split("\n\n")[0]
    return "".join(textwrap.fill(line, 80) + "\n" for line in sentences.splitlines())


def refresh(folder: str) -> None:
    def run(*arguments: str | Path) -> str:
        return subprocess.check_output([sys.executable, *arguments], cwd=folder, text=True)

    def refreshed(example: re.Match[str]) -> str:
        answer = answer_in(run("-m", *shlex.split(example["command"])))
        return f"```bash\n{example['command']}\n```\n\n```text\n{answer}```"

    run(ROOT / "scripts" / "write_examples.py")
    README.write_text(EXAMPLE.sub(refreshed, README.read_text(encoding="utf-8")), encoding="utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        refresh(scratch)
