"""Reads the owner's arguments for a CLI."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from loopdeck.model.provider import CostlySetting


def values_of(args: Sequence[str], *names: str) -> Iterator[str]:
    """Every value of an option, written as `--name VALUE`, `--name=VALUE` or `-nVALUE`."""
    for index, arg in enumerate(args):
        for name in names:
            if arg == name:
                yield from args[index + 1 : index + 2]
            elif arg.startswith(f"{name}=" if name.startswith("--") else name):
                yield arg.removeprefix(name).removeprefix("=")


def costly_flags(args: Sequence[str], costs: Mapping[str, str]) -> list[CostlySetting]:
    given = {arg.partition("=")[0] for arg in args}
    return [CostlySetting(flag, "args", cost) for flag, cost in costs.items() if flag in given]
