"""Prompts as a model's tokens, with the position at which each is read."""

from collections.abc import Iterator, Sequence
from itertools import groupby, takewhile
from typing import Any, NamedTuple

from symprobe.support.errors import SymprobeError


class Encoded(NamedTuple):
    """Token ids per prompt, the position to read in each, and the first token of each answer."""

    ids: list[list[int]]
    positions: list[int]
    answers: list[int]

    def take(self, rows: Sequence[int]) -> "Encoded":
        return Encoded([self.ids[r] for r in rows], [self.positions[r] for r in rows], self.answers)


def encode_texts(tokenizer: Any, texts: Sequence[str], chat: bool) -> Encoded:
    """Each is read at its last token, and not at an end mark that the tokenizer appends."""
    shown = [as_turn(tokenizer, text) if chat else text for text in texts]
    ids = tokenized(tokenizer, shown, chat).input_ids
    if empty := [text for text, own in zip(texts, ids, strict=True) if not own]:
        raise SymprobeError(f"The model's tokenizer makes no tokens of the prompt {empty[0]!r}.")
    return Encoded(ids, [len(own) - 1 for own in ids], [])


def check_length(config: Any, tokens: Sequence[Sequence[int]]) -> None:
    limit, longest = getattr(config, "max_position_embeddings", 0), max(map(len, tokens))
    if limit and 0 < limit < longest:
        raise SymprobeError(
            f"A prompt has {longest:,} tokens, and the model takes {limit:,}. Use shorter prompts, "
            "or another model."
        )


def batches(tokens: Sequence[Sequence[int]], most: int, most_tokens: int) -> Iterator[list[int]]:
    """Rows of prompts that have one length, so that nothing depends on padding."""
    lengths = list(map(len, tokens))
    by_length = sorted(range(len(lengths)), key=lengths.__getitem__)
    for length, group in groupby(by_length, lengths.__getitem__):
        alike, size = list(group), max(min(most_tokens // length, most), 1)
        yield from (alike[start : start + size] for start in range(0, len(alike), size))


def common_start(sequences: Sequence[Sequence[int]]) -> list[int]:
    columns = zip(*sequences, strict=False)
    return [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]


def tokenized(tokenizer: Any, texts: Sequence[str], chat: bool, **wanted: bool) -> Any:
    # A chat template brings its own special tokens.
    tokens = tokenizer(
        texts, add_special_tokens=not chat, return_special_tokens_mask=True, **wanted
    )
    for ids, added in zip(tokens.input_ids, tokens.special_tokens_mask, strict=True):
        while ids and added[len(ids) - 1]:
            ids.pop()
    return tokens


def as_turn(tokenizer: Any, text: str) -> str:
    if not tokenizer.chat_template:
        raise SymprobeError(
            f"{tokenizer.name_or_path} has no chat template. Leave out --chat-template."
        )
    turn = [{"role": "user", "content": text}]
    return str(tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True))
