"""Under a limit on descriptors or memory, the analyzer gives the whole answer or says why not."""
import json
import shutil

import pytest
from harness import SPANANALYZE, build, record, run
from test_symbols import compiled

OUT_OF_MEMORY = (2, "spananalyze: out of memory\n")


def analyze_within(limit, *arguments, status=0):
    return run("sh", "-c", f'ulimit {limit}; exec "$@"', "sh", SPANANALYZE, *arguments,
               status=status)


def test_more_plugins_than_descriptors_all_keep_their_lines(tmp_path):
    plugin = build("small_plugin.c", "-shared", "-fPIC")
    copies = [shutil.copy(plugin, tmp_path / f"{number}.so") for number in range(1100)]
    trace = record(tmp_path, build("many_plugins.c", "-ldl"), "file", *copies)
    for limit in ["-Sn 1024", "-n 16"]:
        flat = json.loads(analyze_within(limit, "flat", "--json", trace.path).stdout)
        [row] = [row for row in flat["rows"] if row["name"] == "take"]
        assert (row["self"]["allocations"], flat["warnings"]) == (1100, [])
    diff = analyze_within("-n 16", "diff", trace.path, trace.path).stdout
    assert "No function has changed" in diff and "warning" not in diff


def least_kib(is_enough):
    low, high = 0, 1 << 20
    while high - low > 4:
        middle = (low + high) // 2
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    return high


@pytest.mark.unsanitized
@pytest.mark.parametrize("flags", ["-gz", "-gsplit-dwarf"])
def test_any_limit_on_address_space_gives_the_whole_answer_or_status_2(tmp_path, flags):
    trace = record(tmp_path, compiled(tmp_path, flags, "-include", "map"))
    # Without the C library's debug file, which is slow to read and would take most of the range.
    view = ["graph", "--frames", "own", "--lines", "--json", trace.path]
    whole = analyze_within("-v unlimited", *view).stdout
    assert "shop::Cart<int>::reserve" in whole

    def succeeds(kib, *arguments):
        return analyze_within(f"-v {kib}", *arguments, status=None).returncode == 0

    # With less than the first, the loader fails before the analyzer starts.
    first = least_kib(lambda kib: succeeds(kib, "--version")) + 16
    last = least_kib(lambda kib: succeeds(kib, *view))
    refusals = 0
    for kib in range(first, last + 64, max(4, (last - first) // 100)):
        result = analyze_within(f"-v {kib}", *view, status=None)
        if result.returncode == 0:
            assert result.stdout == whole, kib
        else:
            assert (result.returncode, result.stderr) == OUT_OF_MEMORY, kib
            refusals += 1
    assert refusals > 10


@pytest.mark.unsanitized
def test_a_stack_that_cannot_grow_in_the_demangler_gives_status_2(tmp_path):
    symbol = "_Z1f" + "P" * 16000 + "i"
    (tmp_path / "deep.c").write_text(f"""
        void *malloc(unsigned long);
        void *{symbol}(void) {{ return malloc(1); }}
        int main(void) {{ return !{symbol}(); }}""")
    run("gcc", "deep.c", "-o", "deep", cwd=tmp_path)
    trace = record(tmp_path, "./deep")
    assert "f(int***" in analyze_within("-s 8192", "flat", "--json", trace.path).stdout
    result = analyze_within("-s 256", "flat", trace.path, status=None)
    assert (result.returncode, result.stderr) == OUT_OF_MEMORY
