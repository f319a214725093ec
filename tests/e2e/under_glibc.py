"""A pytest plug-in that builds the test programs for another glibc. scripts/test-glibc uses it.

Each program names that glibc's loader as its interpreter, so it gets that glibc whoever starts it.
A test is skipped if it would trace only the machine's programs, or if its program needs a function
or a header that only the machine has.
"""
import os
import re
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "checks")
import harness  # noqa: E402

VERSION = os.environ["GLIBC_VERSION"]
SYSROOT = Path(os.environ["GLIBC_SYSROOT"])
LIBRARIES = Path(os.environ["GLIBC_LIBRARIES"])
LOADER = SYSROOT / "lib64/ld-linux-x86-64.so.2"
LIBRARY_PATH = f"{SYSROOT}/lib64:{LIBRARIES}/lib"
GCC_FILES, = LIBRARIES.glob("lib/gcc/*/12.*")

# A fault in this file must not pass as a run in which most tests were skipped.
MOST_SKIPPED = 1 / 3

# DT_RPATH, unlike DT_RUNPATH, also serves the libraries that the recorder needs.
LINK_FLAGS = [f"-B{SYSROOT}/usr/lib64", f"-L{SYSROOT}/usr/lib64", f"-L{LIBRARIES}/lib",
              f"-L{GCC_FILES}", f"-Wl,--dynamic-linker={LOADER},--disable-new-dtags",
              f"-Wl,-rpath,{LIBRARY_PATH}"]
CXX_FLAGS = ["-nostdinc++", f"-isystem{GCC_FILES}/include/c++",
             f"-isystem{GCC_FILES}/include/c++/x86_64-conda-linux-gnu"]
MISSING = re.compile(r"undefined reference to \S+|\S+ undeclared|\S+ was not declared"
                     r"|\S+\.h: No such file|\S+\.h' file not found|undeclared identifier \S+")

native_build, native_started = harness.build, harness.started
test_has_program = False


def build_for_glibc(source, *flags, **options):
    global test_has_program
    test_has_program |= "-shared" not in flags
    language = CXX_FLAGS if Path(source).suffix == ".cpp" else []
    libraries = ["-Wl,--as-needed", "-ldl", "-lpthread", "-lrt"]
    if any("--enable-new-dtags" in str(flag) for flag in flags):
        libraries += ["-Wl,--no-as-needed", SYSROOT / "lib64/libdl.so.2",
                      SYSROOT / "lib64/libpthread.so.0"]
    try:
        return native_build(source, f"--sysroot={SYSROOT}", *language, *LINK_FLAGS, *flags,
                            *libraries, **options)
    except AssertionError as failure:
        missing = MISSING.search(str(failure))
        if not missing:
            raise
        native_build(source, *flags, **options)
        pytest.skip(f"with glibc {VERSION}: {missing[0]}")


def is_test_program(argument):
    if not isinstance(argument, (str, Path)) or not os.path.isfile(argument):
        return False
    with open(argument, "rb") as file:
        return bytes(LOADER) in file.read(4096)


def started_on_glibc(*command, env=None, **options):
    is_traced = "LD_PRELOAD" in (env or {})
    if is_traced and not test_has_program and not any(map(is_test_program, command)):
        pytest.skip("traces only the machine's own programs")
    return native_started(*command, env=env, **options)


harness.build, harness.started = build_for_glibc, started_on_glibc
import checks  # noqa: E402

native_allocator = checks.installed_allocator


def allocator_for_glibc(name):
    """conda-forge's build if it replaces malloc, else the machine's if it loads."""
    fetched = (path for path in LIBRARIES.glob(f"lib/{checks.ALLOCATORS[name]}.so.*")
               if " malloc\n" in harness.run("nm", "-D", "--defined-only", path).stdout)
    path = min(fetched, default=native_allocator(name))
    if harness.run(LOADER, "--library-path", LIBRARY_PATH, "--list", path, status=None).stderr:
        pytest.skip(f"{path.name} needs a later glibc than {VERSION}")
    return path


checks.installed_allocator = allocator_for_glibc


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    global test_has_program
    test_has_program = False


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or hasattr(session.config, "workerinput"):
        return
    if len(reporter.stats.get("skipped", [])) > session.testscollected * MOST_SKIPPED:
        reporter.write_line(f"\nToo many tests were skipped on glibc {VERSION}.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
