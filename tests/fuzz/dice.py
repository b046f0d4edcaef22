"""Random choices, recorded as a tree so that a failure can be made smaller.

Each generating function records its choices in a tape of its own. Replaying an edited tape runs the
same functions, so the result is again a valid query with one right answer. A missing choice counts
as 0, and 0 is always the simplest.
"""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TypeVar

T = TypeVar("T")


@dataclass
class Tape:
    label: str = ""
    choices: list[int] = field(default_factory=list)
    parts: list[Tape] = field(default_factory=list)

    def size(self) -> int:
        return sum(map(bool, self.choices)) + sum(part.size() for part in self.parts)

    def descendants(self) -> Iterator[Tape]:
        for part in self.parts:
            yield part
            yield from part.descendants()

    def simpler(self) -> Iterator[Tape]:
        """Edited copies, the boldest edits first."""
        if not self.size():
            return
        yield Tape(self.label)
        yield from (part for part in self.descendants() if part.label == self.label)
        for index, part in enumerate(self.parts):
            for edited in part.simpler():
                yield replace(self, parts=[*self.parts[:index], edited, *self.parts[index + 1 :]])
        for index, choice in enumerate(self.choices):
            if choice:
                yield replace(self, choices=[*self.choices[:index], 0, *self.choices[index + 1 :]])


class Dice:
    def __init__(self, source: random.Random | Tape) -> None:
        self.random = source if isinstance(source, random.Random) else None
        self.replayed = source if isinstance(source, Tape) else Tape()
        self.tape = Tape()

    @contextmanager
    def part(self, label: str) -> Iterator[None]:
        """Keeps the choices made inside apart, so that editing them shifts no others."""
        tape, replayed = self.tape, self.replayed
        index = sum(part.label == label for part in tape.parts)
        alike = [part for part in replayed.parts if part.label == label]
        self.replayed = alike[index] if index < len(alike) else Tape()
        self.tape = Tape(label)
        tape.parts.append(self.tape)
        yield
        self.tape, self.replayed = tape, replayed

    def below(self, limit: int) -> int:
        return self.weighted([1] * limit)

    def weighted(self, weights: Sequence[float]) -> int:
        index = len(self.tape.choices)
        if self.random:
            choice = self.random.choices(range(len(weights)), weights)[0]
        else:
            choice = self.replayed.choices[index] if index < len(self.replayed.choices) else 0
            if choice >= len(weights) or not weights[choice]:
                choice = 0
        self.tape.choices.append(choice)
        return choice

    def chance(self, probability: float) -> bool:
        return bool(self.weighted([1 - probability, probability]))

    def pick(self, options: Sequence[T]) -> T:
        return options[self.below(len(options))]

    def among(self, *options: tuple[float, T]) -> T:
        """One of the options, by weight. The first must always be possible."""
        return options[self.weighted([weight for weight, _ in options])][1]

    def shuffled(self, options: Sequence[T]) -> list[T]:
        left = list(options)
        return [left.pop(self.below(len(left))) for _ in options]
