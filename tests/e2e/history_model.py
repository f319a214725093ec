"""Random histories for tests/programs/history.c, and what their numbers must be.

The model is naive on purpose: it keeps every instance and block, and computes each number from
its definition when asked. Times are step numbers, and a step takes STEP_NS under the steady clock.
"""
import itertools
import math
import random
import struct
from collections import Counter
from dataclasses import dataclass, field

from checks import record_steadily
from harness import build, record

BEGIN, END, ALLOCATE, REALLOCATE, FREE, COUNT, LABEL, TAKE_HANDLE, ENTER, EXIT = range(10)
OPEN, GO_IN, LEAVE, CLOSE, LABEL_TASK = range(10, 15)
ROOT, HERE, FIRST_TASK = range(3)
STEP_NS = 1000
HEAP_METRICS = ("allocations", "allocated_bytes", "deallocations", "freed_bytes", "live_bytes")
METRICS = (*HEAP_METRICS, "persistent_bytes", "net_bytes", "span_count")
TIMES = ("time_ns", "latency_ns")


@dataclass(eq=False)
class Block:
    size: int
    allocated_at: int
    freed_at: float = math.inf


@dataclass(eq=False)
class Instance:
    path: tuple
    parent: "Instance" = None
    # Also "begun", "task", "carried" for a visit to a carried span, and "remainder" for what a
    # thread does in a task after its close.
    kind: str = "root"
    began_at: int = 0
    ended_at: float = math.inf
    label: str = None
    task: int = None  # the number that enters and leaves it
    children: list = field(default_factory=list)
    allocated: list = field(default_factory=list)
    freed: list = field(default_factory=list)
    counters: Counter = field(default_factory=Counter)
    runs: list = field(default_factory=list)  # (step, threads that were in a span then)
    entered_steps: set = field(default_factory=set)
    suspended: list = field(default_factory=list)  # (thread, spans) of each leave, in order

    @property
    def is_counted(self):
        return self.kind in ("begun", "task")

    def subtree(self, leaves_out=lambda instance: False):
        """Itself and the instances below it. Work for a carried span belongs elsewhere."""
        return [self] + [inner for child in self.children
                         if child.kind != "carried" and not leaves_out(child)
                         for inner in child.subtree(leaves_out)]

    def open_around(self):
        """The instances of its node that it is inside as it ends."""
        inner = self
        while inner.kind != "carried" and inner.parent.path == self.path:
            inner = inner.parent
            if inner.ended_at > self.ended_at:
                yield inner

    def is_part_of_recursion(self):
        return any(outer.is_counted for outer in itertools.islice(self.open_around(), 1))

    def outliving_bytes(self, instances):
        return sum(block.size for instance in instances for block in instance.allocated
                   if block.allocated_at < self.ended_at < block.freed_at)

    def bytes_for_node(self):
        """A recursion that ends later is judged then."""
        return self.outliving_bytes(self.subtree(
            lambda inner: inner.path == self.path and inner.ended_at > self.ended_at))

    def own(self, until=math.inf):
        allocated = [block for block in self.allocated if block.allocated_at < until]
        freed = [block for block in self.freed if block.freed_at < until]
        runs = [sharing for step, sharing in self.runs if step < until]
        gained, lost = (sum(block.size for block in blocks) for blocks in (allocated, freed))
        return Counter(
            allocations=len(allocated), allocated_bytes=gained, deallocations=len(freed),
            freed_bytes=lost, net_bytes=max(gained - lost, 0),
            live_bytes=sum(block.size for block in allocated if block.freed_at == math.inf),
            persistent_bytes=self.outliving_bytes([self]),
            span_count=int(self.is_counted and self.began_at < until),
            time_ns=STEP_NS * len(runs),
            corrected_time_ns=sum(STEP_NS / sharing for sharing in runs),
            latency_ns=STEP_NS * (self.ended_at - self.began_at) if self.is_counted else 0)

    def total(self):
        metrics = added(instance.own(self.ended_at) for instance in self.subtree())
        metrics["persistent_bytes"] = self.outliving_bytes(self.subtree())
        metrics["latency_ns"] = self.own()["latency_ns"]
        return metrics

    def waiting_ns(self):
        return STEP_NS * (self.ended_at - self.began_at - len(self.entered_steps))


def added(counters):
    result = Counter()
    for counter in counters:
        result.update(counter)
    return result


