"""Printing figures as Markdown tables, and comparing them with those of the baseline."""

from __future__ import annotations

import statistics
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import ClassVar

Cell = float | str
# The cells that are compared between builds, by the table's title and then by row and column.
Figures = dict[str, dict[str, Cell]]


class Table:
    """Prints Markdown, a row at a time. The columns named in `compared` hold Freshet's own figures."""

    recorded: ClassVar[Figures] = {}

    def __init__(self, title: str, *headings: str, compared: Sequence[str] = (), width: int = 54) -> None:
        self.title, self.headings, self.compared = title, headings[1:], compared
        self.widths = [width, *(max(len(heading), 10) for heading in headings[1:])]
        print(f"\n{title}\n")
        self.print_row(*headings)
        self.print_row("-" * self.widths[0], *("-" * (width - 1) + ":" for width in self.widths[1:]))

    def row(self, name: str, *cells: Cell) -> None:
        self.print_row(name, *cells)
        for heading, cell in zip(self.headings, cells, strict=True):
            if heading in self.compared and cell != "":
                label = name if heading == "Freshet" else f"{name}: {heading}"
                Table.recorded.setdefault(self.title, {})[label] = cell

    def print_row(self, name: str, *cells: Cell) -> None:
        texts = (figure(cell).rjust(width) for cell, width in zip(cells, self.widths[1:], strict=True))
        print(f"| {name.ljust(self.widths[0])} | {' | '.join(texts)} |", flush=True)


@contextmanager
def recording() -> Iterator[Figures]:
    """Collects the figures of the tables that the block prints."""
    Table.recorded = {}
    yield Table.recorded


def over(limit: float) -> str:
    return f"> {figure(limit)}"


def figure(cell: Cell) -> str:
    if isinstance(cell, str):
        return cell
    return f"{cell:,.0f}" if isinstance(cell, int) or cell >= 100 else f"{cell:.3g}"


class Speeds:
    """How many times faster Freshet is on each query, where a time limit may have stopped either side."""

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self.speeds: list[float] = []
        self.left_out: list[str] = []
        self.understated: list[str] = []

    def cells(self, name: str, freshet: float | None, peer: float | None) -> list[Cell]:
        """Both times and the speed. None stands for a time over the limit."""
        if freshet is None:
            self.left_out.append(name)
            return [over(self.limit), over(self.limit) if peer is None else peer, ""]
        if peer is None:
            self.understated.append(name)
            self.speeds.append(self.limit / freshet)
            return [freshet, over(self.limit), over(self.speeds[-1])]
        self.speeds.append(peer / freshet)
        return [freshet, peer, self.speeds[-1]]

    def mean(self) -> str:
        if not self.speeds:
            return ""
        return ("> " if self.understated else "") + figure(statistics.geometric_mean(self.speeds))

    def print_mean(self, table: Table) -> None:
        if self.speeds:
            table.row(f"geometric mean of {len(self.speeds)}", *[""] * (len(table.widths) - 2), self.mean())
        self.print_gaps("Freshet")

    def print_gaps(self, ours: str) -> None:
        """Names the queries on which a side passed the limit."""
        if self.understated:
            print(f"\nNot compared, and in the mean as if the peer had taken the limit: {', '.join(self.understated)}.")
        if self.left_out:
            print(f"\nNot compared, and not in the mean, as {ours} passed the limit: {', '.join(self.left_out)}.")


def print_comparison(ours: Figures, baseline: Figures) -> None:
    """A figure whose name has a unit such as "rows/s" is better when higher, and any other when lower."""
    for title, cells in ours.items():
        table = Table(
            f"Beside the baseline. {title}", "", "this build", "baseline", "speed", width=max(map(len, cells))
        )
        speeds = []
        for name, new in cells.items():
            old = baseline.get(title, {}).get(name, "")
            if isinstance(new, str) or isinstance(old, str) or not (new and old):
                table.row(name, new, old, "")
                continue
            speeds.append(new / old if "/s" in name else old / new)
            table.row(name, new, old, speeds[-1])
        if len(speeds) > 1:
            table.row(f"geometric mean of {len(speeds)}", "", "", statistics.geometric_mean(speeds))
