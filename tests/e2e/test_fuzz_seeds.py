"""`make fuzz` gives each fuzzer its seeds, and refuses seeds that no fuzzer reads."""
import shutil

import pytest

from harness import ROOT, run


@pytest.fixture
def project(tmp_path):
    shutil.copy(ROOT / "Makefile", tmp_path)
    for folder in ("make", "tests/fuzz"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    return tmp_path


def test_every_seed_is_given_to_the_fuzzer_of_its_name():
    commands = run("make", "-n", "fuzz", cwd=ROOT).stdout.replace("\\\n", "").splitlines()
    given = {words[0].split("/")[-1]: words[-1] for words in map(str.split, commands)
             if words and words[0].endswith("_fuzz")}
    folders = {path.parent for path in ROOT.glob("tests/fuzz/*/**/*") if path.is_file()}
    assert len(folders) >= 4
    for folder in folders:
        assert ROOT / given[f"{folder.name}_fuzz"] == folder


@pytest.mark.parametrize("stray", ["tests/fuzz/chunk_seeds", "tests/fuzz/seeds/chunks"])
def test_seeds_without_a_fuzzer_are_an_error(project, stray):
    (project / stray).mkdir()
    assert f"no fuzzer reads {stray}:" in run("make", "fuzz", cwd=project, status=2).stderr