def record_steps(directory, steps, is_timed=False):
    """A step is a thread, an action, an operand and an amount."""
    (directory / "history").write_bytes(b"".join(struct.pack("4i", *step) for step in steps))
    with open(directory / "history") as stdin:
        if is_timed:
            return record_steadily(directory, build("history.c"), "timed", stdin=stdin, step_ns=0)
        return record(directory, build("history.c"), stdin=stdin)


class History:
    """Odd seeds also carry spans between threads."""

    def __init__(self, seed, length):
        self.random = random.Random(seed)
        self.steps = []
        self.root = Instance(())
        self.instances = []  # in order of start
        self.stacks = [[self.root] for _ in range(self.random.randint(1, 4))]  # for each thread
        self.handles = []
        self.blocks = {}  # the live ones, by slot
        self.peak_bytes = 0
        actions = self.actions() + [self.take_handle, self.enter] * (seed % 2)
        thread = 0
        while len(self.steps) < length:
            if self.random.random() < 0.3:
                thread = self.random.randrange(len(self.stacks))
            self.random.choice(actions)(thread)
        self.finish()

    def actions(self):
        return ([self.begin] * 3 + [self.end, self.allocate] * 4 + [self.free] * 3
                + [self.reallocate, self.count, self.label])

    def finish(self):
        for thread, stack in enumerate(self.stacks):
            while len(stack) > 1:
                self.end(thread)

    def record(self, directory, is_timed=False):
        return record_steps(directory, self.steps, is_timed)

    def emit(self, thread, action, operand=0, amount=0):
        """Call it when the step has had its effect, which lasts until the next."""
        busy = [stack for stack in self.stacks if stack[-1].path]
        for stack in busy:
            stack[-1].runs.append((len(self.steps), len(busy)))
            for instance in stack:
                instance.entered_steps.add(len(self.steps))
        self.steps.append((thread, action, operand, amount))

    def add_instance(self, parent, path, kind):
        instance = Instance(path, parent, kind, len(self.steps))
        parent.children.append(instance)
        self.instances.append(instance)
        return instance

    def add_named(self, parent, kind):
        name, path = self.random.choice("abc"), parent.path
        return self.add_instance(parent, path if path[-1:] == (name,) else (*path, name), kind)

    def begin(self, thread):
        stack = self.stacks[thread]
        stack.append(self.add_named(stack[-1], "begun"))
        self.emit(thread, BEGIN, ord(stack[-1].path[-1]))

    def end(self, thread):
        if len(self.stacks[thread]) > 1:
            instance = self.stacks[thread].pop()
            instance.ended_at = len(self.steps)
            self.emit(thread, EXIT if instance.kind == "carried" else END)

    def take_handle(self, thread):
        if self.stacks[thread][-1].path:
            self.emit(thread, TAKE_HANDLE, len(self.handles))
            self.handles.append(self.stacks[thread][-1].path)

    def enter(self, thread):
        if self.handles:
            stack, handle = self.stacks[thread], self.random.randrange(len(self.handles))
            stack.append(self.add_instance(stack[-1], self.handles[handle], "carried"))
            self.emit(thread, ENTER, handle)

    def add_block(self, thread, slot, action):
        size = self.random.randint(1, self.random.choice([24, 24, 500, 200000]))
        self.blocks[slot] = block = Block(size, len(self.steps))
        self.stacks[thread][-1].allocated.append(block)
        self.peak_bytes = max(self.peak_bytes, sum(live.size for live in self.blocks.values()))
        self.emit(thread, action, slot, block.size)

    def remove_block(self, thread):
        slot = self.random.choice(list(self.blocks)[-self.random.choice([1, 3, 1000]):])
        block = self.blocks.pop(slot)
        block.freed_at = len(self.steps)
        self.stacks[thread][-1].freed.append(block)
        return slot

    def allocate(self, thread):
        self.add_block(thread, max(self.blocks, default=0) + 1, ALLOCATE)

    def reallocate(self, thread):
        if self.blocks:
            self.add_block(thread, self.remove_block(thread), REALLOCATE)

    def free(self, thread):
        if self.blocks:
            self.emit(thread, FREE, self.remove_block(thread))

    def count(self, thread):
        name, delta = self.random.choice("xy"), self.random.randint(-100, 1000)
        self.stacks[thread][-1].counters[name] += delta
        self.emit(thread, COUNT, ord(name), delta)

    def label(self, thread):
        instance = self.stacks[thread][-1]
        if instance.is_counted and not instance.label:
            instance.label = self.random.choice("klmn")
            self.emit(thread, LABEL, ord(instance.label))

    def graph(self):
        """Every node but the root, by path."""
        own = {instance: instance.own() for instance in self.instances}
        return {path: self.node(path, own) for path in {instance.path for instance in own}}

    def node(self, path, own):
        below = [instance for instance in own if instance.path[:len(path)] == path]
        here = [instance for instance in below if instance.path == path]
        self_metrics, total = (added(map(own.get, instances)) for instances in (here, below))
        total["persistent_bytes"] = sum(instance.bytes_for_node()
                                        for instance in here if not any(instance.open_around()))
        total["latency_ns"] = self_metrics["latency_ns"]
        return {"count": sum(instance.is_counted for instance in here),
                "max_depth": max(len(instance.path) for instance in below) - len(path),
                "self": self_metrics, "total": total,
                "counters": added(instance.counters for instance in here)}

    def totals(self):
        metrics = added(instance.own() for instance in [self.root, *self.instances])
        return {**{key: metrics[key] for key in HEAP_METRICS},
                "live_blocks": len(self.blocks), "peak_bytes": self.peak_bytes}

    def time_ns(self):
        return sum(instance.own()["time_ns"] for instance in self.instances)


