"""Random histories for tests/programs/history.c, and what their numbers must be.

The model is naive on purpose: it keeps every instance and block, and computes each number from
its definition when asked.
"""
import math
import random
import struct
from collections import Counter
from dataclasses import dataclass, field

BEGIN, END, ALLOCATE, REALLOCATE, FREE, COUNT, LABEL, TAKE_HANDLE, ENTER, EXIT = range(10)
HEAP_METRICS = ("allocations", "allocated_bytes", "deallocations", "freed_bytes", "live_bytes")
METRICS = (*HEAP_METRICS, "persistent_bytes", "net_bytes")


@dataclass(eq=False)
class Block:
    size: int
    freed_at: float = math.inf


@dataclass(eq=False)
class Instance:
    """One span, one visit to a carried span, or the root. Times are step numbers."""
    path: tuple
    parent: "Instance" = None
    carried: bool = False
    ended_at: float = math.inf
    label: str = None
    children: list = field(default_factory=list)
    allocated: list = field(default_factory=list)
    freed: list = field(default_factory=list)
    counters: Counter = field(default_factory=Counter)

    def subtree(self):
        """Itself and the spans inside it. Work for a carried span belongs elsewhere."""
        return [self] + [inner for child in self.children if not child.carried
                         for inner in child.subtree()]

    def is_outermost(self):
        return self.carried or self.parent.path != self.path

    def outliving_bytes(self, instances):
        return sum(block.size for instance in instances for block in instance.allocated
                   if block.freed_at > self.ended_at)

    def own(self):
        allocated = sum(block.size for block in self.allocated)
        freed = sum(block.size for block in self.freed)
        return Counter(
            allocations=len(self.allocated), allocated_bytes=allocated,
            deallocations=len(self.freed), freed_bytes=freed, net_bytes=max(allocated - freed, 0),
            live_bytes=sum(block.size for block in self.allocated if block.freed_at == math.inf),
            persistent_bytes=self.outliving_bytes([self]))

    def total(self):
        metrics = added(instance.own() for instance in self.subtree())
        metrics["persistent_bytes"] = self.outliving_bytes(self.subtree())
        return metrics


def added(counters):
    result = Counter()
    for counter in counters:
        result.update(counter)
    return result


class History:
    def __init__(self, seed, length):
        self.random = random.Random(seed)
        self.steps = []
        self.root = Instance(())
        self.instances = []  # in order of start
        self.innermost = [self.root] * self.random.randint(1, 4)  # for each thread
        self.handles = []
        self.blocks = {}  # the live ones, by slot
        self.peak_bytes = 0
        actions = [self.begin] * 3 + [self.end, self.allocate] * 4 + [self.free] * 3
        actions += [self.reallocate, self.count, self.label]
        if seed % 2:
            actions += [self.take_handle, self.enter]
        thread = 0
        while len(self.steps) < length:
            if self.random.random() < 0.3:
                thread = self.random.randrange(len(self.innermost))
            self.random.choice(actions)(thread)
        for thread in range(len(self.innermost)):
            while self.innermost[thread] is not self.root:
                self.end(thread)

    def encoded(self):
        return b"".join(struct.pack("4i", *step) for step in self.steps)

    def emit(self, thread, action, operand=0, amount=0):
        self.steps.append((thread, action, operand, amount))

    def open(self, thread, path, carried):
        instance = Instance(path, self.innermost[thread], carried)
        instance.parent.children.append(instance)
        self.instances.append(instance)
        self.innermost[thread] = instance

    def begin(self, thread):
        name, path = self.random.choice("abc"), self.innermost[thread].path
        self.open(thread, path if path[-1:] == (name,) else (*path, name), carried=False)
        self.emit(thread, BEGIN, ord(name))

    def end(self, thread):
        instance = self.innermost[thread]
        if instance is not self.root:
            instance.ended_at = len(self.steps)
            self.innermost[thread] = instance.parent
            self.emit(thread, EXIT if instance.carried else END)

    def take_handle(self, thread):
        if self.innermost[thread].path:
            self.emit(thread, TAKE_HANDLE, len(self.handles))
            self.handles.append(self.innermost[thread].path)

    def enter(self, thread):
        if self.handles:
            handle = self.random.randrange(len(self.handles))
            self.open(thread, self.handles[handle], carried=True)
            self.emit(thread, ENTER, handle)

    def add_block(self, thread, slot, action):
        block = Block(self.random.randint(1, self.random.choice([24, 24, 500, 200000])))
        self.blocks[slot] = block
        self.innermost[thread].allocated.append(block)
        self.peak_bytes = max(self.peak_bytes, sum(live.size for live in self.blocks.values()))
        self.emit(thread, action, slot, block.size)

    def remove_block(self, thread):
        slot = self.random.choice(list(self.blocks)[-self.random.choice([1, 3, 1000]):])
        block = self.blocks.pop(slot)
        block.freed_at = len(self.steps)
        self.innermost[thread].freed.append(block)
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
        self.innermost[thread].counters[name] += delta
        self.emit(thread, COUNT, ord(name), delta)

    def label(self, thread):
        instance = self.innermost[thread]
        if instance.path and not instance.carried and not instance.label:
            instance.label = self.random.choice("klmn")
            self.emit(thread, LABEL, ord(instance.label))

    def graph(self):
        """Every node but the root, by path."""
        paths = {instance.path for instance in self.instances}
        return {path: self.node(path) for path in paths}

    def node(self, path):
        below = [instance for instance in self.instances if instance.path[:len(path)] == path]
        here = [instance for instance in below if instance.path == path]
        total = added(instance.own() for instance in below)
        total["persistent_bytes"] = sum(instance.total()["persistent_bytes"]
                                        for instance in here if instance.is_outermost())
        return {"count": sum(not instance.carried for instance in here),
                "max_depth": max(len(instance.path) for instance in below) - len(path),
                "self": added(instance.own() for instance in here), "total": total,
                "counters": added(instance.counters for instance in here)}

    def steps_inside_spans(self):
        """Each step counts once for every thread that is inside a span after it."""
        depths, total = Counter(), 0
        for thread, action, _, _ in self.steps:
            depths[thread] += (action in (BEGIN, ENTER)) - (action in (END, EXIT))
            total += sum(depth > 0 for depth in depths.values())
        return total

    def totals(self):
        metrics = added(instance.own() for instance in [self.root, *self.instances])
        return {**{key: metrics[key] for key in HEAP_METRICS},
                "live_blocks": len(self.blocks), "peak_bytes": self.peak_bytes}
