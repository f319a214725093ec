"""Runs the commands that the manual shows. `make docs` runs this file, to refresh their output.

In a ```console block, a line that starts with "$ " is a command, and the lines below it are what it
prints. A last line of "..." stands for the rest. A ```diff block edits the file that its first line
names. A page is one shell session. docs/internals/testing.md says more.
"""
import re
import shlex
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from checks import steady_clock
from harness import ROOT, SPANANALYZE, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
COPIED = ["examples", "bench/programs", "bench/workloads", "preload"]
AND_SO_ON = "..."

BLOCK = re.compile(r"^```(console|diff)\n(.*?)^```$", re.M | re.S)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.M)

# What differs between runs or systems even under the steady clock, and is not compared.
VOLATILE = [re.compile(pattern, re.M) for pattern in (
    r"(?<=process )\d+|^ *pid(?=  command)|^ *\d+(?=  \./)",  # pids
    r"\s+(?=\(by\s|spantrace_scan,)",  # where a title wraps, which follows its pid's width
    r"--thread \d+ --from \d+ns --to \d+ns",  # a command that `stats` suggests
    r"^trace  .*\ntracer .*",  # a trace's size follows its addresses, and so do its flushes
    r"^Resident size: .*\n(?:.*[┤│].*\n)*",  # the timeline's second chart
    r"(?<=\.h:)\d+|^runtime .*",  # libstdc++'s lines, and its pool for exceptions
)]


@dataclass
class Command:
    text: str
    shown: str  # the output that the page has
    start: int  # of that output in the page
    printed: str = ""

    def current(self):
        """What the page should show."""
        lines = self.shown.splitlines()
        if lines[-1:] != [AND_SO_ON]:
            return self.printed
        return "".join(self.printed.splitlines(True)[:len(lines) - 1]) + AND_SO_ON + "\n"


def comparable(output):
    for pattern in VOLATILE:
        output = pattern.sub("", output)
    return output


def edited(source, diff):
    def side(signs):
        return "".join(line[1:] + "\n" for line in diff if line[:1] in ("", *signs))

    assert source.count(side(" -")) == 1, f"these lines are not there exactly once:\n{side(' -')}"
    return source.replace(side(" -"), side(" +"))


def run_page(text, folder):
    """Runs a page in an empty folder, and returns its commands."""
    for name in COPIED:
        shutil.copytree(ROOT / name, folder / name)
    env = steady_clock(COLUMNS=100)
    both = env.pop("LD_PRELOAD")
    # `record` puts the recorder before the libraries that are preloaded already.
    script = [f"spananalyze() {{ local clock=; [ $1 = record ] && clock={both.split()[-1]}",
              f'LD_PRELOAD=$clock {shlex.quote(str(SPANANALYZE))} "$@"; }}', "exec 2>&1"]
    commands, sources = [], {}
    for block in BLOCK.finditer(text):
        if block[1] == "diff":
            header, *diff = block[2].splitlines()
            name = header.removeprefix("--- ")
            sources[name] = edited(sources.get(name) or (folder / name).read_text(), diff)
            script.append(f"printf %s {shlex.quote(sources[name])} > {name}")
            continue
        for found in COMMAND.finditer(text, *block.span(2)):
            commands.append(Command(found[1], found[2], found.start(2)))
            script += [found[1].replace("LD_PRELOAD=libspantrace.so", f"LD_PRELOAD='{both}'"),
                       r"status=$?; printf '\0'; (exit $status)"]
    *outputs, _ = run("bash", "-c", "\n".join(script), cwd=folder, env=env,
                      status=None).stdout.split("\0")
    for command, output in zip(commands, outputs, strict=True):
        command.printed = re.sub(" +$", "", output, flags=re.M)
    return commands


def refreshed(text, folder):
    """The page with today's output, where that differs in more than what is volatile."""
    for command in reversed(run_page(text, folder)):
        if comparable(command.current()) != comparable(command.shown):
            end = command.start + len(command.shown)
            text = text[:command.start] + command.current() + text[end:]
    return text


def pages_with_commands():
    return [page for page in PAGES if BLOCK.search(page.read_text())]


def main():
    for page in pages_with_commands():
        with tempfile.TemporaryDirectory() as folder:
            text = refreshed(page.read_text(), Path(folder))
        if text != page.read_text():
            page.write_text(text)
            print("refreshed", page.relative_to(ROOT))


if __name__ == "__main__":
    main()
