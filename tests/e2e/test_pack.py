"""spananalyze pack: one file that reads as the original did, without the binaries."""
import shutil

import pytest
from harness import Trace, analyze, build, preloaded, record, run, started
from packed_reader import ENTRY_SYMBOLS, entries

ENTRY_CHUNK = 1


def reports(trace):
    summary = trace.json("summary")
    return ({key: summary[key] for key in ("complete", "warnings", "totals", "processes")},
            trace.json("graph", "--by", "both")["nodes"])


def packed_copy(trace):
    packed = Trace(trace.path.with_name("packed.zst"))
    trace.run("pack", "-o", packed.path)
    run("zstd", "-t", packed.path)
    return packed


@pytest.fixture
def app(tmp_path):
    return shutil.copy(build("ends_on_request.c"), tmp_path / "app")


def test_it_reads_the_same_without_the_binary(tmp_path, app):
    trace = record(tmp_path, app)
    expected = reports(trace)
    trace.run("pack")
    app.unlink()
    packed = Trace(tmp_path / "trace.packed.zst")
    assert expected[0]["complete"] and reports(packed) == expected != reports(trace)
    assert reports(packed_copy(packed)) == expected
    assert packed.path.stat().st_mode & 0o777 == 0o600


def test_a_binary_that_was_missing_is_still_warned_of(tmp_path, app):
    trace = record(tmp_path, app)
    app.unlink()
    summary, _ = reports(packed_copy(trace))
    assert any(f"{app} is missing" in warning for warning in summary["warnings"])


def test_the_events_that_a_kill_left_pending_are_folded_in(tmp_path, app):
    with started(app, cwd=tmp_path, env=preloaded()) as process:
        assert process.stdout.readline() == "ready\n"
    trace = Trace(tmp_path / "trace.zst")
    packed = packed_copy(trace)
    assert reports(packed) == reports(trace)
    assert packed.node("work")["self"]["allocations"] == 100


def test_a_running_program_stays_marked_as_running(tmp_path, app):
    with started(app, cwd=tmp_path, env=preloaded()) as process:
        assert process.stdout.readline() == "ready\n"
        packed = packed_copy(Trace(tmp_path / "trace.zst"))
    summary, _ = reports(packed)
    assert not summary["complete"] and "is still running" in " ".join(summary["warnings"])
    assert packed.node("work")["self"]["allocations"] == 100


@pytest.mark.parametrize("damage", ["envelope", "frame", "cut inside", "cut between"])
def test_damage_is_not_laundered(tmp_path, app, damage):
    trace = record(tmp_path, app)
    data = bytearray(trace.path.read_bytes())
    _, start, frame, end = [entry for entry in entries(data) if entry[0] == ENTRY_CHUNK][2]
    if damage.startswith("cut"):
        del data[start if damage == "cut between" else end - 3:]
    else:
        data[start + 9 if damage == "envelope" else (frame + end) // 2] ^= 0x55
    trace.path.write_bytes(data)
    assert not reports(trace)[0]["complete"]
    assert reports(packed_copy(trace)) == reports(trace)


def test_damage_to_the_packed_file_is_reported(tmp_path, app):
    packed = packed_copy(record(tmp_path, app))
    data = packed.path.read_bytes()
    found = list(entries(data))
    symbols = next(entry for entry in found if entry[0] == ENTRY_SYMBOLS)
    for position in (found[0][1] + 9, found[0][3] - 2, symbols[3] - 2):
        packed.path.write_bytes(data[:position] + bytes([data[position] ^ 1]) + data[position + 1:])
        assert packed.json("summary")["warnings"]
    packed.path.write_bytes(data[:found[-1][1]])
    assert not packed.json("summary")["complete"]


def test_a_failure_destroys_nothing(tmp_path, app):
    trace = record(tmp_path, app)
    before = trace.path.read_bytes()
    trace.run("pack", "-o", trace.path, status=2)
    analyze("pack", "-o", trace.path, app, status=2)
    assert trace.path.read_bytes() == before
