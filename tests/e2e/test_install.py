"""make install, the manual and the completion. packaging/check-install tries the real thing."""
import re

import pytest
from harness import ROOT, SPANANALYZE, analyze, build, run


def files_in(root):
    return {str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()}


def completions(*words):
    script = ('source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); '
              '_spananalyze "$1" "${@: -1}" "${@: -2:1}"; printf "%s\\n" "${COMPREPLY[@]}"')
    return run("bash", "-c", script, "bash", ROOT / "packaging/completion.bash", SPANANALYZE,
               *words, cwd=ROOT / "packaging").stdout.split()


@pytest.mark.unsanitized
def test_install_stages_a_usable_tree_and_uninstall_empties_it(tmp_path):
    stage = tmp_path / "st age"
    make = ["make", "-C", ROOT, "-o", "all", "-o", "build/spananalyze", f"DESTDIR={stage}",
            "PREFIX=/opt/trace"]
    run(*make, "install")
    prefix = stage / "opt/trace"
    assert {"include/spantrace.h", "include/spantrace.hpp",
            "share/man/man1/spananalyze.1"} <= files_in(prefix)
    flags = run("pkg-config", "--cflags", "--libs", "spantrace",
                env={"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"})
    assert flags.stdout.split() == ["-I/opt/trace/include"]
    result = run(prefix / "bin/spananalyze", "record", "true", cwd=tmp_path,
                 env={"TMPDIR": tmp_path})
    assert "wrote trace.zst" in result.stderr
    run(*make, "uninstall")
    assert files_in(stage) == set()


def test_the_manual_has_every_command_and_option():
    page = run(ROOT / "packaging/make-man-page", SPANANALYZE).stdout.replace("\\-", "-")
    sections = {part.split("\n")[0]: part for part in page.split("\n.SS ")}
    listing = analyze("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    commands = re.findall(r"^  (\S+)", listing, re.MULTILINE)
    assert "record" in commands
    for command in commands:
        options = set(re.findall(r"--[a-z-]+", analyze(command, "--help").stdout))
        assert all(option in sections[command] for option in options - {"--help", "--version"})


def test_completion_offers_commands_options_and_choices():
    assert completions("cache") == ["cachegrind"]
    assert completions("record", "--max") == ["--max-size"]
    assert completions("graph", "--by", "s") == ["span", "stack"]
    assert completions("record", "--", "--max") == []


@pytest.mark.unsanitized
def test_the_portable_check_names_each_library_and_version_beyond_its_limit():
    check, plain = ROOT / "packaging/check-portable", build("families.c")
    run(check, "2.100", plain)
    assert re.search(r"needs GLIBC_2\.\d+, above 2\.4$", run(check, "2.4", plain, status=1).stderr)
    with_zlib = build("families.c", "-Wl,--no-as-needed", "-lz")
    assert run(check, "2.100", plain, with_zlib, status=1).stderr == \
        f"{with_zlib} is not portable: it needs libz.so.1\n"


@pytest.mark.unsanitized
def test_make_portable_refuses_a_wrong_sysroot(tmp_path):
    def refusal():
        return run("make", "-C", ROOT, "portable", f"BUILD={tmp_path}/build", f"SYSROOT={tmp_path}",
                   status=2).stderr

    assert f"{tmp_path} is not a sysroot" in refusal()
    for name in ("usr/lib64/crt1.o", "usr/include/features.h"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text("#define\t__GLIBC_MINOR__\t34\n")
    assert "has glibc 2.34, not 2.28" in refusal()
