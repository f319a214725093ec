"""`make lint` refuses an include that goes against the layout."""
import sys

import pytest
from harness import ROOT, run

SOUND_PROJECT = {
    "analyze/main.c": '#include "analyze/commands/report/page.h"',
    "analyze/commands/flat.c": '#include "analyze/present/table.h"',
    "analyze/commands/report/page.h": "",
    "analyze/commands/report/page.c": '#include "analyze/commands/report/page.h"',
    "analyze/present/table.h": '#include "analyze/model/costs/tree.h"',
    "analyze/model/costs/tree.h": '#include "collector/format/events.h"\n#include <stdio.h>',
    "collector/format/events.h": "",
    "collector/file/file.h": '#include "collector/format/events.h"',
    "collector/recorder.h": '#include "collector/file/file.h"',
    "preload/hooks.h": '#include "collector/recorder.h"',
}


def check(directory, changes, status):
    for name, text in {**SOUND_PROJECT, **changes}.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text + "\n")
    return run(sys.executable, ROOT / "scripts/check_includes.py", cwd=directory,
               status=status).stderr


def test_a_sound_layout_passes(tmp_path):
    assert check(tmp_path, {}, status=0) == ""


@pytest.mark.parametrize("source, text, reason", [
    ("analyze/model/a.c", '#include "analyze/present/table.h"', "only the rooms before it"),
    ("analyze/model/a.c", '#include "../present/table.h"', "only the rooms before it"),
    ("analyze/present/a.c", "#include <analyze/commands/report/page.h>", "only the rooms before"),
    ("analyze/views/a.c", '#include "analyze/present/table.h"', "none of the rooms"),
    ("analyze/commands/a.c", '#include "analyze/commands/report/page.h"', "may not use another"),
    ("analyze/read/a.c", '#include "collector/file/file.h"', "analyze/ and collector/format/"),
    ("collector/a.c", '#include "preload/hooks.h"', "may use only collector/"),
    ("collector/format/a.c", '#include "collector/recorder.h"', "folders in a circle"),
    ("analyze/model/a.c", 'printf("done");', "may not print"),
])
def test_a_wrong_line_is_named(tmp_path, source, text, reason):
    said = check(tmp_path, {source: text}, status=1)
    assert f"{source}:1:" in said and reason in said


def test_make_lint_runs_the_check():
    assert "scripts/check_includes.py" in run("make", "-n", "lint", cwd=ROOT).stdout
