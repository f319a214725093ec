"""Names, files and lines, wherever the debug information is, and never from the wrong binary."""
import os
import re
import shutil

import pytest
from harness import PROGRAMS, ROOT, record, run
from packed_reader import packed_frames

SOURCE = PROGRAMS / "inlined_calls.cpp"
CALLS = ["main", "shop::checkout", "shop::(anonymous namespace)::add", "shop::Cart::reserve"]


def compiled(directory, *flags, compiler="g++", name="app"):
    directory.mkdir(exist_ok=True)
    run(compiler, "-O2", "-g", f"-I{ROOT}/preload", *flags, "-c", SOURCE, "-o", f"{name}.o",
        cwd=directory)
    run(compiler, *flags, f"{name}.o", "-o", name, cwd=directory)
    return directory / name


def bare(name):
    return re.sub(r"<int>|\((unsigned long)?\)", "", name)


def stack_of(trace, *options):
    """The functions that allocated the 1,001 bytes, outermost first, and the warnings."""
    graph = trace.json("graph", "--by", "stack", *options)
    [path] = [node["path"] for node in graph["nodes"] if node["self"]["allocated_bytes"] == 1001]
    return [bare(name) for name in path], graph["warnings"]


def assert_fully_named(trace, *options):
    names, warnings = stack_of(trace, *options)
    assert names[-4:] == CALLS
    return warnings


def assert_only_addresses(trace, *options):
    names, warnings = stack_of(trace, *options)
    assert all(re.fullmatch(r"app\+0x[0-9a-f]+", name) for name in names[-2:]), names
    [warning] = warnings
    return warning


def split_off_debug_file(app, destination):
    destination.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", app, destination)
    run("strip", app)


def build_id_of(app):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", app).stdout)[1]


def build_id_path(tree, app):
    build_id = build_id_of(app)
    return tree / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"


@pytest.mark.parametrize("compiler, flags", [
    ("g++", ""), ("g++", "-gdwarf-4 -no-pie"), ("g++", "-flto"), ("g++", "-gsplit-dwarf"),
    ("g++", "-gsplit-dwarf -gdwarf-4"), ("g++", "-gz -Wl,--build-id=none"),
    ("clang++", "-gdwarf-5"), ("clang++", "-gsplit-dwarf"),
])
def test_case_30_inlined_frames_have_their_names_and_lines(tmp_path, compiler, flags):
    trace = record(tmp_path, compiled(tmp_path, *flags.split(), compiler=compiler))
    assert assert_fully_named(trace) == []
    marked = [(str(SOURCE), number) for number, line in enumerate(SOURCE.read_text().split("\n"), 1)
              if "// in " in line]
    places = [[(file, line) for _, file, line in frames] for frames in packed_frames(trace)]
    assert marked[:3] in places and marked[3:] in places


@pytest.mark.parametrize("flags", ["", "-Wl,--build-id=none"])
def test_case_30_a_debuglink_is_followed_to_the_right_file_only(tmp_path, flags):
    app = compiled(tmp_path, *flags.split())
    debug_file = tmp_path / ".debug/app.dbg"
    split_off_debug_file(app, debug_file)
    run("objcopy", f"--add-gnu-debuglink={debug_file}", app)
    trace = record(tmp_path, app)
    assert assert_fully_named(trace) == []

    shutil.copy(compiled(tmp_path, "-DBLOCK_BYTES=2", *flags.split(), name="other"), debug_file)
    assert "main" not in stack_of(trace)[0]


def test_case_30_debug_files_are_found_by_build_id_in_any_debug_dir(tmp_path):
    app = compiled(tmp_path)
    split_off_debug_file(app, build_id_path(tmp_path / "second", app))
    trace = record(tmp_path, app)
    assert "main" not in stack_of(trace)[0]
    (tmp_path / "empty").mkdir()
    folders = [f"--debug-dir={tmp_path / name}" for name in ("empty", "second", "empty")]
    assert assert_fully_named(trace, *folders) == []


