"""The manual against the product: its output is today's, and its links lead somewhere."""
import re

import pytest

from harness import ROOT
from manual_pages import PAGES, pages_with_commands, refreshed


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
