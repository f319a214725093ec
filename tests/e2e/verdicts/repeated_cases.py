"""Each hard case gets the right verdicts, and the same ones, in every run.

See `make repeat-verdicts`, which sets VERDICT_RUNS.
"""
import collections
import os
import shutil

import pytest

from leak_cases import ALL, functions, suspects

# PostgreSQL loses its copy of `environ`, 103 bytes. In some runs a word in another block points to
# it, so the scan misses that: see "Where a scan can be wrong" in docs/reference/scans.md.
KNOWN_DIFFERENCES = {
    "extension_of_postgres_keeps_memory": {("save_ps_display_args", "leaked", "proven")}}


def verdicts(report):
    """Every suspect's site, verdict and certainty."""
    return frozenset((functions(each)[0], each["verdict"], each["certainty"])
                     for each in suspects(report))


@pytest.mark.parametrize("case", ALL)
def test_verdicts_are_right_and_the_same_in_every_run(tmp_path, case, record_property):
    seen = collections.Counter()
    for number in range(int(os.environ.get("VERDICT_RUNS", 2))):
        directory = tmp_path / str(number)
        directory.mkdir()
        seen[verdicts(case(directory))] += 1
        shutil.rmtree(directory)
    usual = seen.most_common(1)[0][0]
    unusual = [(runs, other ^ usual) for other, runs in seen.items() if other != usual]
    record_property("runs whose verdicts differ", sum(runs for runs, _ in unusual))
    known = KNOWN_DIFFERENCES.get(case.__name__)
    assert [(runs, sorted(changes)) for runs, changes in unusual if changes != known] == []