def test_case_30_what_dwz_moved_out_is_read_from_the_shared_file(tmp_path):
    app, other = compiled(tmp_path), compiled(tmp_path, "-DBLOCK_BYTES=2", name="other")
    run("dwz", "-m", "shared.debug", app, other, cwd=tmp_path)
    trace = record(tmp_path, app)
    assert_fully_named(trace)

    (tmp_path / "moved").mkdir()
    (tmp_path / "shared.debug").rename(tmp_path / "moved/shared.debug")
    os.mkfifo(tmp_path / "shared.debug")
    assert stack_of(trace)[0][-2:] == CALLS[:2]
    assert_fully_named(trace, "--debug-dir", tmp_path / "moved")


def test_case_30_a_stripped_function_is_one_node_and_never_its_neighbour(tmp_path):
    app = tmp_path / "app"
    run("gcc", "-O1", "-fno-toplevel-reorder", "-rdynamic", f"-I{ROOT}/preload",
        PROGRAMS / "hidden_function.c", "-o", app)
    start = int(re.search(r"(\w+) t hidden", run("nm", app).stdout)[1], 16)
    run("strip", app)
    assert stack_of(record(tmp_path, app))[0][-3:] == ["main", "exported", f"app+{start:#x}"]


@pytest.mark.skipif(not shutil.which("rustc"), reason="rustc is not installed")
@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]], ids=["default", "v0"])
def test_rust_names_are_demangled(tmp_path, flags):
    (tmp_path / "shop.rs").write_text("mod cart { pub fn fill() -> Vec<u8> { vec![1; 1001] } }\n"
                                      "fn main() { cart::fill(); }\n")
    run("rustc", "-g", *flags, "shop.rs", cwd=tmp_path)
    assert "shop::main;shop::cart::fill;" in ";".join(stack_of(record(tmp_path, "./shop"))[0])


@pytest.mark.parametrize("flags, cause", [("", "build-id"), ("-Wl,--build-id=none", "size or")])
def test_case_29_a_rebuilt_binary_is_named_and_not_used(tmp_path, flags, cause):
    trace = record(tmp_path, compiled(tmp_path, *flags.split()))
    app = compiled(tmp_path, "-DBLOCK_BYTES=2", *flags.split())
    warning = assert_only_addresses(trace)
    assert f"{app} has changed" in warning and cause in warning
    assert "has changed" in " ".join(trace.text().split()[:12])


def test_case_29_the_debug_file_of_a_rebuilt_binary_still_serves(tmp_path):
    app = compiled(tmp_path)
    split_off_debug_file(app, build_id_path(tmp_path / "debug", app))
    trace = record(tmp_path, app)
    compiled(tmp_path, "-DBLOCK_BYTES=2")
    [warning] = assert_fully_named(trace, "--debug-dir", tmp_path / "debug")
    assert f"{app} has changed" in warning


def test_a_missing_binary_is_named_and_found_under_a_sysroot(tmp_path):
    app = compiled(tmp_path)
    root = tmp_path / "root"
    split_off_debug_file(app, build_id_path(root / "usr/lib/debug", app))
    trace = record(tmp_path, app)
    os.renames(app, f"{root}{app}")
    assert f"{app} is missing" in assert_only_addresses(trace)
    assert assert_fully_named(trace, "--sysroot", root) == []


def test_a_fifo_in_place_of_a_binary_or_a_split_unit_does_not_hang(tmp_path):
    app = compiled(tmp_path, "-gsplit-dwarf")
    trace = record(tmp_path, app)
    (tmp_path / "app.dwo").unlink()
    os.mkfifo(tmp_path / "app.dwo")
    assert stack_of(trace)[0][-2:] == CALLS[:2]
    app.unlink()
    os.mkfifo(app)
    assert "not an ELF file" in assert_only_addresses(trace)


def test_case_31_spaces_quotes_and_accents_in_paths_and_arguments(tmp_path):
    directory = tmp_path / "a \"b\" 'c' žluť 日本"
    app = compiled(directory, "-gsplit-dwarf", name="my äpp")
    trace = record(directory, app, "x \"y\" é")
    assert assert_fully_named(trace) == []
    assert trace.json("summary")["processes"][0]["command"] == f"{app} x \"y\" é"
