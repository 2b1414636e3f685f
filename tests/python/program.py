"""Work whose stacks are known, for CPython 2.7 and 3.

Usage: python program.py MILLISECONDS PART... Each part takes so much CPU time.
"""

import ctypes
import os
import random
import sys
import threading
import time

MYPY = False
if MYPY:
    from typing import Any, Callable, Iterator  # noqa: F401

SECONDS = int(sys.argv[1]) / 1000.0


def repeat(work):
    # type: (Callable[[], object]) -> None
    deadline = sum(os.times()[:2]) + SECONDS
    while sum(os.times()[:2]) < deadline:
        work()


def half(unit):
    # type: (int) -> None
    left = 5 * unit
    while left:
        left -= 1  # the line of half


def third(unit):
    # type: (int) -> None
    left = 3 * unit
    while left:
        left -= 1


def fifth(unit):
    # type: (int) -> None
    left = 2 * unit
    while left:
        left -= 1


def one_round():
    # type: () -> None
    unit = random.randrange(2000, 6000)
    half(unit)  # the call of half
    third(unit)
    fifth(unit)


def shares():
    # type: () -> None
    repeat(one_round)


def define(source):
    # type: (str) -> dict[str, Any]
    names = {"half": half}  # type: dict[str, Any]
    eval(compile(source, "<generated>", "exec"), names)
    return names


# Each way for the function {0} to call {1}, with frames of several sizes.
CALLS = [
    "def {0}(x):\n return {1}(x)\n",
    "def {0}(x):\n p = q = r = s = x\n return {1}(p + q - r + s)\n",
    "def {0}(x):\n return list(map({1}, (0,)))\n",
    "def {0}(x):\n for _ in {0}_(x): pass\ndef {0}_(x):\n yield x\n yield {1}(0)\n",
]


def chains():
    # type: () -> None
    """Calls of under a microsecond, 30 deep. Only a7 or a7_ calls a8, and so on."""
    source = ""
    for chain in "abc":
        for depth in range(30):
            call = random.Random(100 * ord(chain) + depth).choice(CALLS)
            source += call.format(chain + str(depth), chain + str(depth + 1))
        source += "def " + chain + "30(x):\n pass\n"
    source += "def all_chains():\n for _ in range(100): a0(0); b0(0); c0(0)\n"
    repeat(define(source)["all_chains"])


def descend(depth):
    # type: (int) -> None
    if depth > 1:
        descend(depth - 1)
    else:
        repeat(lambda: half(20000))


def deep():
    # type: () -> None
    sys.setrecursionlimit(2000)
    descend(1000)


def in_one_thread():
    # type: () -> None
    repeat(lambda: third(20000))


def in_another_thread():
    # type: () -> None
    repeat(lambda: fifth(20000))


def threads():
    # type: () -> None
    both = [threading.Thread(target=f) for f in (in_one_thread, in_another_thread)]
    for thread in both:
        thread.start()
    for thread in both:
        thread.join()


def short_round():
    # type: () -> None
    half(5000)
    third(5000)
    fifth(5000)


def in_short_thread():
    # type: () -> None
    thread = threading.Thread(target=short_round)
    thread.start()
    thread.join()


def short_threads():
    # type: () -> None
    """Threads of a millisecond or two, which all do the same."""
    repeat(in_short_thread)


def named_round(work):
    # type: (Callable[[int], None]) -> None
    ctypes.CDLL(None).prctl(15, work.__name__.encode())  # PR_SET_NAME
    work(5000)


def in_named_thread():
    # type: () -> None
    thread = threading.Thread(
        target=named_round, args=[random.choice([half, third, fifth])]
    )
    thread.start()
    thread.join()


def named_threads():
    # type: () -> None
    """Threads of under a millisecond, each with the name of the one function that it runs."""
    repeat(in_named_thread)


def in_child():
    # type: () -> None
    repeat(lambda: half(20000))


def fork():
    # type: () -> None
    if os.fork() == 0:
        in_child()
        os._exit(0)
    os.wait()


def numbers():
    # type: () -> Iterator[None]
    while True:
        yield half(20000)  # type: ignore[func-returns-value]


def generator():
    # type: () -> None
    source = numbers()
    repeat(lambda: next(source))


def coroutine():
    # type: () -> None
    source = (
        "import asyncio\n"
        "async def inner():\n await asyncio.sleep(0)\n half(20000)\n"
        "async def outer():\n await inner()\n"
        "loop = asyncio.new_event_loop()\n"
        "def run():\n loop.run_until_complete(outer())\n"
    )
    repeat(define(source)["run"])


def compare(_one, _other):
    # type: (object, object) -> int
    half(200)
    return 0


def sort():
    # type: () -> None
    comparison = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    ctypes.CDLL(None).qsort((ctypes.c_int * 64)(), 64, 4, comparison(compare))


def callback():
    # type: () -> None
    repeat(sort)


def renamed():
    # type: () -> None
    """Functions that take each other's addresses. Each works under a caller of its own."""

    def as_odd():
        # type: () -> None
        define("def f1():\n half(2000)\nf1()\n").clear()

    def as_even():
        # type: () -> None
        define("def f2():\n half(2000)\nf2()\n").clear()

    repeat(lambda: [call() for call in (as_odd, as_even)])


def nap():
    # type: () -> None
    time.sleep(SECONDS)


def short_wait():
    # type: () -> None
    time.sleep(0.001)


def long_wait():
    # type: () -> None
    time.sleep(0.003)


def waits():
    # type: () -> None
    for _ in range(int(500 * SECONDS)):
        short_wait()
        long_wait()


for part in sys.argv[2:]:
    globals()[part]()
