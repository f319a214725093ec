"""Makes each callback of an event loop a step, so that a `with` block may hold an `await`."""
from __future__ import annotations

import asyncio
import contextlib
import functools
import importlib
from collections.abc import Callable
from typing import Any

from ._tasks import current, run_step


def _in_step(function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    return run_step(current.get(), function, *arguments, **options)


def _replace(owner: Any, name: str, stand_in: Callable[..., Any]) -> None:
    """`stand_in` gets the method that it replaces, and then that method's arguments."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def method(*arguments: Any, **options: Any) -> Any:
        return stand_in(original, *arguments, **options)

    setattr(owner, name, method)


def _run_handle(run: Callable[[Any], None], handle: Any) -> None:
    run_step(handle._context.get(current), run, handle)


def _call_soon(call_soon: Callable[..., Any], loop: Any, callback: Callable[..., Any],
               *arguments: Any, **options: Any) -> Any:
    return call_soon(loop, _in_step, callback, *arguments, **options)


def watch_loops() -> None:
    _replace(asyncio.Handle, "_run", _run_handle)
    # An eager task takes its first step in there.
    _replace(asyncio.BaseEventLoop, "create_task", _in_step)
    # Its handles are compiled, but every step of a task passes call_soon.
    with contextlib.suppress(ImportError):
        uvloop = importlib.import_module("uvloop")
        _replace(uvloop.Loop, "call_soon", _call_soon)
        _replace(uvloop.Loop, "create_task", _in_step)
