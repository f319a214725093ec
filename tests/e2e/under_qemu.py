"""A pytest plug-in that builds the test programs for AArch64 and runs them under qemu-user."""
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")
import harness  # noqa: E402

TARGET = "aarch64-linux-gnu"
FOREIGN_FLAGS = {"-fcf-protection": "-mbranch-protection=standard"}
AARCH64_IN_ELF = b"\xb7\0"
FOREIGN_PROGRAMS = harness.LIBSPANTRACE.parent / "sysroot/usr/bin"
LEFT_OUT = {
    "stays_single_threaded": "qemu has a thread of its own",
    "handler_that_allocates_inside_a_hook": "without a vDSO, handlers return to code of no module",
    "plugins_at_one_address": "qemu does not use an address again",
    "from_before_start_up": "the program names a symbol version of x86-64",
    "from_a_fiber_to_the_threads_stack": "the program has assembly of x86-64",
    "ten_thousand_threads": "it takes minutes",
    "passed_between_threads": "it takes minutes",
}
native_build, native_started = harness.build, harness.started


def pytest_collection_modifyitems(items):
    for item in items:
        for name, reason in LEFT_OUT.items():
            if name in item.name:
                item.add_marker(pytest.mark.skip(reason=reason))


def cross_build(source, *flags, compiler=None, **options):
    flags = [FOREIGN_FLAGS.get(flag, flag) for flag in flags]
    compiler = compiler or ("g++" if str(source).endswith(".cpp") else "gcc")
    if compiler.startswith("clang"):
        return native_build(source, *flags, f"--target={TARGET}", compiler=compiler, **options)
    return native_build(source, *flags, compiler=f"{TARGET}-{compiler}", **options)


def is_foreign(program):
    return Path(program).is_file() and Path(program).read_bytes()[18:20] == AARCH64_IN_ELF


def emulated_started(program, *arguments, env=None, **options):
    env = dict(env or {})
    if "LD_PRELOAD" in env and not is_foreign(program):
        program = FOREIGN_PROGRAMS / Path(program).name
        if not program.exists():
            pytest.skip(f"{program.name} is not there for AArch64")
    if not is_foreign(program):
        return native_started(program, *arguments, env=env, **options)
    preload = ["-E", f"LD_PRELOAD={env.pop('LD_PRELOAD')}"] if "LD_PRELOAD" in env else []
    return native_started("qemu-aarch64", *preload, program, *arguments, env=env, **options)


harness.build, harness.started = cross_build, emulated_started
