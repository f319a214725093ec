"""Deep call graphs with long names, at 80 columns."""
import re

import pytest

from harness import build, record

NARROW = {"COLUMNS": 80}


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    return record(tmp_path_factory.mktemp("chains"), build("call_chains.cpp", "-O0", "-std=c++17"))


@pytest.mark.parametrize("view", ["overview", "graph"])
def test_a_chain_of_callers_is_folded_so_that_the_passes_are_reached(trace, view):
    text = trace.text(view, env=NARROW)
    assert re.search(r"^» \S*run_passes +9\.54 MiB", text, re.M)
    assert re.search(r"^    \S*InliningPass::run +5\.72 MiB", text, re.M)
    assert re.search(r"^    \S*CleanupPass::run +3\.81 MiB", text, re.M)
    assert "» skips a chain of callers" in text


@pytest.mark.parametrize("options", [["--all"], ["--depth", "200"], ["--json"]])
def test_nothing_is_folded_where_every_level_is_asked_for(trace, options):
    text = trace.text("graph", *options, env=NARROW)
    assert "»" not in text and text.count("delegate") >= 100


def test_a_graph_that_fits_is_not_folded(trace):
    assert "»" not in trace.text("graph", "--focus", "compiler::optimizer::interprocedural::"
                                 "run_passes", env=NARROW)


def test_a_name_without_its_namespaces_gets_the_whole_name(trace):
    assert trace.run("graph", "--focus", "CleanupPass::run", status=2).stderr.endswith(
        "did you mean 'compiler::optimizer::interprocedural::CleanupPass::run'?\n")
