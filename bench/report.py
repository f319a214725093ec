"""Prints Markdown tables, and collects the figures that have a target."""
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from runner import Runs

MIB = 1 << 20


def ratio(part: float, whole: float) -> float:
    """Not a number, and so a miss, when noise left nothing to compare with."""
    return part / whole if whole > 0 else math.nan


def seconds(runs: Runs) -> str:
    return f"{runs.wall:.3f} ({runs.least_wall:.3f})"


def mebibytes(size_bytes: float) -> str:
    return f"{size_bytes / MIB:.1f}"


def print_table(title: str, header: str, rows: Sequence[Sequence[object]]) -> None:
    """`header` is the column names, separated by ' | '."""
    if rows:
        print(f"\n### {title}\n\n| {header} |\n{'|---' * len(header.split(' | '))}|")
        for row in rows:
            print(f"| {' | '.join(map(str, row))} |", flush=True)


@dataclass
class Targets:
    rows: list[list[str]] = field(default_factory=list)

    def at_most(self, what: str, measured: float, *limits: float) -> None:
        """Several limits go from the loosest to the strictest."""
        verdicts = (f"{limit:.4g}: {'met' if measured <= limit else '**missed**'}"
                    for limit in limits)
        self.rows.append([what, f"{measured:.3f}", "; ".join(verdicts)])

    def print(self) -> None:
        print_table("Targets", "what | measured | at most", self.rows)
