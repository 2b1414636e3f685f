"""A web application with a quick, a slow, a quadratic and a linear page."""

import sys
import time

import flask  # type: ignore[import-not-found, unused-ignore]

NAMES = [f"user{number}" for number in range(3000)]


def dedupe(names: list[str]) -> list[str]:
    seen: list[str] = []
    for name in names:
        if name not in seen:
            seen.append(name)
    return seen


def page(path: str) -> str:
    if path == "slow":
        time.sleep(0.2)
    if path == "quadratic":
        return str(len(dedupe(NAMES)))
    return str(len(set(NAMES)))


application = flask.Flask(__name__)
application.add_url_rule("/<path>", view_func=page)
application.run(host="127.0.0.1", port=int(sys.argv[1]))
