"""Libraries that have lost their names, and debug information that is hard to read, or lost."""
import re
import shutil

import pytest
from harness import SPANANALYZE, Trace, analyze, build, record, run
from test_symbols import CALLS, assert_fully_named, build_id_of, compiled, stack_of

PLUGIN_CALLS = ["main", "plugin_work", "take"]


def plugin():
    return build("small_plugin.c", "-shared", "-fPIC")


def host():
    return build("many_plugins.c", "-ldl")


def keep_original(tmp_path):
    (tmp_path / "originals/deep").mkdir(parents=True)
    (tmp_path / "originals/loop").symlink_to(".")
    shutil.copy(host(), tmp_path / "originals/a-stranger")
    shutil.copy(plugin(), tmp_path / "originals/deep/libwork.so")
    return "--debug-dir", tmp_path / "originals"


@pytest.mark.parametrize("how", ["file", "/proc/self/fd", "/dev/fd"])
def test_a_copy_that_is_gone_is_found_by_build_id(tmp_path, how):
    copy = tmp_path / "tmp8f3a"
    shutil.copy(plugin(), copy)
    trace = record(tmp_path, host(), how, copy)
    copy.unlink()
    [warning] = stack_of(trace)[1]
    assert "is missing" in warning and f"build-id {build_id_of(plugin())}" in warning
    names, warnings = stack_of(trace, *keep_original(tmp_path))
    assert (names[-3:], warnings) == (PLUGIN_CALLS, [])


def test_a_stripped_copy_gets_its_lines_from_the_original(tmp_path):
    run("strip", plugin(), "-o", tmp_path / "tmp8f3a")
    trace = record(tmp_path, host(), "file", tmp_path / "tmp8f3a")
    assert stack_of(trace)[0][-1] == "plugin_work"
    assert stack_of(trace, *keep_original(tmp_path))[0][-3:] == PLUGIN_CALLS


@pytest.mark.parametrize("directory", ["/proc/self/fd", "/dev/fd", "/proc/thread-self/fd"])
def test_a_descriptor_of_the_traced_process_is_not_taken_for_the_analyzers(tmp_path, directory):
    trace = record(tmp_path, host(), directory, plugin())
    [warning] = stack_of(trace)[1]
    number = re.match(rf"{directory}/(\d+) ", warning)[1]
    # Were it opened, the analyzer's descriptor of that number would give the names.
    result = run("bash", "-c", f'exec "$@" {number}<"$0"', plugin(),
                 SPANANALYZE, "graph", "--json", trace.path)
    assert "only the traced process could open it" in result.stdout
    assert "plugin_work" not in result.stdout


def compress(path, method):
    if run("objcopy", f"--compress-debug-sections={method}", path, status=None).returncode:
        pytest.skip(f"objcopy cannot compress with {method}")
    assert method.upper() in run("readelf", "-t", path).stdout


@pytest.mark.parametrize("where", ["app", "app.debug", "shared.debug"])
def test_sections_compressed_with_zstd_give_the_same_lines(tmp_path, where):
    app = compiled(tmp_path)
    if where == "app.debug":
        run("objcopy", "--only-keep-debug", app, tmp_path / where)
        run("strip", app)
    elif where == "shared.debug":
        other = compiled(tmp_path, "-DBLOCK_BYTES=2", name="other")
        run("dwz", "-m", where, app, other, cwd=tmp_path)
    compress(tmp_path / where, "zstd")
    trace = record(tmp_path, app)
    assert assert_fully_named(trace) == []
    assert re.search(r"Cart::reserve +inlined_calls.cpp:14", trace.text("flat", "--lines"))


def test_a_split_unit_compressed_with_zstd_is_read_or_gets_its_remedy(tmp_path):
    trace = record(tmp_path, compiled(tmp_path, "-gsplit-dwarf"))
    compress(tmp_path / "app.dwo", "zstd")
    names, warnings = stack_of(trace)
    if names[-4:] != CALLS:
        assert "objcopy --decompress-debug-sections" in warnings[0]
        run("objcopy", "--decompress-debug-sections", tmp_path / "app.dwo")
    assert assert_fully_named(trace) == []


@pytest.mark.parametrize("method, section", [
    ("zstd", ".debug_info"), ("zlib", ".debug_info"), (None, ".debug_line"),
])
def test_a_damaged_section_is_reported(tmp_path, method, section):
    app = compiled(tmp_path)
    if method:
        compress(app, method)
    trace = record(tmp_path, app)
    offset = re.search(rf"{section} +PROGBITS +\w+ (\w+)", run("readelf", "-SW", app).stdout)[1]
    with open(app, "r+b") as file:
        file.seek(int(offset, 16) + (24 if method else 0))  # after the compression header
        file.write(b"\xff" * 8)
    [warning] = stack_of(trace)[1]
    assert f"debug information in {app} cannot be read" in warning


def test_a_missing_dwz_file_is_reported(tmp_path):
    app, other = compiled(tmp_path), compiled(tmp_path, "-DBLOCK_BYTES=2", name="other")
    run("dwz", "-m", "shared.debug", app, other, cwd=tmp_path)
    (tmp_path / "shared.debug").unlink()
    [warning] = stack_of(record(tmp_path, app))[1]
    assert "dwz file shared.debug is missing" in warning


def test_every_view_with_lines_reports_a_missing_split_unit(tmp_path):
    trace = record(tmp_path, compiled(tmp_path, "-gsplit-dwarf"))
    (tmp_path / "app.dwo").unlink()
    analyze("pack", trace.path)
    packed = Trace(tmp_path / "trace.packed.zst")
    for view in [["overview"], ["graph"], ["flat"], ["bottom-up"], ["leaks"], ["timeline"],
                 ["check", "--max-peak", "1"], ["diff", trace.path]]:
        warnings = trace.json(*view, status=None)["warnings"]
        assert "app.dwo is missing or has changed" in " ".join(warnings), view
    assert stack_of(packed) == stack_of(trace)
