"""The portable build on the glibc that scripts/test-glibc chose."""
import json
import re
import shutil
from pathlib import Path

import pytest
from harness import LIBSPANTRACE, ROOT, SPANANALYZE, build, record, run
from under_glibc import LOADER, SYSROOT, VERSION

pytestmark = pytest.mark.recorder

SOURCE = Path(__file__).with_name("shop.cpp")
GLIBC_FILES = ["ld-linux-x86-64.so.2", "libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0"]
ENTER = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_a_traced_program_has_the_chosen_glibc_and_nothing_of_the_machines(tmp_path, compiler):
    program = build(SOURCE, compiler=compiler)
    version, maps = record(tmp_path, program).result.stdout.split("\n", 1)
    assert version == VERSION
    libraries = set(map(Path, re.findall(r" (/.*\.so[.\d]*)$", maps, re.MULTILINE)))
    assert {LIBSPANTRACE, LOADER.resolve(), (SYSROOT / "lib64/libc.so.6").resolve()} <= libraries
    assert [path for path in libraries if (ROOT / "build").resolve() not in path.parents] == []


def test_the_analyzer_of_the_other_tests_has_the_chosen_glibc():
    loaded = run(SPANANALYZE, env={"LD_TRACE_LOADED_OBJECTS": 1}).stdout
    assert f"libc.so.6 => {SYSROOT}/lib64/libc.so.6" in loaded


class BareSystem:
    """A root folder that holds glibc, its C.UTF-8 locale, the two files and one program."""

    def __init__(self, root):
        self.root = root
        for folder in ("lib64", "opt", "proc"):
            (root / folder).mkdir()
        for name in GLIBC_FILES:
            shutil.copy(SYSROOT / "lib64" / name, root / "lib64")
        shutil.copytree(next(SYSROOT.glob("usr/*/locale/C.utf8")), root / "usr/lib/locale/C.utf8")
        for name in ("libspantrace.so", "spananalyze"):
            shutil.copy(ROOT / "build/portable" / name, root / "opt")
        usual_loader = f"-Wl,--dynamic-linker=/lib64/{LOADER.name}"
        shutil.copy(build(SOURCE, "-gz", "-fno-exceptions", usual_loader), root / "shop")

    def analyze(self, *arguments):
        result = run(*ENTER, f"--root={self.root}", "/opt/spananalyze", *arguments,
                     env={"LC_ALL": None})
        return result.stdout


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    if run(*ENTER, "true", status=None).returncode != 0:
        pytest.skip("this machine gives no user namespaces")
    system = BareSystem(tmp_path_factory.mktemp("root"))
    assert system.analyze("record", "--", "/shop").startswith(f"{VERSION}\n")
    return system


def test_record_finds_the_library_beside_it(system):
    graph = json.loads(system.analyze("graph", "--json", "trace.zst"))
    assert graph["complete"]
    assert {node["path"][0]: node["self"]["live_bytes"] for node in graph["nodes"]
            if node["path"]} == {"在庫": 1000, "rest": 2000}


def test_names_are_demangled_and_lines_found_in_compressed_dwarf(system):
    line, = (number for number, text in enumerate(SOURCE.read_text().split("\n"), 1)
             if "the allocating line" in text)
    findings = json.loads(system.analyze("leaks", "--all", "--json", "trace.zst"))["findings"]
    frame, = (finding["stack"][0] for finding in findings if finding["span_path"] == ["rest"])
    assert "shop::stock<2000>" in frame["function"]
    assert (Path(frame["file"]).name, frame["line"]) == ("shop.cpp", line)


def test_wide_characters_take_two_columns(system):
    rows = system.analyze("graph", "trace.zst").split("\n")
    wide, narrow = (next(row for row in rows if name in row) for name in ("在庫", "rest"))
    assert len(wide) + 2 == len(narrow)


@pytest.mark.parametrize("command", ["report", "export --format pprof", "export --format firefox"])
def test_files_equal_those_of_the_ordinary_build(system, command):
    system.analyze("pack", "trace.zst", "-o", "packed.zst")
    arguments = [*command.split(), "packed.zst", "-o"]
    system.analyze(*arguments, "portable")
    run(ROOT / "build/spananalyze", *arguments, "ordinary", cwd=system.root)
    assert (system.root / "portable").read_bytes() == (system.root / "ordinary").read_bytes()
