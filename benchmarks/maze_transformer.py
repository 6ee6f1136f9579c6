"""The positive control of the language-model study: a small transformer that does the task.

    python benchmarks/maze_transformer.py results/maze-transformer

It learns to read the tree in the `paths` format under any numbering and goal. The study is then run
on it, and on the same network before training, as on any other model.
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch
from tokenizers import Regex, Tokenizer, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

import symprobe
from symprobe.llm.puzzle import Puzzle

LEVELS, NODES = 4, 15
LEAVES = range(NODES // 2, NODES)
BATCH, QUESTIONS, STEPS = 32, 12, 1200
PARTIAL_STEPS = 600  # those on parts of the maze
WINDOW = 100
# A number, a whole path and the cue are one token each. All other text is dropped.
TOKEN = r"\d+|Start|move:|(?:North|South|East|West)(?:-\w+)*"
UNSCORED = -100


class Lessons:
    """The tree under new numberings, each followed by questions about random nodes and goals."""

    def __init__(self):
        puzzles = [Puzzle(symprobe.tree_task(LEVELS, goal=leaf), "paths", 0) for leaf in LEAVES]
        paths = dict(puzzles[0].graph.paths())
        names = ["-".join(paths[number]) or "Start" for number in puzzles[0].numbers]
        words = [*map(str, range(1, NODES + 1)), *names, "East", "West", "move:", "?"]
        self.vocabulary = {word: index for index, word in enumerate(words)}
        self.paths = np.array([self.vocabulary[name] for name in names])
        self.moves = np.full((NODES, NODES), UNSCORED)  # by goal and node
        for puzzle in puzzles:
            live = puzzle.task.live
            best = puzzle.task.solution.optimal[live].argmax(axis=1)
            self.moves[puzzle.goal, live] = [self.vocabulary[puzzle.directions[a]] for a in best]

    def tokenizer(self):
        tokenizer = Tokenizer(models.WordLevel(self.vocabulary, unk_token="?"))
        tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(TOKEN), "removed", invert=True)
        return PreTrainedTokenizerFast(tokenizer_object=tokenizer)

    def draw(self, rng, listed):
        """Tokens and targets. From whole mazes and moves alone, it does not start to learn.

        So only `listed` nodes are in the maze, and there are two hints: in the maze, a path's
        target is its node, and in a question, a node's target is its path.
        """
        number, order = rng.permutation(NODES), rng.permutation(NODES)[:listed]
        leaves = order[np.isin(order, LEAVES)]
        node, goal = (
            rng.choice(order, QUESTIONS),
            rng.choice(leaves if len(leaves) else order, QUESTIONS),
        )
        cue = np.full(QUESTIONS, self.vocabulary["move:"])
        maze = np.column_stack([number[order], self.paths[order]]).ravel()
        questions = np.column_stack([number[node], number[goal], cue]).ravel()
        answers = np.column_stack([self.paths[node], self.paths[goal], self.moves[goal, node]])
        hints = np.column_stack([np.full(listed, UNSCORED), number[order]]).ravel()
        return np.r_[maze, questions], np.r_[hints, answers.ravel()]


def train(model, lessons):
    rng, right = np.random.default_rng(0), []
    optimiser = torch.optim.AdamW(model.parameters(), 3e-3, betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / 50, 1, (STEPS - step) / 400)
    )
    for step in range(1, STEPS + 1):
        listed = rng.integers(2, NODES) if step <= PARTIAL_STEPS else NODES
        batch = torch.tensor(np.array([lessons.draw(rng, listed) for _ in range(BATCH)]))
        tokens, targets = batch.unbind(dim=1)
        logits = model(tokens, use_cache=False).logits
        loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), targets.flatten())
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        moves = (tokens == lessons.vocabulary["move:"]) & (targets != UNSCORED)
        right.append((logits.argmax(dim=2) == targets)[moves].float().mean().item())
        if step % WINDOW == 0:
            share, seconds = np.mean(right[-WINDOW:]), time.process_time()
            print(f"step {step}: loss {loss:.3f}, {share:.1%} right, {seconds:.0f} s", flush=True)


def main(out):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    lessons = Lessons()
    config = LlamaConfig(
        vocab_size=len(lessons.vocabulary),
        hidden_size=64,
        intermediate_size=96,
        num_hidden_layers=3,
        num_attention_heads=2,
        initializer_range=0.06,
    )
    model = LlamaForCausalLM(config)
    print(f"{model.num_parameters():,} parameters")
    folders = [out / "untrained", out / "trained"]
    model.save_pretrained(folders[0])
    train(model, lessons)
    model.save_pretrained(folders[1])
    for folder in folders:
        lessons.tokenizer().save_pretrained(folder)
    outcome = symprobe.study("llm", out / "study", model=folders, formats="paths", readout="answer")
    shown = ["source", "layer", "relation", "effect", "low", "high", "verdict", "navigation"]
    print(outcome.summary[shown].round(2).to_string(index=False))


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "results/maze-transformer"))
