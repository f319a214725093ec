"""The manual against the product: its output is today's, and the reference lacks nothing."""
import contextlib
import json
import os
import pty
import re

import pytest

from harness import ROOT, SPANANALYZE, analyze, build, record, started
from manual_pages import PAGES, pages_with_commands, refreshed

REFERENCE = ROOT / "docs/reference"


def name_of(page):
    return str(page.relative_to(ROOT))


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.M | re.S)


@pytest.mark.parametrize("page", [name_of(page) for page in pages_with_commands()])
def test_a_page_shows_what_its_commands_print(page, tmp_path):
    text = (ROOT / page).read_text()
    assert text == refreshed(text, tmp_path), "run `make docs`"


def test_stale_output_is_replaced_and_an_edit_is_applied(tmp_path):
    page = ("```console\n$ seq 5\n{}\n...\n$ false\n$ echo $?\n1\n```\n"
            "```diff\n--- examples/server.c\n #include <stdio.h>\n+// added\n```\n"
            "```console\n$ grep -c added examples/server.c\n{}\n```\n")
    assert refreshed(page.format("7\n8", 0), tmp_path) == page.format("1\n2", 1)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{name_of(page)}: {path}#{anchor}")
    assert broken == []


def terms(page):
    """What a page of the reference has in code spans."""
    return set(re.findall(r"`([^`]+)`", prose(REFERENCE / page)))


def in_sources(pattern, *folders, without=()):
    """The pattern's matches in the product's C files."""
    paths = [path for folder in folders for path in (ROOT / folder).rglob("*.[ch]")
             if not set(path.parts[len(ROOT.parts):]) & set(without)]
    found = {match for path in paths for match in re.findall(pattern, path.read_text())}
    assert found
    return found


def test_the_reference_has_every_option_under_its_command():
    sections = {word: part for part in prose(REFERENCE / "commands.md").split("\n## ")
                for word in re.findall(r"[\w-]+", part.split("\n")[0])}
    listing = analyze("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    missing = []
    for command in re.findall(r"^  (\S+)", listing, re.M):
        assert command in sections, f"{command} has no section"
        options = re.findall(r"^  (?:-., |    )(--[\w-]+)", analyze(command, "--help").stdout, re.M)
        documented = re.findall(r"`(--[\w-]+)", sections[command] + sections["Common"])
        missing += [f"{command} {option}" for option in options if option not in documented]
    assert missing == []


def test_the_reference_and_the_man_page_have_every_variable():
    variables = in_sources(r'"(SPANTRACE_[A-Z_]+)', "preload", "collector", "analyze")
    assert variables - {term.split("=")[0] for term in terms("settings.md")} == set()
    assert variables - set((ROOT / "packaging/spantrace.7").read_text().split()) == set()


@pytest.fixture(scope="module")
def views(tmp_path_factory):
    """The arguments of each view, in its main forms."""
    trace = record(tmp_path_factory.mktemp("views"), build(ROOT / "examples/invoices.c"),
                   env={"SPANTRACE_METRICS": "cpu-time"}).path
    snapshot = trace.with_name("base.json")
    analyze("stats", "--save", snapshot, trace)
    forms = [[view] for view in ("overview", "summary", "graph", "flat", "bottom-up", "tree",
                                 "leaks", "holders", "timeline", "histogram", "fragmentation",
                                 "stats")]
    forms += [["graph", "--by", "both"], ["timeline", "--by", "site"], ["diff", "--all", trace],
              ["stats", "--baseline", snapshot], ["check", "--max-peak", "1G"]]
    return [[*form, trace] for form in forms]


def keys_in(value):
    if isinstance(value, dict):
        return set(value) | keys_in(list(value.values()))
    return set().union(*map(keys_in, value)) if isinstance(value, list) else set()


def test_the_reference_has_every_json_key(views):
    # The sources give the keys of rare cases, and the views give those that come from tables.
    keys = in_sources(r'\bjson_\w+\([\w>.-]*json,\s+"(\w+)"', "analyze",
                      without=["export", "page", "serve"])
    keys |= keys_in([json.loads(analyze(*view, "--json").stdout) for view in views])
    assert keys - set(re.findall(r"\w+", " ".join(terms("json.md")))) == set()


def on_a_terminal(arguments):
    master, slave = pty.openpty()
    with started(SPANANALYZE, *arguments, stdout=slave, env={"COLUMNS": 1000}):
        os.close(slave)
        text = b""
        with contextlib.suppress(OSError), open(master, "rb", 0) as screen:  # EIO is the end
            while piece := screen.read(4096):
                text += piece
    return text.decode()


def test_the_glossary_has_every_column(views):
    titles = {title.replace("\\n", " ") for title in
              in_sources(r'table_add_column\([^,]+, "([^"]+)"', "analyze")}
    # A table's header is a line of nothing but bold cells.
    text = "".join(map(on_a_terminal, views))
    for header in re.findall(r"^(?: *\033\[1m[^\033]*\033\[0m){3,}\r$", text, re.M):
        titles |= set(re.findall(r"\[1m([a-z][^\033]*)", header))
    assert {"p99", "persistent"} <= titles
    assert titles - terms("columns.md") - {"depth"} == set()  # "max" stands above it
