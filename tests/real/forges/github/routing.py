"""How a file of routes is written. `server.py` loads every `*_routes.py` in this folder.

A route is `@route(METHOD, PATH)`, with the path as GitHub's description spells it, on a function of the `MockGitHub`,
the `Call` and the path's own parameters after `owner` and `repo`. It returns a status and a value. A list is paged,
a required field that a route leaves out gets a placeholder, and bytes are sent as they are.
"""

import re
from dataclasses import dataclass, field

REPO = "/repos/{owner}/{repo}"
ROUTES = []


@dataclass
class Call:
    method: str
    path: str
    query: dict
    body: object
    user: str | None
    status: int = 0
    reply_headers: dict = field(default_factory=dict)


class Missing(Exception):
    """Answers 404."""


def route(method, template):
    # A branch's name may have slashes.
    pattern = re.sub(
        r"\{(\w+)\}", lambda one: f"(?P<{one[1]}>{'.+' if one[1] in ('branch', 'ref') else '[^/]+'})", template
    )

    def add(function):
        ROUTES.append((method, template, re.compile(pattern), function))
        ROUTES.sort(key=lambda one: -len(re.sub(r"\{\w+\}", "", one[1])))
        return function

    return add
