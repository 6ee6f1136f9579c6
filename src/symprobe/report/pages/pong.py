"""The report of the Pong study."""

from symprobe.report import mirror
from symprobe.report.findings import standard_sections
from symprobe.report.page import Page
from symprobe.report.wording import answers, main_rows, statistics_methods
from symprobe.runs.results import Results


def page(results: Results) -> Page:
    summary, settings = results.tables["summary"], results.facts["settings"]
    scores = main_rows(results.tables["findings"]).groupby(["source", "replicate"]).score.first()
    play = [
        f"{source} scores {own.mean():.1f} on a scale from −21 to 21"
        + (
            "."
            if own.min() > 0
            else ". It plays poorly, so its findings say little about the learner."
        )
        for source, own in scores.groupby("source")
    ]
    budgets = "".join(
        f"The agent {name} trained for {steps:,} steps, in {minutes:.0f} minutes of CPU time. "
        for name, (steps, minutes) in results.facts["budgets"].items()
    )
    return Page(
        "Do DQN and PPO encode Pong's mirror symmetry?",
        [*answers(summary), *play],
        [
            *mirror.frames_sections(results.arrays),
            mirror.pairs_section(results.tables["pairs"]),
            *mirror.returns_sections(results.tables["training"]),
            *standard_sections(results),
        ],
        f"{budgets}Each agent played {settings['play.games']} games greedily with "
        f"Stable-Baselines3's preprocessing, and up to {settings['play.states']} of its states "
        "were sampled. Rows 34 to 193 of each full-size frame were flipped before resizing. The "
        "similarity of the raw frames was a "
        "control. " + statistics_methods(summary) + mirror.METHODS,
    )
