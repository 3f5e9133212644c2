"""A measured figure beside its target."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    measure: str
    result: str
    target: str = ""
    met: bool = True

    def __str__(self):
        verdict = f"{'met' if self.met else 'MISSED':6}  {self.target}" if self.target else ""
        return f"{self.measure:44}{self.result:48}{verdict}".rstrip()


def digits(value):
    return f"{value:.3g}" if value < 100 else f"{value:.0f}"


def at_most(measure, value, limit, unit):
    return Figure(measure, f"{digits(value)} {unit}", f"at most {limit:g} {unit}", value <= limit)


def beside(measure, ours, theirs, unit, peer, times):
    result = f"{digits(ours)} {unit}; {peer} {digits(theirs)} {unit}; {ours / theirs:.2f}x"
    return Figure(measure, result, f"at most {times:g}x", ours <= times * theirs)


def percentile(values, percent):
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]
