"""Runs each CUnit test in a process of its own, so that one count covers the whole suite."""
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
UNIT_TESTS = Path(os.environ.get("UNIT_TESTS", ROOT / "build/unit-tests")).resolve()


def sanitizer_options():
    return {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}


@pytest.mark.parametrize("name", subprocess.check_output([UNIT_TESTS, "--list"], text=True).split())
def test_cunit(name):
    subprocess.run([UNIT_TESTS, name], cwd=ROOT, check=True, timeout=300,
                   env={**sanitizer_options(), "LC_ALL": "C.UTF-8"})
