"""The serve command, asked over HTTP. tests/browser/ has the tests of its page."""
import contextlib
import http.client
import json
import os
import random
import signal
import socket
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import pytest
from checks import FRESH_SOURCE, record_fresh_source, record_steadily, wait_until
from harness import SPANANALYZE, TIMEOUT_S, analyze, build, started

REQUESTS = 160_000


class Server:
    def __init__(self, process):
        self.process = process
        self.url = urlsplit(process.stdout.readline().strip())

    def get(self, path, method="GET", **headers):
        with contextlib.closing(
                http.client.HTTPConnection(self.url.netloc, timeout=TIMEOUT_S)) as connection:
            connection.request(method, path, headers=headers)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def ask(self, topic, **parameters):
        status, body = self.get(f"{self.url.path}{topic}?{urlencode(parameters)}")
        assert status == 200, body
        return json.loads(body)

    def connect(self):
        return socket.create_connection((self.url.hostname, self.url.port), TIMEOUT_S)


@contextlib.contextmanager
def serving(trace, *options, env=None):
    with started(SPANANALYZE, "serve", *options, trace.path, env=env) as process:
        yield Server(process)


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    return record_steadily(tmp_path_factory.mktemp("serve"), build("report_scenarios.c"),
                           "labelled", REQUESTS)


@pytest.fixture(scope="module")
def server(labelled):
    with serving(labelled) as running:
        yield running


def test_it_listens_on_loopback_with_a_new_token_each_time(server, labelled):
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    assert [row[1] for row in rows if row[1].endswith(f":{server.url.port:04X}")
            and row[3] == "0A"] == [f"0100007F:{server.url.port:04X}"]
    with serving(labelled) as second:
        assert second.url.path != server.url.path
        assert len(bytes.fromhex(second.url.path.strip("/"))) == 16


def test_only_the_token_opens_the_page(server):
    token = server.url.path.strip("/")
    assert server.get(f"/{token}/")[1].endswith("</html>\n")
    other = token[:-1] + ("1" if token[-1] == "0" else "0")
    for path in ["/", "/report", f"/{token[:-1]}/", f"/{token}0/", f"/{other}/report"]:
        status, body = server.get(path)
        assert status == 403 and token not in body


@pytest.mark.parametrize("headers, status", [
    ({"Host": "localhost:8080", "Origin": "http://localhost:8080"}, 200),  # through ssh -L
    ({"Host": "site.invalid"}, 403),
    ({"Host": "127.0.0.1.site.invalid"}, 403),
    ({"Host": ""}, 403),
    ({"Origin": "http://site.invalid"}, 403),
    ({"Origin": "http://127.0.0.1:1"}, 403),
    ({"Origin": "null"}, 403),
])
def test_a_foreign_host_or_origin_is_refused(server, headers, status):
    assert server.get(f"{server.url.path}state", **headers)[0] == status


@pytest.mark.parametrize("rest, status, cause", [
    ("../trace.zst", 404, "no such page"),
    ("trace.zst", 404, "no such page"),
    ("lanes?from=soon", 400, "'from' is not a number"),
    ("lanes?pid=99999999999", 400, "too large"),
    ("report?from=2&to=1", 400, "later"),
    ("report?from", 400, "malformed"),
    ("report?pid=1", 200, "pid 1"),
    ("report?from=999999999999999", 200, "outside the trace"),
])
def test_a_bad_question_is_told_its_cause(server, rest, status, cause):
    got, body = server.get(server.url.path + rest)
    assert got == status and cause in body


@pytest.mark.parametrize("request_text", [
    "nonsense\r\n\r\n",
    "GET {}state HTTP/1.0\r\n\r\n",  # without a Host
    "POST {}state HTTP/1.1\r\nHost: localhost\r\n\r\n",
    "GET {}state HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999999999\r\n\r\n",
    "GET {}state HTTP/1.1\r\nHost: localhost\r\nX: " + "x" * 70_000,
], ids=lambda text: text[:70])
def test_a_malformed_or_large_request_is_refused_before_it_ends(server, request_text):
    with server.connect() as connection, server.connect():  # the second says nothing
        connection.sendall(request_text.format(server.url.path).encode())
        with contextlib.suppress(ConnectionResetError):
            assert connection.recv(100).split()[1][:1] in b"45"
        assert server.ask("state")["picture"] == 1


def test_any_span_is_found_by_its_label_and_stands_alone_when_zoomed_to(server):
    for number in random.Random(16).sample(range(REQUESTS), 20):
        [match] = server.ask("matches", search=f"^id {number}$")["matches"]
        start, duration = match["box"][:2]
        lanes = server.ask("lanes", **{"from": start, "to": start + duration})["lanes"]
        [lane] = [lane for lane in lanes if lane["tid"] == match["tid"]]
        [box] = [box for box in lane["rows"][0] if box[0] == start]
        assert box[3:] == match["box"][3:] == [1, number % 100 + 1, 1, 0, f"id {number}"]


