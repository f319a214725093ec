"""Which task each piece of Python code works for.

A context variable says which task the code belongs to, and so follows asyncio's tasks. Each thread
has the list of those that it has entered. A *step* runs code that may stop in the middle of a task:
it enters the context's task, and afterwards leaves whatever the code has entered.
"""
from __future__ import annotations

import ctypes
import os
import threading
from collections import deque
from collections.abc import Callable, Generator
from contextvars import ContextVar
from typing import Any, TypeVar

Result = TypeVar("Result")

ROOT, HERE = 0, 1
_library = ctypes.PyDLL(None)
IS_TRACED = hasattr(_library, "spantrace_task_open")


def library_call(name: str, *parameters: Any, result: Any = None) -> Callable[..., Any]:
    if not IS_TRACED:
        return lambda *arguments: None
    function = _library[f"spantrace_{name}"]
    function.argtypes, function.restype = parameters, result
    return function


def encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


_open = library_call("task_open", ctypes.c_char_p, ctypes.c_uint64, result=ctypes.c_uint64)
_label = library_call("task_label", ctypes.c_uint64, ctypes.c_char_p)
_enter = library_call("task_enter", ctypes.c_uint64)
_leave = library_call("task_leave", ctypes.c_uint64)
_close = library_call("task_close", ctypes.c_uint64)


class _Thread(threading.local):
    def __init__(self) -> None:
        self.entered: deque[Task] = deque()  # a list that empties would call realloc
        self.entered_before_step = -1  # outside every step


_thread = _Thread()
current: ContextVar[Task | None] = ContextVar("spantrace", default=None)
_forks = 0


def _count_fork() -> None:
    global _forks
    _forks += 1


os.register_at_fork(after_in_child=_count_fork)


class Task:
    """Opened below the context's task, which may have been closed since."""

    __slots__ = ("number", "outer", "forks", "is_closed")
    forks: int

    def __init__(self, name: str, label: str | None = None) -> None:
        self.outer = outer = current.get()
        if outer is None or _is_innermost(outer):
            parent = HERE
        else:
            parent = outer.number if outer.forks == _forks else ROOT
        self.number: int = _open(encoded(name), parent)
        self.forks, self.is_closed = _forks, False
        if label is not None:
            _label(self.number, encoded(label))

    def enter(self) -> None:
        _thread.entered.append(self)
        _enter(self.number)

    def close(self) -> None:
        self.is_closed = True
        self.outer = _nearest_open(self.outer)  # so that closed tasks form no endless chain
        while self in _thread.entered:
            _leave(self.number)
            _thread.entered.remove(self)
        if self.forks == _forks:
            _close(self.number)


def _is_innermost(task: Task) -> bool:
    entered = _thread.entered
    return bool(entered) and entered[-1] is task


def _nearest_open(task: Task | None) -> Task | None:
    while task is not None and (task.is_closed or task.forks != _forks):
        task = task.outer
    return task


def _follow(task: Task | None) -> None:
    task = _nearest_open(task)
    if task is not None and not _is_innermost(task):
        task.enter()


def go_back_to(task: Task | None) -> None:
    """After a close. A step that resumed in the closed task has not entered those around it."""
    current.set(task)
    if len(_thread.entered) <= _thread.entered_before_step:
        _follow(task)


def run_step(task: Task | None, function: Callable[..., Result], /, *arguments: Any,
             **options: Any) -> Result:
    entered, outer_count = _thread.entered, _thread.entered_before_step
    count = _thread.entered_before_step = len(entered)
    try:
        _follow(task)
        return function(*arguments, **options)
    finally:
        while len(entered) > count:
            _leave(entered.pop().number)
        _thread.entered_before_step = outer_count


class Steps:
    """Code that runs a piece at a time for a task, whatever the context of its caller."""

    __slots__ = ("task",)

    def __init__(self, task: Task | None) -> None:
        self.task = task

    def run(self, function: Callable[..., Result], /, *arguments: Any, **options: Any) -> Result:
        callers = current.get()
        current.set(self.task)
        try:
            return run_step(self.task, function, *arguments, **options)
        finally:
            self.task = current.get()
            current.set(callers)

    def drive(self, inner: Any) -> Generator[Any, Any, Any]:
        """As `yield from inner`, for anything with `send` and `throw`."""
        resume, given = inner.send, None
        while True:
            try:
                value = self.run(resume, given)
            except StopIteration as stop:
                return stop.value
            finally:
                given = None  # an exception would keep this frame, and so itself
            try:
                resume, given = inner.send, (yield value)
            except BaseException as error:
                resume, given = inner.throw, error
