"""Write docs/glossary.md, from the terms that reports explain and those that only the manual uses.

make options
"""

from pathlib import Path

from symprobe.report.terms import GLOSSARY

PAGE = Path(__file__).parents[1] / "docs" / "glossary.md"
HEAD = """<!-- Written by `make options` from report/terms.py. Do not edit. -->

# Glossary

Reports explain these terms in the same words where they use them. [Concepts](concepts.md)
introduces the main ones with pictures.
"""
IN_THE_MANUAL = {
    "code": "A way of representing states, such as a code for place. Simulated codes test the "
    "method, because the right verdict for them is known.",
    "finite task": "A task whose states can all be listed, such as a maze, so that it can be "
    "solved exactly.",
    "image": "What a symmetry turns a state or an action into.",
    "layer": "A set of units that is analysed together: a layer of a network, or a brain region.",
    "representation": "The activity of one or more layers in each state.",
    "source": "Whatever a representation is read from: an agent, a table or a recording.",
    "study": "A built-in experiment, which trains or runs its own models and then probes them.",
    "the paper": "Halvagal, Lee and Chung (2026), arXiv:2606.01868, whose experiments symprobe "
    "implements.",
    "the zoo": "RL Baselines3 Zoo, a collection of trained Stable-Baselines3 agents with the "
    "scripts that trained them.",
    "unit": "One neuron, voxel or channel, whether artificial or recorded.",
}


def glossary() -> str:
    parts = [HEAD]
    for heading, terms in (GLOSSARY | {"In the manual": IN_THE_MANUAL}).items():
        rows = "".join(f"| {term} | {meaning} |\n" for term, meaning in terms.items())
        parts.append(f"## {heading}\n\n| Term | Meaning |\n|---|---|\n{rows}")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(glossary(), encoding="utf-8")
