"""Reads which tests failed from JUnit reports."""

from __future__ import annotations

from pathlib import Path
from xml.etree import ElementTree

MAX_REPORT_BYTES = 100_000_000


def reports(checkout: Path, pattern: str) -> list[Path]:
    if not pattern or Path(pattern).is_absolute() or ".." in Path(pattern).parts:
        return []
    return sorted(path for path in checkout.glob(pattern) if path.is_file())


def failures(paths: list[Path]) -> tuple[str, ...]:
    """Each failed test as `classname::name`.

    A report that cannot be read is itself a failure, so that nothing it would have named can be excused.
    """
    found: list[str] = []
    for path in paths:
        try:
            if path.stat().st_size > MAX_REPORT_BYTES:
                raise ValueError("too large")
            cases = list(ElementTree.parse(path).iter("testcase"))
        except (OSError, ValueError, LookupError, ElementTree.ParseError):
            found.append(f"unreadable report {path.name}")
            continue
        found += [
            "::".join(filter(None, (case.get("classname"), case.get("name")))) or "unnamed test"
            for case in cases
            if case.find("failure") is not None or case.find("error") is not None
        ]
    return tuple(dict.fromkeys(found))
