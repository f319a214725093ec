"""A pytest plug-in that builds the test programs for AArch64 and runs them under qemu-user."""
import pytest

pytest.register_assert_rewrite("harness")
import harness  # noqa: E402

CROSS_COMPILERS = {".c": "aarch64-linux-gnu-gcc", ".cpp": "aarch64-linux-gnu-g++"}
native_build, native_started = harness.build, harness.started


def cross_build(source, *flags, compiler=None, **options):
    compiler = CROSS_COMPILERS[(harness.PROGRAMS / source).suffix]
    return native_build(source, *flags, compiler=compiler, **options)


def emulated_started(program, *arguments, env=None, **options):
    if not str(program).startswith(str(harness.ROOT / "build")):
        return native_started(program, *arguments, env=env, **options)
    env = dict(env or {})
    preload = ["-E", f"LD_PRELOAD={env.pop('LD_PRELOAD')}"] if "LD_PRELOAD" in env else []
    return native_started("qemu-aarch64", *preload, program, *arguments, env=env, **options)


harness.build, harness.started = cross_build, emulated_started
