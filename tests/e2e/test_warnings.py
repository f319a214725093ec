"""A view warns only of what casts doubt on its own numbers."""
import pytest
from harness import build, record

STACKS, SPANS, POOLS = "with a cut stack", "still open", "allocated again"


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    return record(tmp_path_factory.mktemp("doubtful"), build("doubtful_run.c"))


@pytest.mark.parametrize("view, expected", [
    ("summary", {STACKS, SPANS, POOLS}),
    ("graph --by both", {STACKS, SPANS}),
    ("graph --by span", {SPANS}),
    ("graph --by span --pool arena", {SPANS, POOLS}),
    ("flat --by stack", {STACKS}),
    ("flat --by stack --sort persistent", {STACKS, SPANS}),
    ("timeline --by site", {STACKS}),
    ("tree", {SPANS}),
    ("stats", {SPANS}),
    ("histogram", set()),
    ("histogram --site descend", {STACKS}),
])
def test_a_view_has_the_warnings_that_concern_it(trace, view, expected):
    text = trace.text(*view.split())
    assert {warning for warning in (STACKS, SPANS, POOLS) if warning in text} == expected