class TaskHistory(History):
    """With tasks too, used in every way that deserves no warning."""

    def __init__(self, seed, length):
        self.tasks = []
        super().__init__(seed, length)

    def actions(self):
        return (super().actions() + [self.open, self.leave, self.close] * 2 + [self.go_in] * 3
                + [self.label_task])

    def finish(self):
        super().finish()
        for task in self.random.sample(self.open_tasks(), len(self.open_tasks())):
            while task.suspended:
                self.go_in(0, task)
                super().finish()
            self.close(0, task)

    def open_tasks(self):
        return [task for task in self.tasks if task.ended_at == math.inf]

    def pick(self, tasks):
        return self.random.choice(tasks[-self.random.choice([1, 4, 1000]):]) if tasks else None

    def open(self, thread):
        parents = {ROOT: self.root, HERE: self.stacks[thread][-1]}
        if self.tasks:
            known = self.pick(self.tasks)  # it may be closed
            parents[known.task] = known
        number = self.random.choice([*parents, HERE, max(parents)])
        task = self.add_named(parents[number], "task")
        task.task = FIRST_TASK + len(self.tasks)
        self.tasks.append(task)
        self.emit(thread, OPEN, ord(task.path[-1]), number)

    def go_in(self, thread, task=None):
        task = task or self.pick(self.open_tasks())
        if task:
            self.stacks[thread].append(task)
            if task.suspended:
                own = [entry for entry in task.suspended if entry[0] == thread]
                resumed = (own or task.suspended)[-1]
                task.suspended.remove(resumed)
                self.stacks[thread] += resumed[1]
            self.emit(thread, GO_IN, 0, task.task)

    def end(self, thread):
        if self.stacks[thread][-1].task:
            self.leave(thread, self.stacks[thread][-1].task)
        else:
            super().end(thread)

    def leave(self, thread, number=None):
        stack = self.stacks[thread]
        number = number or self.pick([instance.task for instance in stack if instance.task])
        if not number:
            return
        at = max(depth for depth, instance in enumerate(stack) if instance.task == number)
        after = next((depth for depth in range(at + 1, len(stack)) if stack[depth].task), None)
        task, *spans = stack[at:after]
        if task.kind == "remainder" and spans:
            return  # they could never go on
        del stack[at:after]
        if task.kind == "remainder":
            task.ended_at = len(self.steps)
        elif spans:
            task.suspended.append((thread, spans))
        self.emit(thread, LEAVE, 0, number)

    def close(self, thread, task=None):
        task = task or self.pick([task for task in self.open_tasks() if not task.suspended])
        if not task:
            return
        task.ended_at = len(self.steps)
        for stack in self.stacks:
            for depth in [depth for depth, instance in enumerate(stack) if instance is task]:
                stack[depth] = self.add_instance(task.parent, task.path, "remainder")
                stack[depth].task = task.task
        self.emit(thread, CLOSE, 0, task.task)

    def label_task(self, thread):
        task = self.pick(self.open_tasks())
        if task:
            letter = self.random.choice("pq")
            task.label = f"{task.label} {letter}" if task.label else letter
            self.emit(thread, LABEL_TASK, ord(letter), task.task)
