"""Two like functions, of which only `leaky` keeps its block. An argument names a variation."""
import copy
import os
import sys

kept = []
model = bytearray(20_000)


def leaky():
    kept.append(copy.copy(model))


def healthy():
    [].append(copy.copy(model))


def serve():
    if "fork" in sys.argv and os.fork():
        os.wait()
        return
    for _ in range(1000):
        leaky()
        healthy()


serve()
if "wait" in sys.argv:
    print("ready", flush=True)
    sys.stdin.read()
