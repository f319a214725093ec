"""Marks units of work for spantrace, rightly under threads and asyncio.

    @spantrace.traced
    async def handle(request):
        with spantrace.span("query", label=request.path):
            rows = await database.fetch(request)

Each is a task of the trace. Without libspantrace.so, nothing here has an effect.
"""
from __future__ import annotations

import ctypes
import functools
import inspect
import types
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any, TypeVar, cast

from ._tasks import IS_TRACED, Steps, Task, current, encoded, go_back_to, library_call

__all__ = ["IS_TRACED", "carry", "count", "mark", "span", "traced"]

_Function = TypeVar("_Function", bound=Callable[..., Any])

if IS_TRACED:
    from ._loops import watch_loops

    watch_loops()

_count = library_call("count", ctypes.c_char_p, ctypes.c_int64)
_mark = library_call("mark", ctypes.c_char_p)


class span:
    """A span for one `with` block at a time, or for each call of the function that it decorates."""

    __slots__ = ("name", "label", "_task", "_outer")

    def __init__(self, name: str, label: str | None = None) -> None:
        self.name, self.label = name, label

    def __enter__(self) -> None:
        if IS_TRACED:
            self._outer, self._task = current.get(), Task(self.name, self.label)
            current.set(self._task)
            self._task.enter()

    def __exit__(self, *error: object) -> None:
        if IS_TRACED:
            self._task.close()
            if current.get() is self._task:  # not so if a generator is finalized elsewhere
                go_back_to(self._outer)

    def __call__(self, function: _Function) -> _Function:
        if not IS_TRACED:
            return function
        wrap = (_of_coroutine if inspect.iscoroutinefunction(function)
                else _of_async_generator if inspect.isasyncgenfunction(function)
                else _of_generator if inspect.isgeneratorfunction(function) else _of_function)
        return cast(_Function, functools.wraps(function)(wrap(function, self.name, self.label)))


def traced(function: _Function) -> _Function:
    """Makes each call a span with the function's name."""
    return span(function.__qualname__)(function)


def carry(function: _Function) -> _Function:
    """Returns a function that works for the span that is open now, on whichever thread calls it."""
    if not IS_TRACED:
        return function
    task = current.get()

    @functools.wraps(function)
    def carried(*arguments: Any, **options: Any) -> Any:
        return Steps(task).run(function, *arguments, **options)

    return cast(_Function, carried)


def count(name: str, delta: int = 1) -> None:
    """Adds to a counter of the innermost span."""
    _count(encoded(name), delta)


def mark(name: str) -> None:
    """A named instant."""
    _mark(encoded(name))


def _of_function(function: Any, name: str, label: str | None) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        with span(name, label):
            return function(*arguments, **options)

    return call


def _of_generator(function: Any, name: str, label: str | None) -> Callable[..., Any]:
    def generate(*arguments: Any, **options: Any) -> Generator[Any, Any, Any]:
        task = Task(name, label)
        try:
            return (yield from Steps(task).drive(function(*arguments, **options)))
        finally:
            task.close()

    return generate


@types.coroutine
def _awaited(steps: Steps, awaitable: Any) -> Generator[Any, Any, Any]:
    return (yield from steps.drive(awaitable))


def _of_coroutine(function: Any, name: str, label: str | None) -> Callable[..., Any]:
    async def run(*arguments: Any, **options: Any) -> Any:
        task = Task(name, label)
        try:
            return await _awaited(Steps(task), function(*arguments, **options))
        finally:
            task.close()

    return run


def _of_async_generator(function: Any, name: str, label: str | None) -> Callable[..., Any]:
    async def generate(*arguments: Any, **options: Any) -> AsyncGenerator[Any, Any]:
        inner, task = function(*arguments, **options), Task(name, label)
        steps, resumed = Steps(task), inner.asend(None)
        try:
            while True:
                try:
                    value = await _awaited(steps, resumed)
                except StopAsyncIteration:
                    return
                try:
                    resumed = inner.asend((yield value))
                except BaseException as error:
                    resumed = inner.athrow(error)
        finally:
            task.close()

    return generate
