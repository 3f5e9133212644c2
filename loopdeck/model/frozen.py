"""`@frozen` is `@dataclass(frozen=True, slots=True)`, at a tenth of the cost on import.

`dataclass` compiles six methods for each class. With our hundreds of classes that was a third of the app's imports,
though a run uses few of them at its start. So here a class gets its methods when one is first called.
"""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, fields, make_dataclass
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")
METHODS = ("__init__", "__repr__", "__eq__", "__hash__", "__setattr__", "__delattr__", "__getstate__", "__setstate__")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[T]) -> type[T]:
    """The class may not define any of `METHODS` or a `__post_init__`. Its subclasses must be `@frozen` too."""
    assert vars(cls).keys().isdisjoint((*METHODS, "__post_init__")), f"{cls.__name__} needs a plain @dataclass"
    # Without a docstring, `dataclass` would take time to write one.
    cls.__doc__ = cls.__doc__ or cls.__name__
    cls = dataclass(slots=True, init=False, repr=False, eq=False)(cls)
    for name in METHODS:
        setattr(cls, name, _on_first_call(cls, name))
    return cls


def _on_first_call(cls: Any, name: str) -> Callable[..., Any]:
    def method(self: object, /, *args: Any, **kwargs: Any) -> Any:
        if vars(cls)[name] is method:
            _make_methods(cls)
        return vars(cls)[name](self, *args, **kwargs)

    return method


def _make_methods(cls: Any) -> None:
    """Take them from a real frozen dataclass with the same fields."""
    same = [(each.name, each.type, copy(each)) for each in fields(cls)]
    real = make_dataclass(cls.__name__, same, namespace={"__doc__": cls.__doc__}, frozen=True, slots=True)
    for name in METHODS:
        setattr(cls, name, vars(real)[name])
