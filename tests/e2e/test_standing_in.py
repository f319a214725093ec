"""Each caller reaches the function, and the version of it, that it would have reached untraced."""
import pytest

from checks import (ALLOCATORS, assert_healthy, function_bytes, heap, installed_allocator, library,
                    scenario)
from harness import LIBSPANTRACE, build, record, run

pytestmark = pytest.mark.recorder


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_plugin_gets_its_own_operator_new(tmp_path, compiler):
    plugin = build("own_new_plugin.cpp", "-O2", "-shared", "-fPIC", compiler=compiler)
    trace = scenario(tmp_path, "plugin_runner.c", plugin)
    assert trace.result.stdout == "4096 bytes\n"
    assert function_bytes(trace)["run"] >= sum(4 * 2**step + 16 for step in range(11))
    assert_healthy(trace)


@pytest.mark.parametrize("allocator", [None, *ALLOCATORS])
@pytest.mark.parametrize("place", ["program", "fixed program", "library", "plug-in"])
def test_function_that_the_system_lacks_is_not_found(tmp_path, place, allocator):
    shared = library("optional_functions.c", "-Wl,-z,now", name="liboptional.so")
    command = {
        "program": lambda: [build("optional_functions.c")],
        "fixed program": lambda: [build("optional_functions.c", "-fPIC", "-no-pie")],
        "library": lambda: [build("plugin_runner.c", "-Wl,--no-as-needed", shared)],
        "plug-in": lambda: [build("plugin_runner.c"), shared],
    }[place]()
    others = installed_allocator(allocator) if allocator else ""
    expected = run(*command, env={"LD_PRELOAD": others}).stdout
    assert " 0 0\n" in expected and (" 1 1\n" in expected or not allocator)
    trace = record(tmp_path, *command, env={"LD_PRELOAD": f"{LIBSPANTRACE} {others}"})
    assert trace.result.stdout == expected


def test_program_may_take_the_address_of_every_function_that_we_call(tmp_path):
    # Without PIE, its entry in the program's PLT then stands for the function in every module.
    symbols = [line.split() for line in run("readelf", "-W", "--dyn-syms", LIBSPANTRACE).stdout
               .splitlines()]
    names = [fields[7].split("@")[0] for fields in symbols
             if fields[3:7] == ["FUNC", "GLOBAL", "DEFAULT", "UND"]]
    assert "getauxval" in names
    source = tmp_path / "addresses.c"
    source.write_text("".join(f"void {name}(void);\n" for name in names)
                      + "void (*volatile taken)(void);\nint main(void) {\n"
                      + "".join(f"taken = {name};\n" for name in names) + "}\n")
    assert_healthy(record(tmp_path, build(source, "-fno-pic", "-no-pie", "-Wl,-z,lazy", "-ldl")))


def test_old_and_new_versions_of_a_function_keep_their_behaviour(tmp_path):
    run(build("symbol_versions.c"), cwd=tmp_path)
    assert_healthy(scenario(tmp_path, "symbol_versions.c"))


def test_library_that_is_preloaded_after_us_gets_the_calls_that_it_defines(tmp_path):
    env = {"LD_PRELOAD": f"{LIBSPANTRACE} {library('other_interposer.c', '-DLIBRARY')}"}
    trace = scenario(tmp_path, "other_interposer.c", env=env)
    assert trace.result.stdout == "realloc reallocarray mmap64 waitpid execl _Exit "
    assert heap(trace.node("work")["self"]) == (2, 30, 2, 30)
