"""Pinned bytes, the moment that is shown, and the remedies."""
import resource
from collections import Counter, defaultdict

import pytest

from checks import ALLOCATORS, installed_allocator, record_steadily
from harness import LIBSPANTRACE, build, record

PAGE = resource.getpagesize()
RECORDS, RECORD_BYTES, BUFFER_BYTES = 12000, 40, 4000


def program():
    return build("pinned_pages.c")


def scenario(directory, name):
    return record_steadily(directory, program(), name, step_ns=500)


def by_function(view):
    return {site["function"]: site for site in view["sites"]}


@pytest.mark.parametrize("allocator", ["glibc", *ALLOCATORS])
def test_a_block_that_is_alone_in_a_page_pins_the_rest_of_it(tmp_path, allocator):
    library = "" if allocator == "glibc" else installed_allocator(allocator)
    trace = record(tmp_path, program(), "alone", env={"LD_PRELOAD": f"{LIBSPANTRACE} {library}"})
    view = trace.json("fragmentation")
    assert [(site["function"], site["live_bytes"], site["pinned_bytes"], site["max_bytes"])
            for site in view["sites"][:2]] == [
        ("note", 1000 * 100, 1000 * (PAGE - 100), 100),
        ("sheet", 500 * (2 * PAGE + 1000), 500 * (PAGE - 1000), 2 * PAGE + 1000)]
    assert view["sites"][0]["file"].endswith("pinned_pages.c") and view["sites"][0]["line"]
    assert (view["sizes"][0]["min_bytes"], view["sizes"][0]["live_blocks"]) == (100, 1000)
    remedies = " ".join(view["remedies"])
    assert remedies.startswith(allocator) and ("malloc_trim" not in remedies or not library)


def expected_pinning(listing):
    """Each site's live and pinned bytes, and the unused bytes in nearly empty pages."""
    pages, live, pinned, sparse = defaultdict(Counter), Counter(), Counter(), 0
    for site, address, size in listing:
        start, end = int(address), int(address) + int(size)
        live[site] += int(size)
        for page in range(start // PAGE, (end - 1) // PAGE + 1):
            pages[page][site] += min(end, (page + 1) * PAGE) - max(start, page * PAGE)
    for users in pages.values():
        used = sum(users.values())
        sparse += PAGE - used if used <= PAGE / 4 else 0
        for site, taken in users.items():
            pinned[site] += (PAGE - used) * taken / used
    return live, pinned, sparse


@pytest.mark.parametrize("seed, forks", [(1, 0), (2, 0), (3, 1), (4, 3)])
def test_pinned_bytes_follow_from_the_addresses_that_the_program_lists(tmp_path, seed, forks):
    trace = record(tmp_path, program(), seed, forks)
    [pid], *listing = map(str.split, trace.result.stdout.splitlines())
    live, pinned, sparse = expected_pinning(listing)
    view = trace.json("fragmentation", "--pid", pid, "--at", "end")
    assert (view["pinned_bytes"], view["sparse_bytes"]) == (round(sum(pinned.values())), sparse)
    assert {name: site["live_bytes"] for name, site in by_function(view).items()} == live
    for name, site in by_function(view).items():  # each block's share is rounded
        assert site["pinned_bytes"] == pytest.approx(pinned[name], abs=site["live_blocks"])
    assert sum(size["pinned_bytes"] for size in view["sizes"]) == view["pinned_bytes"]


def leads_to_fragmentation(trace):
    text = trace.text()
    steps = text.split("\nNext\n")[1]
    assert steps.startswith("spananalyze fragmentation") == ("Resident size outgrows" in text)
    return steps.startswith("spananalyze fragmentation")


@pytest.mark.parametrize("name", ["working", "waiting"])
def test_the_worst_moment_is_found_though_all_is_freed_in_the_end(tmp_path, name):
    trace = scenario(tmp_path, name)
    site = trace.json("fragmentation")["sites"][0]
    assert (site["function"], site["live_blocks"]) == ("record", pytest.approx(RECORDS, abs=1))
    assert site["pinned_bytes"] == pytest.approx(RECORDS * BUFFER_BYTES, rel=0.02)
    assert leads_to_fragmentation(trace)
    assert trace.json("fragmentation", "--at", "end")["sites"] == []
    full = trace.json("fragmentation", "--at", "full")
    assert full["live_bytes"] == RECORDS * (RECORD_BYTES + BUFFER_BYTES) and full["remedies"] == []


def test_freeing_everything_on_the_way_out_is_no_fragmentation(tmp_path):
    trace = scenario(tmp_path, "only_leaving")
    assert "Fragmentation costs little" in trace.text("fragmentation")
    assert not leads_to_fragmentation(trace)


def test_free_pages_that_the_allocator_keeps_get_another_remedy(tmp_path):
    view = scenario(tmp_path, "free_below_the_top").json("fragmentation")
    assert view["pinned_bytes"] < 8 * PAGE and view["other_bytes"] > RECORDS * BUFFER_BYTES
    [remedy] = view["remedies"]
    assert "malloc_trim" in remedy


def test_headers_are_told_from_gaps(tmp_path):
    view = record(tmp_path, program(), "tiny").json("fragmentation")
    [remedy] = view["remedies"]
    assert view["overhead_bytes"] == 100000 * 28 and "Headers and rounding" in remedy


def test_the_overview_leads_to_a_leak_that_is_larger(tmp_path):
    trace = scenario(tmp_path, "also_losing")
    assert "fragmentation" in trace.text("summary") and not leads_to_fragmentation(trace)


def test_the_worst_process_is_shown(tmp_path):
    trace = record(tmp_path, "sh", "-c", f"{program()} paused; {program()} alone; true")
    assert trace.json("fragmentation")["sites"][0]["function"] == "note"
    assert "--pid shows another" in trace.text("fragmentation")


def test_blocks_that_were_not_recorded_are_not_taken_for_gaps(tmp_path):
    trace = record(tmp_path, program(), "paused")
    [warning] = trace.json("fragmentation")["warnings"]
    assert "spantrace_pause" in warning
    assert "threads share" in trace.run("fragmentation", "--thread", "x", status=2).stderr
    assert "only the heap" in trace.run("fragmentation", "--pool", "mmap", status=2).stderr
    assert "no process had a heap" in trace.run("fragmentation", "--at", "1h", status=2).stderr
    trace = record(tmp_path, program(), "alone", env={"SPANTRACE_SAMPLE": "4K"})
    assert "without SPANTRACE_SAMPLE" in trace.run("fragmentation", status=2).stderr
