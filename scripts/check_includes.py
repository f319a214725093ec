"""Refuses an include that goes against the layout. Run it in the project's root."""
import graphlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

# A room of analyze/ may include itself and those before it. main.c may include them all.
ROOMS = ["support", "read", "replay", "symbols", "model", "present", "cli", "commands"]
SILENT_ROOMS = ["read", "replay", "symbols", "model"]
# What each part may include of the others.
ALLOWED_OUTSIDE: dict[str, list[str]] = {
    "analyze": ["collector/format", "scanner"], "preload": ["collector"],
    "collector": ["scanner"], "scanner": ["collector/format"]}

INCLUDE = re.compile(r'\s*#\s*include\s*["<](.*?)[">]')
PRINTING = re.compile(r"\b(stdout|stderr)\b|\b(v?printf|puts|putchar|perror)\(")


class Include(NamedTuple):
    source: Path
    line: int
    target: Path

    def __str__(self) -> str:
        return f"{self.source}:{self.line}: includes {self.target}"


def source_lines() -> Iterator[tuple[Path, int, str]]:
    for part in ALLOWED_OUTSIDE:
        for path in sorted(Path(part).rglob("*")):
            if path.suffix in (".c", ".h", ".cpp", ".S"):
                for number, line in enumerate(path.read_text("utf-8").splitlines(), 1):
                    yield path, number, line


def find_includes() -> Iterator[Include]:
    for path, number, line in source_lines():
        if match := INCLUDE.match(line):
            places = (Path(os.path.normpath(folder / match[1])) for folder in (path.parent, Path()))
            if target := next(filter(Path.is_file, places), None):
                yield Include(path, number, target)


def room_of(path: Path) -> str | None:
    return path.parts[1] if path.parts[0] == "analyze" and len(path.parts) > 2 else None


def objection(source: Path, target: Path) -> str | None:
    part = source.parts[0]
    if target.parts[0] != part:
        allowed = ALLOWED_OUTSIDE[part]
        if any(target.is_relative_to(folder) for folder in allowed):
            return None
        return f"{part}/ may use only {' and '.join(f'{name}/' for name in [part, *allowed])}"
    own, other = room_of(source), room_of(target)
    if own is None:
        return None
    if own not in ROOMS:
        return f"{own}/ is none of the rooms {', '.join(ROOMS)}"
    if other not in ROOMS[:ROOMS.index(own) + 1]:
        return f"{own}/ may use only the rooms before it in {' < '.join(ROOMS)}"
    if other == "commands" and Path(source.parts[2]).stem != Path(target.parts[2]).stem:
        return "one command may not use another"
    return None


def find_circles(includes: list[Include]) -> Iterator[str]:
    """Among the recorder's folders. The files directly in collector/ count as one."""
    links: dict[Path, dict[Path, Include]] = {}
    for include in includes:
        if include.source.parts[0] != "analyze" and include.source.parent != include.target.parent:
            links.setdefault(include.source.parent, {}).setdefault(include.target.parent, include)
    while True:
        try:
            graphlib.TopologicalSorter(links).prepare()
            return
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
        steps = [links[folder].pop(used) for folder, used in zip(circle, circle[1:])]
        yield "\n  ".join([f"folders in a circle: {' > '.join(map(str, circle))}",
                           *map(str, steps)])


def find_faults() -> Iterator[str]:
    includes = list(find_includes())
    for include in includes:
        if reason := objection(include.source, include.target):
            yield f"{include}: {reason}"
    yield from find_circles(includes)
    for path, number, line in source_lines():
        if room_of(path) in SILENT_ROOMS and PRINTING.search(line.split("//")[0]):
            yield f"{path}:{number}: {room_of(path)}/ may not print"


def main() -> int:
    faults = list(find_faults())
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
