"""scenarios.py NAME [LOOP]: uses the module. What counts are blocks of the pool "own"."""
import asyncio
import concurrent.futures
import ctypes
import itertools
import os
import sys

import spantrace

PROCESS = ctypes.CDLL(None)
ADDRESSES = itertools.count(1)


def allocate(size):
    address = ctypes.c_void_p(next(ADDRESSES))
    if spantrace.IS_TRACED:
        PROCESS.spantrace_pool_alloc(b"own", address, ctypes.c_size_t(size))
    return address


def free(address):
    if spantrace.IS_TRACED:
        PROCESS.spantrace_pool_free(b"own", address)


@spantrace.traced
async def query(answered):
    await answered.wait()
    return allocate(1000)


async def request(number, answered):
    with spantrace.span("request", label=f"user {number}"):
        scratch, page = allocate(10), bytes(1_000_003)
        free(await query(answered))
        with spantrace.span("render"):
            await asyncio.sleep(0)
            spantrace.count("pages")
            allocate(100)
        allocate(1)
        free(scratch)
        return len(page)


async def health(answered):
    with spantrace.span("health"):
        await answered.wait()


async def server():
    if sys.argv[2] == "eager":
        asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
    answered = asyncio.Event()
    tasks = [asyncio.create_task(work) for number in range(20)
             for work in (request(number, answered), health(answered))]
    await asyncio.sleep(0)
    PROCESS.usleep(30_000)
    answered.set()
    await asyncio.gather(*tasks)


def serving():
    if sys.argv[2] == "uvloop":
        import uvloop
        uvloop.install()
    asyncio.run(server())


async def spawning():
    @spantrace.span("child")
    async def child():
        await asyncio.sleep(0)
        allocate(1)

    @spantrace.span("stuck")
    async def stuck():
        try:
            await asyncio.Event().wait()
        finally:
            allocate(10)

    @spantrace.span("in thread")
    def in_thread():
        allocate(100)

    with spantrace.span("parent"):
        await asyncio.gather(child(), child())
        cancelled = asyncio.create_task(stuck())
        await asyncio.to_thread(in_thread)
        cancelled.cancel()
        await asyncio.wait([cancelled])
        late = asyncio.create_task(child())
    await late


def children():
    asyncio.run(spawning())


def threads():
    @spantrace.span("job")
    def job(size):
        allocate(size)

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for _ in range(10):
            with spantrace.span("batch"):
                list(pool.map(spantrace.carry(job), [100] * 8))
                pool.submit(spantrace.carry(allocate), 10).result()
        pool.submit(job, 1).result()


def generators():
    @spantrace.span("rows")
    def rows():
        while True:
            allocate((yield) or 1)

    @spantrace.span("pages")
    async def pages():
        for page in range(3):
            await asyncio.sleep(0)
            allocate(100)
            yield page

    async def read():
        with spantrace.span("reader"):
            async for _ in pages():
                allocate(1000)
            source = rows()
            for sent in None, None, 10:
                source.send(sent)
                allocate(1000)
            source.close()

    asyncio.run(read())


def forks():
    with spantrace.span("parent"):
        if os.fork() == 0:
            with spantrace.span("child"):
                allocate(10)
            allocate(1)
        else:
            os.wait()


globals()[sys.argv[1]]()
print("done")
