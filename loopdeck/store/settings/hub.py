"""The `[hub]` settings. Only the owner's own file counts, since the hub belongs to no repository."""

from __future__ import annotations

import re
import shlex
from typing import Annotated, Any

from pydantic import field_validator, model_validator

from loopdeck.store.settings.base import RUNS, Command, SettingsSection


class HostSettings(SettingsSection):
    """Another machine. A bare name, such as `"box"`, is enough."""

    name: str
    """As you would give it to `ssh`."""
    program: Command = "loopdeck"
    """How its shell starts loopdeck."""
    same_accounts: bool = False
    """Its CLIs are signed in to the same accounts as those here, so the decks share their readings of the limits."""

    @model_validator(mode="before")
    @classmethod
    def _from_a_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value

    @field_validator("name")
    @classmethod
    def _is_a_host(cls, name: str) -> str:
        if not re.fullmatch(r"\w[\w.@-]*", name):
            raise ValueError(f"{name!r} is not HOST or USER@HOST; a port and other options go in ~/.ssh/config")
        return name


class HubSettings(SettingsSection):
    hosts: Annotated[tuple[HostSettings, ...], RUNS] = ()
    """Other machines. Each is a name as `ssh` takes it, or a table of `name`, `program` and `same_accounts`."""
    ssh: Command = "ssh"
    """The command that reaches them, with any options of your own."""

    @field_validator("hosts")
    @classmethod
    def _each_once(cls, hosts: tuple[HostSettings, ...]) -> tuple[HostSettings, ...]:
        return tuple({host.name: host for host in hosts}.values())

    @field_validator("ssh")
    @classmethod
    def _is_a_command(cls, ssh: str) -> str:
        return ssh if shlex.split(ssh) else "ssh"
