"""The holders view and findings' holders, on heaps that are known by construction."""
import collections
import random
import re
import shutil
import signal

import pytest

from harness import PROGRAMS, ROOT, WORKLOADS, Trace, build, record, run

NODE, PAYLOAD = 16, 100
ENTRY = NODE + PAYLOAD


def scenario(directory, name, *flags, **options):
    return record(directory, build("holders.c", *flags), name, **options)


def nodes_of(trace, *options):
    return {tuple(node["path"]): node for node in trace.json("holders", *options)["nodes"]}


def retained(trace, *options):
    return {path: (node["retained_bytes"], node["retained_blocks"])
            for path, node in nodes_of(trace, *options).items()}


def line_with(text, source="holders.c"):
    lines = (PROGRAMS / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


@pytest.fixture(scope="module")
def roots(tmp_path_factory):
    return scenario(tmp_path_factory.mktemp("roots"), "roots")


@pytest.mark.parametrize("path, kind, size, blocks", [
    (["queue"], "global", 1000 * ENTRY, 2000),  # though the stack points into it
    (["queue", "make_node"], "site", 1000 * ENTRY, 2000),
    (["queue", "make_node", "make_buffer"], "site", 1000 * PAYLOAD, 1000),
    (["ends"], "global", 2 * ENTRY, 4),
    (["gauges"], "global", 3000, 3),
    (["memo"], "global", 7000, 1),
    (["scratch"], "thread-local", 5000, 1),
    (["[mapped by map_page]"], "mapping", 6000, 1),
    (["[stack of the main thread]"], "stack", 8000, 1),
    (["[shared by reader and writer]"], "shared", 2000, 1),
    (["[unreachable]"], "unreachable", 10 * ENTRY, 20),
    (["[unreachable]", "make_node", "make_buffer"], "site", 10 * PAYLOAD, 10),
])
def test_each_kind_of_root_retains_its_blocks(roots, path, kind, size, blocks):
    node = nodes_of(roots)[tuple(path)]
    assert (node["kind"], node["retained_bytes"], node["retained_blocks"]) == (kind, size, blocks)


def test_what_is_shared_counts_once_and_under_no_variable(roots):
    sizes = {path[0]: size for path, (size, _) in retained(roots).items() if len(path) == 1}
    assert not {"reader", "writer", "red", "green", "blue"} & set(sizes)
    assert [size for name, size in sizes.items()
            if re.fullmatch(r"\[shared by (red|green|blue) and others]", name)] == [2500]
    assert sum(sizes.values()) == roots.json("holders")["retained_bytes"] \
        == roots.json("summary")["totals"]["live_bytes"]
    assert "would outlive any one of them" in roots.text("holders")


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", []), ("gcc", ["-gdwarf-4", "-no-pie"]), ("gcc", ["-gsplit-dwarf"]), ("gcc", ["-flto"]),
    ("clang", []), ("clang", ["-gsplit-dwarf"])])
def test_a_variable_has_the_line_of_its_definition(tmp_path, compiler, flags):
    nodes = nodes_of(record(tmp_path, build("holders.c", *flags, compiler=compiler), "roots"))
    memo = "memo" if compiler == "gcc" else "remember.memo"
    definitions = {"queue": "*queue;", memo: "volatile memo;", "scratch": "*scratch;"}
    if (compiler, flags) == ("gcc", ["-gsplit-dwarf"]):
        del definitions["scratch"]  # gcc 12 gives it an address in place of its offset
    for name, text in definitions.items():
        node = nodes[name,]
        assert (node["file"], node["line"]) == (str(PROGRAMS / "holders.c"), line_with(text))


def test_a_stripped_program_has_offsets_for_names(tmp_path):
    program = build("holders.c")
    symbols = run("nm", program).stdout
    offsets = {name: int(value, 16) for value, name in re.findall(r"(\w+) \w (\w+)", symbols)}
    run("strip", program, "-o", tmp_path / "app")
    sizes = retained(record(tmp_path, "./app", "roots"))
    assert sizes[f"app+{offsets['gauges']:#x}",][0] >= 3000
    assert sizes[f"app+tls+{offsets['scratch']:#x}",] == (5000, 1)


def test_a_packed_trace_keeps_the_names_of_variables(tmp_path):
    program = shutil.copy(build("holders.c"), tmp_path / "app")
    trace = record(tmp_path, program, "roots")
    before = trace.json("holders")
    trace.run("pack", "-o", tmp_path / "once.zst")
    (tmp_path / "app").unlink()
    Trace(tmp_path / "once.zst").run("pack", "-o", tmp_path / "twice.zst")
    assert ("queue",) in nodes_of(Trace(tmp_path / "twice.zst"))
    assert Trace(tmp_path / "twice.zst").json("holders") == before


