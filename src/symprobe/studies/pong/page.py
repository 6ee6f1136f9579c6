"""The report of the Pong study."""

from symprobe.report.answers import answer_page
from symprobe.report.findings import findings_page
from symprobe.report.page import Page, Results
from symprobe.report.parts.agents import frames_section, pairs
from symprobe.report.tables import lead_rows, main_rows
from symprobe.report.training import returns_section


def page(results: Results) -> Page:
    settings, rows = results.facts["settings"], lead_rows(results.summary)
    scores = main_rows(results.findings).groupby(["source", "replicate"]).score.first()
    play = [
        f"{source} scores {own.mean():.1f} on a scale from −21 to 21."
        + " It plays poorly, so its findings say little about the learner." * int(own.min() <= 0)
        for source, own in scores.groupby("source")
    ]
    on_gpu = results.facts.get("gpu_minutes", {})
    budgets = "".join(
        f"The agent {name} trained for {steps:,} steps, in {minutes:.0f} minutes of CPU time"
        + (f" and {on_gpu[name]:.0f} on a GPU. " if name in on_gpu else ". ")
        for name, (steps, minutes) in results.facts["budgets"].items()
    )
    own = Page(
        "Do DQN and PPO encode Pong's mirror symmetry?",
        play,
        [frames_section(results.arrays), returns_section(results.training)],
        f"{budgets}Each agent played {settings['play.games']} games greedily with "
        f"Stable-Baselines3's preprocessing, and up to {settings['play.states']} of its states "
        "were sampled. Rows 34 to 193 of each full-size frame were flipped before resizing. The "
        "similarity of the raw frames was a control.",
    )
    head = answer_page(results, rows, rows.condition == "")
    return head + findings_page(results, rows, own + pairs(results))
