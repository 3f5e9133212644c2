"""Reads JUnit reports, and finds a test in them by the name that a person would give it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import field, replace
from pathlib import Path
from xml.etree import ElementTree

from loopdeck.model.frozen import frozen

MAX_REPORT_BYTES = 100_000_000


@frozen
class ReportedTest:
    """Equal to the same test in another run, whatever its result there."""

    name: str
    classname: str = ""
    suite: str = ""
    number: int = 0
    """Tells apart the tests whose other fields are the same."""
    failed: bool = field(default=False, compare=False)

    @property
    def id(self) -> str:
        return "::".join(filter(None, (self.classname, self.name))) or "unnamed test"


def reports(checkout: Path, pattern: str) -> list[Path]:
    if not pattern or Path(pattern).is_absolute() or ".." in Path(pattern).parts:
        return []
    return sorted(path for path in checkout.glob(pattern) if path.is_file())


def read(paths: Sequence[Path], checkout: Path | None = None) -> tuple[ReportedTest, ...]:
    """A report that cannot be read is itself a failure, so that nothing it would have named can be excused."""
    found: list[ReportedTest] = []
    for path in paths:
        try:
            if path.stat().st_size > MAX_REPORT_BYTES:
                raise ValueError("too large")
            found += list(_cases(ElementTree.parse(path).getroot(), "", f"{checkout}/" if checkout else ""))
        except (OSError, ValueError, LookupError, RecursionError, ElementTree.ParseError):
            found.append(ReportedTest(f"unreadable report {path.name}", failed=True))
    seen: Counter[ReportedTest] = Counter()
    numbered = []
    for test in found:
        numbered.append(replace(test, number=seen[test]))
        seen[test] += 1
    return tuple(numbered)


def _cases(element: ElementTree.Element, suite: str, folder: str) -> Iterator[ReportedTest]:
    def text(attribute: str) -> str:
        # Some reporters write a file's whole path, or an object's address, and both differ from run to run.
        steady = re.sub(r"(?<= at 0x)[0-9a-f]+", "", element.get(attribute, "").replace(folder, ""))
        return " ".join(steady.split())

    failed = element.find("failure") is not None or element.find("error") is not None
    if element.tag == "testcase":
        yield ReportedTest(text("name"), text("classname"), suite, failed=failed)
        return
    if failed:
        yield ReportedTest(text("name"), failed=True)
    inner = f"{suite} {text('name')}".strip() if element.tag == "testsuite" else suite
    for child in element:
        yield from _cases(child, inner, folder)


def without_parameters(name: str) -> str:
    """Without pytest's or JUnit's parameters, or Go's subtest."""
    return re.sub(r"^(\w+)(\[.*|\(.*|/.*)", r"\1", name)


def excusing_names(
    names: Sequence[str], tests: Sequence[ReportedTest], base: Sequence[ReportedTest]
) -> dict[ReportedTest, str]:
    """The failed tests that `names` mean, each with its name there.

    Where a name fits several tests and `base` has a run without the change, it means only those that failed there.
    """
    failed, red_at_base = [test for test in tests if test.failed], {test for test in base if test.failed}
    if not (names and failed):
        return {}
    spellings = {test: _spellings(test) for test in tests}
    found: dict[ReportedTest, str] = {}
    for name in names:
        wanted = _words(name)
        fitting = [test for test in tests if test.id == name]
        # A whole id is never taken for the end of another test's.
        if not fitting and not any(test.id == name for test in base):
            fitting = [test for test in tests if wanted in spellings[test]]
        for test in fitting:
            if test.failed and (not base or test in red_at_base or (len(fitting) == 1 and test in base)):
                found.setdefault(test, name)
    return found


def _spellings(test: ReportedTest) -> set[tuple[str, ...]]:
    """Its name with any part of its class or suite in front, or the end of a title that starts with its groups."""
    found = set()
    for name in {test.name, without_parameters(test.name)}:
        own = _words(name)
        for outer in map(_words, (test.classname, test.suite)):
            found |= {(*outer[start:], *own) for start in range(len(outer) + 1)}
    parts = test.name.split()
    return found | {_words(" ".join(parts[start:])) for start in range(1, len(parts) - 1)}


def _words(name: str) -> tuple[str, ...]:
    """Reporters and people join a test's groups in different ways, and Go writes a space as `_`."""
    name = re.sub(r"^(\w+)\(([\w$]+(?:\.[\w$]+)+)\)$", r"\2.\1", name).replace(".py::", "::").removesuffix("()")
    return tuple(filter(None, re.split(r"::|\s>\s|[\s./#_\u203a]", name)))