def test_merged_spans_add_up(server):
    lanes = server.ask("lanes")["lanes"]
    boxes = [box for lane in lanes[1:] for box in lane["rows"][0]]
    assert [lane["tid"] for lane in lanes] == sorted(lane["tid"] for lane in lanes)
    assert sum(box[3] for box in boxes) == REQUESTS > 10 * len(boxes)
    assert sum(box[4] for box in boxes) == REQUESTS // 100 * sum(range(1, 101))


def window_sums(answer):
    """Allocations, their bytes, spans and their time, from the cells of slices.c."""
    cells = [answer["cells"][at + 1:at + 6] for at in range(0, len(answer["cells"]), 6)]
    blocks = [cell for cell in cells if cell[0] <= 1 and cell[1] == 1]
    return [sum(cell[3] for cell in blocks), sum(cell[4] for cell in blocks),
            sum(cell[3] for cell in cells if cell[0] == 2),
            sum(cell[4] - cell[3] for cell in cells if cell[0] == 3)]


def test_the_sums_of_short_windows_equal_the_command_lines(server, labelled):
    whole, chooser = server.ask("report")["whole"], random.Random(16)
    for steps in (1, 2, 7, 100, 3000):
        start = chooser.randrange(whole["end_ns"] // 10, whole["end_ns"] // 2)
        answer = server.ask("window", **{
            "from": start, "to": start + (steps - 1) * whole["slices"]["step_ns"]})
        assert answer["slice_ns"] == steps * whole["slices"]["step_ns"]
        start = answer["start_ns"] + answer["slice_ns"]
        root = labelled.nodes("--from", f"{start - 1}ns",
                              "--to", f"{start + answer['slice_ns'] - 1}ns")[()]["total"]
        assert window_sums(answer)[:3] == [
            root[key] for key in ("allocations", "allocated_bytes", "span_count")]
        assert abs(window_sums(answer)[3] - root["time_ns"]) <= 2  # `graph` began 1 ns earlier


@pytest.mark.threaded
@pytest.mark.parametrize("command", [("report_scenarios.c", "labelled", 40_000),
                                     ("tasks/cases.c", "pool", 5000)])
def test_statistics_from_the_second_thread_equal_those_of_stats(tmp_path, command):
    trace = record_steadily(tmp_path, build(command[0]), *command[1:],
                            env={"SPANTRACE_METRICS": "cpu_time"})
    with serving(trace) as running:
        report = running.ask("report")
    shown = {span["span"]: span["distributions"] for span in report["whole"]["spans"]}
    nodes = trace.json("stats")["nodes"]
    assert nodes
    for node in nodes:
        for values in shown[" > ".join(node["path"])]:
            expected = node["metrics"][report["metrics"][values["metric"]]["key"]]
            assert all(values[key] == pytest.approx(expected[key])
                       for key in ("min", "median", "max", "mean", "stddev"))


def test_without_room_for_the_index_it_says_so(labelled, tmp_path):
    with serving(labelled, env={"TMPDIR": tmp_path / "absent"}) as running:
        assert "No such file" in running.ask("lanes")["index_failure"]


def source_of(trace):
    with serving(trace) as running:
        [source] = running.ask("selection", function="main")["sources"]
    return source


@pytest.mark.parametrize("text", [FRESH_SOURCE, "\ufeff" + FRESH_SOURCE.replace("\n", "\r\n")])
def test_source_is_shown_however_it_was_saved(tmp_path, text):
    lines = source_of(record_fresh_source(tmp_path, text))["lines"]
    assert lines == [[number, line] for number, line in enumerate(FRESH_SOURCE.splitlines(), 1)]


def edit(path):
    os.utime(path, (0, path.stat().st_mtime + 3600))


def link_elsewhere(path):
    path.symlink_to(path.rename(path.with_name("private.key")))


@pytest.mark.parametrize("change, cause", [
    (edit, "has changed"), (Path.unlink, "not on this machine"), (link_elsewhere, "source code")])
def test_source_that_does_not_match_is_not_shown(tmp_path, change, cause):
    trace = record_fresh_source(tmp_path)
    change(tmp_path / "fresh.c")
    source = source_of(trace)
    assert cause in source["why_not"] and not source.get("lines")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_its_helpers_end_with_it(labelled, number):
    with serving(labelled) as running:
        running.ask("state")
        running.process.send_signal(number)
        assert running.process.stdout.read() == ""  # each of them holds the pipe

        def is_refused():
            with contextlib.suppress(ConnectionError), running.connect():
                return False
            return True
        wait_until(is_refused)


def test_a_failure_to_start_names_its_cause(server, labelled):
    assert "absent.zst" in analyze("serve", "absent.zst", status=2).stderr
    assert "in use" in labelled.run("serve", "--port", server.url.port, status=2).stderr