def test_a_thread_is_named(tmp_path):
    sizes = retained(scenario(tmp_path, "thread"))
    assert [size for path, (size, _) in sizes.items()
            if re.fullmatch(r"\[stack of thread \d+, worker]", path[-1])] == [9000]


def reached(edges, starts, without=None):
    seen, pending = set(), list(starts)
    while pending:
        if (vertex := pending.pop()) not in seen and vertex != without:
            seen.add(vertex)
            pending += edges[vertex]
    return seen


@pytest.mark.parametrize("seed", range(8))
def test_a_random_heap_equals_a_model_that_removes_each_block(tmp_path, seed):
    chance = random.Random(seed)
    sites = [chance.randrange(4) for _ in range(150)]
    variables = [f"variables_{number}" for number in range(3)]
    edges = collections.defaultdict(list)
    script = [f"block {site}" for site in sites]
    for block in range(len(sites)):
        for _ in range(1 + (chance.random() < 0.15)):
            holder = chance.randrange(max(-3, block - 40), block)
            if len(edges[holder]) < 6:
                edges[variables[holder] if holder < 0 else holder].append(block)
                script.append(f"root {holder + 3} {block}" if holder < 0
                              else f"edge {holder} {block}")
        if block and chance.random() < 0.05 and len(edges[block]) < 6:
            edges[block].append(chance.randrange(block))
            script.append(f"edge {block} {edges[block][-1]}")
    held = reached(edges, variables)
    lost_without = {vertex: held - reached(edges, variables, vertex) for vertex in held}
    expected = collections.Counter()
    for block in held - set(variables):
        chain = sorted((vertex for vertex in held if block in lost_without[vertex]),
                       key=lambda vertex: -len(lost_without[vertex]))
        path = list(dict.fromkeys(vertex if vertex in variables else f"site_{sites[vertex]}"
                                  for vertex in chain))
        path = path if path[0] in variables else ["[shared]", *path]
        for length in range(1, len(path) + 1):
            expected[tuple(path[:length])] += (8 + sites[block]) * 8

    actual = collections.Counter()
    for node in scenario(tmp_path, "graph", input="\n".join(script)).json("holders")["nodes"]:
        root, *rest = node["path"]
        if "variables_" in root:
            actual[root if root in variables else "[shared]", *rest] += node["retained_bytes"]
    assert actual == expected and len(expected) > 10


def test_paths_are_cut_when_there_would_be_too_many(tmp_path):
    trace = scenario(tmp_path, "tangle")
    sizes = retained(trace, "--top", "1")
    limit = int(re.search(r"Paths end after (\d+) sites", trace.text("holders"))[1])
    assert max(map(len, sizes)) == 1 + limit < 10
    assert sizes["reader",][1] == 1 + 40000 * 12


@pytest.fixture(scope="module")
def growth(tmp_path_factory):
    return scenario(tmp_path_factory.mktemp("growth"), "growth")


@pytest.mark.parametrize("options, scans, pushed, of_writer", [
    ([], (2, 3), 40, -3000),
    (["--since", "1"], (1, 3), 60, -3000),
    (["--scan", "2"], (1, 2), 20, 0),
    (["--since", "3"], (3, 4), 0, None),
])
def test_gains_between_two_scans(growth, options, scans, pushed, of_writer):
    view, nodes = growth.json("holders", *options), nodes_of(growth, *options)
    assert (view["since"], view["scan"]) == scans
    assert (nodes["queue",]["gained_bytes"], nodes["queue",]["gained_blocks"]) \
        == (pushed * ENTRY, 2 * pushed)
    assert nodes["queue", "make_node", "make_buffer"]["gained_bytes"] == pushed * PAYLOAD
    assert nodes["reader",]["gained_bytes"] == 0
    assert nodes.get(("writer",), {}).get("gained_bytes") == of_writer


def test_rows_are_chosen_and_sorted(growth):
    def paths(*options):
        return [" > ".join(path) for path in nodes_of(growth, *options)]

    assert paths("--top", "1") == ["reader", "reader > make_buffer"]
    assert paths("--top", "1", "--depth", "1", "--sort", "blocks") == ["queue"]
    assert paths("--since", "1")[0] == "queue"
    assert paths("--search", "NODE") == ["queue", "queue > make_node"]
    assert paths("--focus", "queue", "--depth", "1") == ["queue", "queue > make_node"]
    assert re.search(r"\n  queue +holders.c:\d+ +7.93 KiB +[\d.]+% +140 +\+4.53 KiB +\+80\n",
                     growth.text("holders"))


