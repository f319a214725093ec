"""What a service needs: its workers told apart, and a trace that suits a service manager."""
import datetime
import os
import re
import shutil
import time

import pytest

from checks import assert_healthy, needs_root, scenario
from harness import Trace, analyze, build, preloaded, record, run, started

SERVICE = "long_service.c"
pytestmark = pytest.mark.recorder


def test_workers_have_their_titles_and_share_a_row(tmp_path):
    trace = scenario(tmp_path, SERVICE, "titles", 200)
    user = "nobody" if os.geteuid() == 0 else None
    assert [(process["title"], process["user"]) for process in trace.json("summary")["processes"]] \
        == [(None, None), *((f"app: worker {i}", user) for i in range(200)), ("app: logger", None)]
    for view in "overview", "summary":
        text = trace.text(view, env={"COLUMNS": 200})
        assert re.search(rf"200 × +app: worker 0 +{user or ''} *exit 0 .* 1,000 +977 KiB", text)
        assert "app: logger" in text and "more with lower peaks" not in text
    assert trace.text("summary", "--all", env={"COLUMNS": 200}).count("app: worker") == 200


def test_a_name_with_the_time_spares_earlier_traces(tmp_path):
    before = int(time.time())
    for count in 1000, 1001, 1002:
        said = analyze("record", "-o", "%e-%t.zst", "--", build(SERVICE), "requests", count,
                       cwd=tmp_path).stderr
        assert Trace(tmp_path / re.search(r"wrote (\S+);", said)[1]).json("summary")[
            "span_count"] == count + 1
    times = {f"{datetime.datetime.fromtimestamp(second, datetime.timezone.utc):%Y%m%dT%H%M%SZ}"
             for second in range(before, int(time.time()) + 1)}
    names = [re.fullmatch(r"long_service-(\w+)(\.\d+)?\.zst", path.name)
             for path in tmp_path.iterdir()]
    assert len(names) == 3 and {name[1] for name in names} <= times


def in_own_mounts(directory, script, env):
    if run("unshare", "-m", "true", status=None).returncode:
        pytest.skip("cannot make a mount namespace")
    settings = " ".join(f"{name}={value}" for name, value in preloaded(env).items())
    return run("unshare", "-m", "sh", "-ec", script.replace("TRACED", settings), cwd=directory)


@needs_root
def test_a_read_only_folder_names_the_remedy(tmp_path):
    result = in_own_mounts(tmp_path, f"mount -t tmpfs -o ro none .; cd $PWD; "
                                     f"TRACED {build(SERVICE)} requests 1000", {})
    assert "Read-only file system; set SPANTRACE_OUTPUT" in result.stderr


@needs_root
def test_a_private_tmp_names_the_remedy(tmp_path):
    (tmp_path / "systemd-private-1-app.service-2/tmp").mkdir(parents=True)
    result = in_own_mounts(tmp_path, "mount --bind systemd-private-*/tmp /var/tmp; "
                                     f"TRACED {build(SERVICE)} requests 1000",
                           {"SPANTRACE_OUTPUT": "/var/tmp/app.zst"})
    assert "deletes when the service stops, /var/tmp/app.zst; set SPANTRACE_OUTPUT" in result.stderr
    assert_healthy(Trace(next(tmp_path.glob("systemd-private-*/tmp/app.zst"))))


@pytest.mark.parametrize("env", [{}, {"SPANTRACE_KEEP": "8M"}])
def test_a_moved_trace_goes_on_under_its_new_name(tmp_path, env):
    (tmp_path / "archive").mkdir()
    moved, copy = Trace(tmp_path / "archive/moved.zst"), Trace(tmp_path / "copy.zst")
    with started(build(SERVICE), "with_pauses", 1000, cwd=tmp_path, env=preloaded(env)) as service:
        assert service.stdout.readline() == "ready\n"
        shutil.copy(tmp_path / "trace.zst", copy.path)
        (tmp_path / "trace.zst").rename(moved.path)
        service.stdin.write("\n")
        service.stdin.flush()
        assert service.stdout.readline() == "ready\n"
        assert moved.node("service", "request")["count"] == 2000
        assert copy.json("summary")["span_count"] <= 1001
        assert service.communicate("\n") == ("", "")
    assert_healthy(moved)


def test_a_trace_that_is_rotated_away_names_the_remedy(tmp_path):
    result = record(tmp_path, "sh", "-c", "rm trace.zst").result
    assert "something deleted" in result.stderr and "set SPANTRACE_KEEP" in result.stderr
