"""Runs each CUnit test in a process of its own, so that one count covers the whole suite."""
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
UNIT_TESTS = Path(os.environ.get("UNIT_TESTS", ROOT / "build/unit-tests")).resolve()


@pytest.mark.parametrize("name", subprocess.check_output([UNIT_TESTS, "--list"], text=True).split())
def test_cunit(name):
    subprocess.run([UNIT_TESTS, name], cwd=ROOT, check=True, timeout=120)
