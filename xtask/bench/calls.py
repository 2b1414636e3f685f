"""Two chains of calls, 30 deep, of well under a microsecond each. Only a7 calls a8, and so on.

It prints the seconds that its work took.
"""

import time
from typing import Any

names: dict[str, Any] = {}
for chain in "ab":
    for depth in range(30):
        exec(f"def {chain}{depth}(x): return {chain}{depth + 1}(x + 1)", names)
    exec(f"def {chain}30(x): return sum(range(x))", names)

began = time.perf_counter()
for _ in range(1_000_000):
    names["a0"](0)
    names["b0"](0)
print(time.perf_counter() - began)
