"""Options match the names that views show, and the standard libraries are never the user's code."""
import shutil

import pytest
from harness import build, record, run

NEW_CLANG = next(filter(shutil.which, (f"clang++-{release}" for release in range(18, 30))), None)


@pytest.fixture(scope="module", name="trace")
def hidden_parameters(tmp_path_factory):
    return record(tmp_path_factory.mktemp("names"), build("hidden_parameters.cpp", "-O0"))


def own_bytes(trace, *options):
    """What each function of `flat` allocated itself, but for the C++ runtime's start."""
    rows = trace.json("flat", "--by", "stack", "--frames", "own", *options)["rows"]
    return {row["name"]: row["self"]["allocated_bytes"] for row in rows
            if row["self"]["allocated_bytes"] and row["name"] != "[runtime]"}


@pytest.mark.parametrize("text, sizes", [
    ("sema", [100]), ("Box<int>", []), ("PARSE(sema&", [2000]), ("visit<Sema>", [30000]),
    ("programs", []), ("programs/hidden", [100, 2000, 30000]), ("hidden_par", [100, 2000, 30000]),
    ("^PAR*e$", [2000]), ("^visit<*>", [30000]), ("^arse", []), ("Box<int> >*)", []),
    ("parse(Sema&, Box<Box<int>>\\*)", [2000]), ("parse(Sema&\\*", []),
])
def test_search_finds_hidden_text_only_when_it_is_spelled_out(trace, text, sizes):
    assert sorted(own_bytes(trace, "--lines", "--search", text).values()) == sizes


@pytest.mark.parametrize("pattern, size", [
    ("Sema", 100), ("parse(Sema&, Box<Box<int> >", 2000), ("^visit<*>", 30000),
])
def test_skip_site_and_suppressions_match_one_function(trace, tmp_path, pattern, size):
    assert own_bytes(trace, "--skip", pattern)["main"] == size
    assert trace.json("histogram", "--site", pattern)["allocated"]["bytes"] == size
    (tmp_path / "known").write_text(f"leak:{pattern}\n")
    findings = trace.json("leaks", "--all", "--suppressions", tmp_path / "known")["findings"]
    sizes = {100, 2000, 30000}
    assert {finding["live_bytes"] for finding in findings} & sizes == sizes - {size}


@pytest.mark.parametrize("closing", [">>", "> >"])
def test_focus_takes_either_spelling_of_nested_templates(trace, closing):
    path = f"main > parse(Sema&, Box<Box<int{closing}*)"
    assert list(own_bytes(trace, "--focus", path).values()) == [2000]


def test_functions_keeps_no_span_for_a_parameter(tmp_path):
    trace = record(tmp_path, build("hidden_parameters.cpp", "-O0", "-finstrument-functions"))
    assert list(trace.nodes("--functions", "Sema")) == [(), ("Sema::check()",)]


@pytest.mark.skipif(not NEW_CLANG, reason="Clang 18 or later is not installed")
def test_constrained_templates_are_named_and_blamed_without_debug_information(tmp_path):
    (tmp_path / "shop.cpp").write_text("""
        #include <concepts>
        #include <vector>
        namespace shop {
        template <class T, std::enable_if_t<sizeof(T) == 4, int> = 0>
        void enabled(T bytes) { delete[] new char[bytes]; }
        template <std::integral T> void with_concept(T bytes) { delete[] new char[bytes]; }
        template <class T>
        void constrained(T bytes) requires std::integral<T> { delete[] new char[bytes]; }
        }
        int main() {
            shop::enabled(1001), shop::with_concept(1002), shop::constrained(1003);
            std::vector<char> letters(1004);
        }""")
    app = tmp_path / "shop"
    run(NEW_CLANG, "-std=c++20", "shop.cpp", "-o", app, cwd=tmp_path)
    symbols = run("nm", app).stdout
    assert "enabledIiTn" in symbols and "with_conceptITk" in symbols
    assert own_bytes(record(tmp_path, app)) == {
        "shop::enabled<int, 0>(int)": 1001, "shop::with_concept<int>(int)": 1002,
        "shop::constrained<int>(int)": 1003, "main": 1004}


@pytest.mark.skipif(not shutil.which("rustc"), reason="rustc is not installed")
def test_methods_of_rusts_primitive_types_are_the_librarys(tmp_path):
    (tmp_path / "shop.rs").write_text("""
        fn repeat() { [1u8].repeat(1001); }
        fn pairs() { vec![(1u8, 2u8); 501]; }
        fn main() { repeat(); pairs(); }""")
    run("rustc", "-Csymbol-mangling-version=v0", "shop.rs", cwd=tmp_path)
    sizes = own_bytes(record(tmp_path, "./shop"))
    assert (sizes["shop::repeat"], sizes["shop::pairs"]) == (1001, 1002)
