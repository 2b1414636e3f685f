"""Keeps a Python interpreter busy, in its own code and in its C modules."""

import json
import re


def churn(rounds: int) -> int:
    found = 0
    for number in range(rounds):
        text = json.dumps({str(key): [key, number] for key in range(200)})
        found += len(sorted(re.findall(r"\d+", text))) + len(json.loads(text))
    return found


churn(4000)
