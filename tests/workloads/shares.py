"""Spends 50, 30 and 20% of its work in half, third and fifth.

Usage: python3 shares.py MILLISECONDS. It prints its pid.
"""

import os
import sys
import time

UNIT = 2000


def half() -> None:
    for _ in range(5 * UNIT):
        pass


def third() -> None:
    for _ in range(3 * UNIT):
        pass


def fifth() -> None:
    for _ in range(2 * UNIT):
        pass


print(os.getpid())
deadline = time.process_time() + int(sys.argv[1]) / 1000
while time.process_time() < deadline:
    half()
    third()
    fifth()
