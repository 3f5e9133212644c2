"""Whether a provider can be used, and with what."""

from __future__ import annotations

from enum import StrEnum

from loopdeck.model.frozen import frozen


class Readiness(StrEnum):
    READY = "ready"
    SIGNIN = "needs_signin"
    MISSING = "not_installed"
    UNSUPPORTED = "unsupported"

    @property
    def words(self) -> str:
        return self.replace("_", " ").replace("signin", "sign-in")


@frozen
class Health:
    state: Readiness
    version: str = ""
    fix: str = ""
    """What the owner should do, in one sentence."""
    needs_outside_sign_in: bool = False
    """It is signed in, but with something that a sandbox is not given."""


@frozen
class CostlySetting:
    """One of the owner's settings of a CLI, with which some of loopdeck does not work."""

    setting: str
    """As the owner wrote it, such as `disableAllHooks`."""
    source: str
    """The file that holds it, or `the environment`, or `args`."""
    cost: str
    """What does not work, in a sentence or two."""

    @property
    def words(self) -> str:
        return f"`{self.setting}` in {self.source}: {self.cost}"


@frozen
class Model:
    id: str
    efforts: tuple[str, ...] = ()
