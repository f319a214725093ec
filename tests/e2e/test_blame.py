"""Which frame of a stack is the site, in programs that are stripped, installed or pooled."""
import re
import shutil

import pytest

from checks import library, redis_server
from harness import Trace, build, preloaded, record, run
from test_symbols import build_id_of


def host():
    return build("blamed_host.c", "-rdynamic", "-fno-toplevel-reorder", "-ldl", "-lz")


def plugin():
    return library("blamed_plugin.c")


def stripped(original, copy):
    copy.parent.mkdir(parents=True, exist_ok=True)
    run("strip", "-o", copy, original)
    return copy


def offset_name(original, copy, function):
    """What a function is called in a stripped copy."""
    start = re.search(rf"^0*(\w+) t {function}$", run("nm", original).stdout, re.M)[1]
    return f"{copy.name}+0x{start}"


def sites(trace, *options):
    """The most that each function's sites held."""
    held = {}
    for site in trace.json("timeline", "--by", "site", *options)["holders"]:
        held[site["function"]] = held.get(site["function"], 0) + site["greatest_bytes"]
    return held


def greatest(trace, *options):
    held = sites(trace, *options)
    return max(held, key=held.get)


@pytest.mark.parametrize("is_packed", [False, True])
def test_unnamed_wrappers_are_known_by_what_they_do(tmp_path, is_packed):
    program = stripped(host(), tmp_path / "app")
    trace = record(tmp_path, program, "wrappers")
    if is_packed:
        trace.run("pack", "-o", tmp_path / "packed.zst")
        program.unlink()
        trace = Trace(tmp_path / "packed.zst")
    expected = {"add_user": 1000, "add_group": 2000, "add_role": 3000, "new_node": 28000}
    held = sites(trace)
    assert {name: held.get(offset_name(host(), program, name)) for name in expected} == expected


def test_gits_wrappers_are_not_its_sites(tmp_path):
    run("git", "init", "-q", cwd=tmp_path)
    run("git", "-c", "user.name=a", "-c", "user.email=a@example.org", "commit", "--allow-empty",
        "-qm", "first", cwd=tmp_path)
    trace = record(tmp_path, "git", "log", "--stat")
    nodes = trace.json("bottom-up", "--by", "stack", "--frames", "own", "--depth", 2)["nodes"]
    callers = [node["path"][0] for node in nodes if len(node["path"]) == 2]
    busiest = sorted(set(callers), key=callers.count)[-3:]  # xmalloc, xcalloc, xrealloc or xstrdup
    assert min(map(callers.count, busiest)) > 5
    assert not set(busiest) & set(sites(trace))


def test_an_installed_library_is_not_blamed_unless_it_is_claimed(tmp_path):
    trace = record(tmp_path, host(), "start_deflating")
    assert greatest(trace) == "start_deflating"
    assert greatest(trace, "--own", "libz.so") == "deflateInit2_"
    assert "deflateInit2_" in trace.text("flat", "--by", "stack")
    program = stripped(host(), tmp_path / "app")
    assert greatest(record(tmp_path, program, "start_deflating")) == \
        offset_name(host(), program, "start_deflating")


# The last two are installed.
@pytest.mark.parametrize("host_folder, plugin_folder",
                         [("mine", "mine"), (".conda/bin", "mine"), (".conda/bin", ".conda/lib")])
def test_a_stripped_plugin_is_blamed_and_not_its_host(tmp_path, host_folder, plugin_folder):
    program = stripped(host(), tmp_path / host_folder / "server")
    module = stripped(plugin(), tmp_path / plugin_folder / "extension.so")

    def held(command):
        return sites(record(tmp_path, program, module, command))

    assert held("keep_directly")[offset_name(plugin(), module, "hidden_work")] == 4000
    through_palloc = held("keep_in_context")
    assert (through_palloc["keep_in_context"], through_palloc["host_new_row"]) == (5000, 6000)
    if host_folder != "mine":
        assert held("keep_row")["keep_row"] == 6000
    if host_folder != plugin_folder == "mine":
        assert held("misnamed_alloc")["misnamed_alloc"] == 4000