@pytest.mark.parametrize("options, cause", [
    (["--scan", "9"], "has only 4 scans"),
    (["--since", "4"], "has no later scan"),
    (["--since", "2", "--scan", "2"], "must name an earlier scan"),
    (["--scan", "1", "--sort", "gained"], "needs two scans"),
    (["--focus", "absent"], "no holder has the path 'absent'"),
    (["--pool", "mmap"], "of the heap alone"),
    (["--pid", "1"], "pid 1"),
])
def test_a_wrong_choice_is_refused(growth, options, cause):
    assert cause in growth.run("holders", *options, status=2).stderr


def test_the_largest_process_is_shown_with_its_own_blocks(tmp_path):
    trace = scenario(tmp_path, "family")
    assert retained(trace, "--depth", "1") == {("reader",): (3000000, 1)}
    assert "1 other process was scanned too" in trace.text("holders")
    assert retained(trace, "--pid", trace.result.pid)["queue",] == (10 * ENTRY, 20)


def test_a_sampled_heap_is_estimated(tmp_path):
    view = scenario(tmp_path, "many", env={"SPANTRACE_SAMPLE": "4K"}).json("holders")
    assert view["estimated"] and 0 < view["standard_error"] < 300_000
    assert abs(view["retained_bytes"] - 100_000 * ENTRY) < 4 * view["standard_error"]
    assert view["retained_blocks"] == pytest.approx(200_000, rel=0.2)
    assert view["nodes"][0]["path"] == ["[unrecorded memory]"]


def test_a_trace_without_a_scan_says_why_and_what_to_do(tmp_path):
    def message(trace):
        view = trace.json("holders")
        assert (view["scanned"], view["nodes"]) == (False, [])
        return " ".join(trace.text("holders").split())

    assert "SPANTRACE_SCAN" in message(scenario(tmp_path, "many", env={"SPANTRACE_SCAN": "off"}))
    assert "spananalyze scan" in message(scenario(tmp_path, "killed", status=-signal.SIGKILL))
    assert "Holders are unknown" in message(Trace(ROOT / "tests/traces/format-1.0.zst"))


@pytest.mark.parametrize("compiler, flags", [("g++", []), ("g++", ["-O0"]), ("clang++", ["-O2"])])
def test_blocks_are_called_by_their_containers(tmp_path, compiler, flags):
    no_stale_pointers = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.perturb=255"}
    trace = record(tmp_path, build("holder_containers.cpp", *flags, compiler=compiler),
                   env=no_stale_pointers)
    blocks = {" > ".join(name.removesuffix(" in serve(int)") for name in path): count
              for path, (_, count) in retained(trace).items()}
    expected = {"app::sessions > map node": 10000, "app::sessions > map node > string": 5000,
                "app::seen > set node": 5000, "app::batches > list node > vector": 5000,
                "app::counts > hash node": 5000, "app::counts > hash buckets": 1}
    assert {path: blocks.get(path) for path in expected} == expected
    assert sum(count for path, count in blocks.items() if path.endswith("> shared_ptr")) == 5000


def test_a_finding_has_its_chains_from_variables_and_not_from_the_stack(tmp_path):
    trace = scenario(tmp_path, "two_lists")
    chains = [(chain["root"], chain["kind"], chain["path"], chain["bytes"])
              for chain in trace.json("leaks")["findings"][0]["held_by"]]
    assert chains == [("queue", "global", ["make_node", "make_buffer"], 6000 * PAYLOAD),
                      ("ends", "global", ["make_node", "make_buffer"], 2000 * PAYLOAD)]
    assert re.search(r"75% held by queue \(holders.c:\d+\) > make_node > make_buffer; 25% by ends ",
                     trace.text("leaks"))


def test_a_container_is_named_though_its_destructor_frees_it(tmp_path):
    text = record(tmp_path, build(WORKLOADS / "server.cpp")).text("leaks")
    assert "    held by sessions (server.cpp:23) > map node > string\n" in text


def test_a_raced_scan_gets_a_warning(tmp_path):
    trace = record(tmp_path, build("scan_cases.c"), "under", "ptrace", "refuse", "with_thread")
    assert "did not stand still during scan 1" in trace.text("holders")
