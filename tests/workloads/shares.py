"""Spends 50, 30 and 20% of its work in half, third and fifth.

Usage: python3 shares.py MILLISECONDS. It prints its pid.
"""

import os
import random
import sys
import time


def half(unit: int) -> None:
    for _ in range(5 * unit):
        pass


def third(unit: int) -> None:
    for _ in range(3 * unit):
        pass


def fifth(unit: int) -> None:
    for _ in range(2 * unit):
        pass


print(os.getpid())
deadline = time.process_time() + int(sys.argv[1]) / 1000
while time.process_time() < deadline:
    # Rounds of one length could fall in step with the sampling period.
    steps = random.randrange(1000, 3000)
    half(steps)
    third(steps)
    fifth(steps)
