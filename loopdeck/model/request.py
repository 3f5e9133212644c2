"""A check that both ends of the control socket make on a request."""

from __future__ import annotations

from collections.abc import Mapping

from loopdeck.model.errors import Refusal
from loopdeck.model.text import line


def require_utf8(params: Mapping[str, object]) -> None:
    """Refuse arguments that are not valid text, since they are stored or sent to a model. A `path` may be any bytes."""
    for name, value in params.items():
        for each in value if isinstance(value, list | tuple) else [value]:
            if name != "path" and isinstance(each, str) and each.encode(errors="replace").decode() != each:
                raise Refusal(
                    f'"{line(each, 80)}" is not UTF-8, so nothing was done. Convert it first, such as with iconv.'
                )
