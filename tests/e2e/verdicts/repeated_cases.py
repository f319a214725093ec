"""Each hard case gets the right verdicts, and the same ones, in every run.

See `make repeat-verdicts`, which sets VERDICT_RUNS.
"""
import collections
import os
import shutil

import pytest

from leak_cases import ALL, functions, suspects


def verdicts(report):
    """Every suspect's site, verdict and certainty."""
    return frozenset((functions(each)[0], each["verdict"], each["certainty"])
                     for each in suspects(report))


@pytest.mark.parametrize("case", ALL)
def test_verdicts_are_right_and_the_same_in_every_run(tmp_path, case):
    seen = collections.Counter()
    for number in range(int(os.environ.get("VERDICT_RUNS", 2))):
        directory = tmp_path / str(number)
        directory.mkdir()
        seen[verdicts(case(directory))] += 1
        shutil.rmtree(directory)
    usual = seen.most_common(1)[0][0]
    assert [(runs, sorted(other ^ usual)) for other, runs in seen.items() if other != usual] == []
