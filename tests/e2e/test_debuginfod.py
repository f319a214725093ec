"""Debug files from a debuginfod server: our own, on loopback."""
import contextlib
import http.server
import shutil
import socket
import threading

import pytest

from harness import Trace, record, run
from test_blame import host, stripped
from test_symbols import build_id_of


@contextlib.contextmanager
def serving(files):
    """Yields the server's URL and the paths that it was asked for."""
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            if self.path not in files:
                return self.send_error(404)
            body = files[self.path].read_bytes()
            self.send_response(200)
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


def address(kind):
    return f"/buildid/{build_id_of(host())}/{kind}"


@pytest.fixture
def trace(tmp_path):
    return record(tmp_path, stripped(host(), tmp_path / "app"), "wrappers")


def settings(trace, url):
    return {"DEBUGINFOD_URLS": url, "DEBUGINFOD_CACHE_PATH": trace.path.parent / "cache"}


def files_and_warnings(trace, url):
    """The source files that `add_user` is known to be in, and the warnings."""
    view = trace.json("flat", "--by", "stack", "--lines", env=settings(trace, url))
    return ({row["file"].rsplit("/", 1)[-1] for row in view["rows"] if row["name"] == "add_user"},
            view["warnings"])


def test_names_and_lines_are_fetched_once_and_only_on_request(trace, tmp_path):
    run("objcopy", "--only-keep-debug", host(), tmp_path / "served")
    with serving({address("debuginfo"): tmp_path / "served"}) as (url, asked):
        for unset in None, "", " ":
            assert files_and_warnings(trace, unset) == (set(), [])
        assert not (tmp_path / "cache").exists()
        for _ in range(2):
            assert files_and_warnings(trace, url) == ({"blamed_host.c"}, [])
        assert asked.count(address("debuginfo")) == 1 and address("executable") not in asked
        trace.run("pack", "-o", tmp_path / "packed.zst", env=settings(trace, url))
    assert files_and_warnings(Trace(tmp_path / "packed.zst"), None) == ({"blamed_host.c"}, [])


def test_a_missing_binary_is_fetched(trace, tmp_path):
    shutil.move(tmp_path / "app", tmp_path / "served")
    files = {address("executable"): tmp_path / "served", address("debuginfo"): host()}
    with serving(files) as (url, _):
        assert files_and_warnings(trace, url) == ({"blamed_host.c"}, [])


def test_another_modules_file_is_not_believed(trace, tmp_path):
    other = tmp_path / "served"
    build_id = bytes.fromhex(build_id_of(host()))
    other.write_bytes(host().read_bytes().replace(build_id, build_id[::-1]))
    with serving({address("debuginfo"): other}) as (url, asked):
        assert files_and_warnings(trace, url) == (set(), [])
        assert address("debuginfo") in asked
        assert "add a server" in " ".join(trace.text("flat", env=settings(trace, url)).split())


def test_a_server_that_refuses_gets_one_warning(trace):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        files, [warning] = files_and_warnings(trace, f"http://127.0.0.1:{closed.getsockname()[1]}")
    assert files == set() and "DEBUGINFOD_URLS could not be asked" in warning


def test_a_server_that_never_answers_is_given_up(trace):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        env = {**settings(trace, url), "DEBUGINFOD_TIMEOUT": 1, "DEBUGINFOD_RETRY_LIMIT": 0}
        [warning] = trace.json("flat", env=env)["warnings"]
    assert "timed out" in warning


def test_a_client_library_that_does_not_load_is_named(trace, tmp_path):
    (tmp_path / "libdebuginfod.so.1").touch()
    with serving({}) as (url, asked):
        view = trace.json("flat", env={**settings(trace, url), "LD_LIBRARY_PATH": tmp_path})
    [warning] = view["warnings"]
    assert "install libdebuginfod1" in warning and asked == []