def test_a_stripped_module_of_redis_is_blamed_for_what_redis_allocates_for_it(tmp_path):
    module = stripped(plugin(), tmp_path / "forgetful.so")
    with redis_server(tmp_path, preloaded(), "--loadmodule", module) as server:
        run("redis-cli", "-s", "redis.sock", "-r", 20, "forget", cwd=tmp_path)
        run("redis-cli", "-s", "redis.sock", "shutdown", cwd=tmp_path)
        server.wait()
    held = sites(Trace(tmp_path / "trace.zst"))
    assert held[offset_name(plugin(), module, "forget_string")] >= 20 * 300000


@pytest.mark.skipif(not shutil.which("rustc"), reason="needs rustc")
def test_a_crate_of_the_registry_is_not_blamed(tmp_path):
    crate = tmp_path / ".cargo/registry/src/index-1/buffers-1.0.0/lib.rs"
    crate.parent.mkdir(parents=True)
    crate.write_text("pub fn grow() -> Vec<u8> { vec![1; 500000] }")
    (tmp_path / "shop.rs").write_text("fn main() { std::mem::forget(buffers::grow()); }")
    run("rustc", "-g", "--crate-type=rlib", "--crate-name=buffers", crate, cwd=tmp_path)
    run("rustc", "-g", "--extern", "buffers=libbuffers.rlib", "shop.rs", cwd=tmp_path)
    trace = record(tmp_path, "./shop")
    assert greatest(trace) == "shop::main"
    assert greatest(trace, "--own", "/buffers-1.0.0/") == "buffers::grow"


def test_glibs_slabs_are_nobodys_fault(tmp_path):
    program = build("glib_slices.c", "-l:libglib-2.0.so.0")
    trace = record(tmp_path, program, env={"G_SLICE": "always-malloc"})
    assert sites(trace)["forgetful"] >= 10000 * 112 and "[GLib slices]" not in sites(trace)
    trace = record(tmp_path, program)
    if trace.result.stdout == "slabs\n":
        assert sites(trace)["[GLib slices]"] >= 10000 * 112 and sites(trace).get("tidy", 0) < 100000


def test_perls_arenas_are_nobodys_fault(tmp_path):
    trace = record(tmp_path, "perl", "-e", "push @all, [] for 1..50000")
    assert greatest(trace) == "[Perl arenas]"


def test_pythons_arenas_are_nobodys_fault(tmp_path):
    script = "import mmap; own = mmap.mmap(-1, 3 << 20); x = [[] for _ in range(100000)]"
    held = sites(record(tmp_path, "/usr/bin/python3", "-c", script), "--pool", "mmap")
    assert held.pop("[Python arenas]") >= 100000 * 56
    assert 3 << 20 in held.values()


def test_a_view_says_once_which_modules_lack_names(tmp_path):
    program = stripped(host(), tmp_path / "server")
    module = stripped(plugin(), tmp_path / "extension.so")
    trace = record(tmp_path, program, module, "keep_directly")
    for view in ["flat"], ["overview"], ["fragmentation"], ["timeline", "--by", "site"]:
        text = trace.text(*view)
        assert text.count("Names are missing") == 1 and "DEBUGINFOD_URLS" in text
        assert text.count(f"{build_id_of(module)}  {module}\n") == 1
        # The program's only unnamed function works for a wrapper, so it is no site.
        assert (build_id_of(program) in text) == (view == ["flat"])
    assert trace.json("overview")["unnamed_modules"] == \
        [{"path": str(module), "build_id": build_id_of(module)}]
    assert "Names are missing" not in \
        trace.text("flat", "--debug-dir", host().parent, "--debug-dir", plugin().parent)
