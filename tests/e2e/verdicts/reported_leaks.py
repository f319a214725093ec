"""Leaks from public bug reports, in the releases that had them. See `make reported-leaks`.

Each case names what its report gives as the cause. It passes if the text of the first finding has
one of those names. The releases come from conda-forge, but for ujson, which is Debian 12's:
`scripts/install-packages verdicts` installs it.
"""
import os
from pathlib import Path

import pytest

from harness import ROOT, Trace, build, preloaded, record, run, started

PREFIXES = Path(os.environ.get("REPORTED_LEAKS_PREFIX", ROOT / "build/reported-leaks"))
PYTHON = {"PYTHONMALLOC": "malloc", "OPENBLAS_NUM_THREADS": 1}  # the first, as the warning advises
CASES = []


def reported(report, *causes):
    def add(case):
        CASES.append(pytest.param(case, causes, id=report))
        return case
    return add


def fetch(*packages):
    prefix = PREFIXES / packages[0].split("=")[0]
    run(ROOT / "scripts/fetch-conda", prefix, *packages, env={"HOME": Path.home()}, timeout=1800)
    return prefix


def linked(source, prefix, library):
    return build(f"leak_cases/{source}", f"-L{prefix}/lib", f"-l{library}",
                 f"-Wl,-rpath,{prefix}/lib")


@reported("jqlang/jq#2977", "ltrimstr", "startswith")
def jq_trims_a_number(directory):
    return record(directory, fetch("jq=1.6") / "bin/jq", "-n",
                  'reduce range(20000) as $n (0; . + ($n | ltrimstr("a")))')


@reported("ultrajson/ultrajson#631", "ujson", "objToJSON", "Object_beginTypeContext")
def ujson_gets_wide_text_from_default(directory):
    return record(directory, "/usr/bin/python3", "-c", """if True:
        import ujson
        for n in range(20000):
            ujson.dumps({"item": object()}, default=lambda _: f"é{n}" * 40)""", env=PYTHON)


@reported("pandas-dev/pandas#62210", "json.cpython", "objToJSON", "convert_pydatetime",
          "PyDateTimeToEpoch")
def pandas_writes_dates_with_a_time_zone(directory):
    python = fetch("pandas=1.5.3", "python=3.11", "numpy<2") / "bin/python"
    return record(directory, python, "-c", """if True:
        import pandas
        days = pandas.date_range("2019-01-01", "2019-10-01", tz="UTC")
        for _ in range(500):
            pandas.DataFrame({"price": 1.5}, index=days).reset_index().to_json()""", env=PYTHON)


@reported("numpy/numpy#30508", "iter_ass_subscript", "PyArray_IterNew")
def numpy_makes_identity_matrices(directory):
    return record(directory, fetch("numpy=2.4.0", "python=3.11") / "bin/python", "-c", """if True:
        import numpy
        for _ in range(20000):
            numpy.eye(10)""", env=PYTHON)


@reported("Perl/perl5#18604", "invlist")
def perl_compiles_patterns_with_a_class(directory):
    return record(directory, fetch("perl=5.32.1=0_h7f98852_perl5") / "bin/perl", "-e",
                  r'for (1 .. 10000) { "WORD 1" =~ /$_/i for "word\\s1", "word\\s2" }')


@reported("python/cpython#99205", "threadstate", "PyThreadState")
def python_starts_threads(directory):
    return record(directory, fetch("python=3.11.0") / "bin/python", "-c", """if True:
        import threading
        for _ in range(5000):
            thread = threading.Thread()
            thread.start()
            thread.join()""", env=PYTHON)


@reported("lloyd/yajl#113", "yajl_tree_parse", "handle_start_map")
def yajl_refuses_documents(directory):
    return record(directory, linked("yajl_errors.c", fetch("yajl=2.1.0"), "yajl"), 20000)


@reported("aws/aws-sdk-cpp#2381", "curl_easy_setopt")
def curl_resets_a_handle_with_cookies(directory):
    return record(directory, linked("curl_cookies.c", fetch("libcurl=7.88.1"), "curl"), 20000)


@reported("redis/redis#12487", "ACLMergeSelectorArguments", "aclCommand")
def redis_gets_unbalanced_selectors(directory):
    programs = fetch("redis-server=7.0.11") / "bin"
    with started(programs / "redis-server", "--port", 0, "--unixsocket", "redis.sock", "--save", "",
                 cwd=directory, env=preloaded()) as server:
        assert any("ready to accept" in line.lower() for line in server.stdout)
        run(programs / "redis-cli", "-s", "redis.sock", cwd=directory,
            input="ACL SETUSER someone clearselectors (+get (+set ~key)\n" * 5000
            + "SHUTDOWN NOSAVE\n")
        server.wait()
    return Trace(directory / "trace.zst")


@reported("nodejs/node#8377", "DiffieHellman::Set")
def node_sets_a_public_key(directory):
    return record(directory, fetch("nodejs=6.13.1") / "bin/node", "-e", """
        const exchange = require("crypto").createDiffieHellman(512);
        const key = exchange.generateKeys();
        for (let i = 0; i < 20000; i++) exchange.setPublicKey(key);""")


@pytest.mark.parametrize("case, causes", CASES)
def test_first_finding_names_the_cause(tmp_path, case, causes):
    text = case(tmp_path).text("leaks", "--top", 1)
    print(text)
    [finding] = [part for part in text.split("\n\n") if part.startswith(("leaked", "growing"))]
    assert any(cause in finding for cause in causes)
