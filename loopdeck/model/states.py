"""An agent's states and autonomy levels."""

from enum import StrEnum


class State(StrEnum):
    STARTING = "starting"
    IDLE = "idle"
    WORKING = "working"
    PERMISSION = "permission"
    QUESTION = "question"
    TRUST = "trust"
    SIGNIN = "signin"
    LIMITED = "limited"
    ERROR = "error"
    OVERLAY = "overlay"
    UNKNOWN = "unknown"
    EXITED = "exited"


DIALOG_STATES = frozenset({State.PERMISSION, State.QUESTION, State.TRUST})


class Autonomy(StrEnum):
    ASK = "ask"
    EDIT = "edit"
    PLAN = "plan"
    FULL = "full"
