"""The table of commands. A method marked with `@command` can be called by the interface and over the socket.

Its annotations are its schema: pydantic checks the arguments against them, and turns the result into JSON.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from functools import cached_property, wraps
from typing import Any, TypeVar, cast, get_args, get_type_hints

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError, create_model

from loopdeck.model.errors import Refusal
from loopdeck.model.text import line

H = TypeVar("H", bound=Callable[..., Any])
Progress = Callable[[str], object]
"""Is told each step of a slow command. Only the interface can pass one."""
MAX_FAULTS = 5


def no_progress(step: str) -> None:
    """The default for a `Progress`."""


class Reply(BaseModel):
    """The base of results that exist only as a command's reply. Their schemas are built on first use."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class BadArguments(Refusal):
    def __init__(self, command: str, error: ValidationError) -> None:
        found = error.errors()[:MAX_FAULTS]
        self.faults = [
            {"argument": line(".".join(map(str, fault["loc"])), 80), "problem": fault["msg"]} for fault in found
        ]
        listed = "; ".join("{argument}: {problem}".format(**fault) for fault in self.faults)
        unknown = any(fault["type"] == "extra_forbidden" for fault in found)
        advice = " If loopdeck has been upgraded since the deck started, run `loopdeck restart`." if unknown else ""
        super().__init__(f"`{command}` has bad arguments, so nothing was done. {listed}.{advice}")


class Command:
    """Its schemas are built on first use, since building all of them would slow the deck's start."""

    def __init__(self, name: str, handler: Callable[..., Any], for_anyone: bool, only_waits: bool) -> None:
        self.name, self.handler, self.for_anyone = name, handler, for_anyone
        self.streams = inspect.isasyncgenfunction(handler)
        self.ends_with_caller = only_waits or self.streams

    @cached_property
    def signature(self) -> inspect.Signature:
        """Without `self`."""
        return inspect.Signature(list(inspect.signature(self.handler).parameters.values())[1:])

    @cached_property
    def arguments(self) -> type[BaseModel]:
        types = get_type_hints(self.handler, include_extras=True)
        fields: dict[str, Any] = {
            name: (types[name], ... if each.default is each.empty else each.default)
            for name, each in self.signature.parameters.items()
        }
        return create_model(self.name, __config__=ConfigDict(extra="forbid"), **fields)

    @cached_property
    def result(self) -> TypeAdapter[Any]:
        """For a stream, the type of each item."""
        returned = get_type_hints(self.handler)["return"]
        return TypeAdapter(get_args(returned)[0] if self.streams else returned)

    def call(self, owner: object, given: Mapping[str, Any]) -> Any:
        """Returns what the handler does: a value, a coroutine or an asynchronous generator."""
        try:
            # Most calls have no arguments, and so cost no schema.
            checked = dict(self.arguments.model_validate(given)) if given or self.signature.parameters else {}
        except ValidationError as error:
            raise BadArguments(self.name, error) from None
        return self.handler(owner, **checked)


def command(name: str, *, for_anyone: bool = False, only_waits: bool = False) -> Callable[[H], H]:
    """Make a method a command. Clients of other releases use `name` and the parameters' names, so those stay.

    A command is refused to agents' processes unless it is `for_anyone`. One that `only_waits` is cancelled when its
    caller hangs up. Any other is carried through, so that a Ctrl+C leaves nothing half done.
    """

    def mark(handler: H) -> H:
        entry = Command(name, handler, for_anyone, only_waits)

        @wraps(handler)
        def checked(owner: object, /, *args: Any, **kwargs: Any) -> Any:
            return entry.call(owner, entry.signature.bind(*args, **kwargs).arguments)

        vars(checked)["command"] = entry
        return cast(H, checked)

    return mark


def table_of(*owners: object) -> dict[str, tuple[Command, object]]:
    """The commands of these objects by name, each with the object that it is called on."""
    table: dict[str, tuple[Command, object]] = {}
    for owner in owners:
        for member in vars(type(owner)).values():
            if isinstance(entry := getattr(member, "command", None), Command):
                assert entry.name not in table, f"two commands are named {entry.name}"
                table[entry.name] = entry, owner
    return table
