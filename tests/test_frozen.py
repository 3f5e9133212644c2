"""`@frozen` behaves as a frozen dataclass does, whichever of its methods is called first."""

from copy import deepcopy
from dataclasses import FrozenInstanceError, field, replace

import pytest
from pydantic import TypeAdapter

from loopdeck.model.frozen import frozen


@pytest.fixture
def classes():
    @frozen
    class Named:
        name: str

    @frozen
    class Parcel(Named):
        size: int = 1
        notes: list[str] = field(default_factory=list, compare=False, repr=False)

    return Named, Parcel


def read(kind, **given):
    """As from the store: pydantic does not call `__init__`."""
    return TypeAdapter(kind).validate_python(given)


def test_fields_defaults_and_inheritance(classes):
    named, parcel = classes
    assert named("a").name == "a"
    made = parcel("a")
    assert (made.name, made.size, made.notes) == ("a", 1, [])
    assert made.notes is not parcel("a").notes
    assert replace(made, size=2) == parcel(name="a", size=2, notes=["not compared"])
    assert made != named("a")
    assert not hasattr(made, "__dict__")
    with pytest.raises(TypeError, match=r"Parcel.*'name'"):
        parcel()


@pytest.mark.parametrize(
    "holds",
    [
        lambda one, same, other: one == same and one != other,
        lambda one, same, other: len({one, same, other}) == 2,
        lambda one, same, other: repr(one).endswith("Parcel(name='a', size=1)"),
        lambda one, same, other: deepcopy(one) == same,
    ],
)
def test_a_value_that_was_read_has_every_method(classes, holds):
    _, parcel = classes
    assert holds(read(parcel, name="a"), read(parcel, name="a"), read(parcel, name="a", size=2))


@pytest.mark.parametrize("change", [lambda value: setattr(value, "name", "b"), lambda value: delattr(value, "size")])
def test_a_value_cannot_be_changed(classes, change):
    with pytest.raises(FrozenInstanceError):
        change(read(classes[1], name="a"))
