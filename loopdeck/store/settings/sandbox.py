"""The `[sandbox]` section of the settings."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, StringConstraints

from loopdeck.model.sandbox import Opening, OpeningKind, read_host, read_service
from loopdeck.store.settings.base import RUNS, SettingsSection


def _ports(value: Any) -> list[int]:
    return [read_service(each) for each in (value if isinstance(value, list | tuple) else [value])]


class SandboxSettings(SettingsSection):
    off: Annotated[bool, RUNS] = False
    """No sandbox, as in a container that is one already."""
    writable: Annotated[tuple[Annotated[str, StringConstraints(pattern=r"^[^\x00]+$")], ...], RUNS] = ()
    """Files, folders and sockets that lanes and gates may write; a relative path starts at the repository."""
    hosts: Annotated[tuple[Annotated[str, AfterValidator(read_host)], ...], RUNS] = ()
    """Hosts that lanes and gates may reach, besides the charter's."""
    services: Annotated[tuple[int, ...], BeforeValidator(_ports), RUNS] = ()
    """Ports on this machine's loopback that lanes and gates may use."""

    @property
    def openings(self) -> tuple[Opening, ...]:
        kinds = {OpeningKind.WRITABLE: self.writable, OpeningKind.HOST: self.hosts, OpeningKind.SERVICE: self.services}
        return tuple(Opening(kind, str(value)) for kind, values in kinds.items() for value in values)
