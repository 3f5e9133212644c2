"""How a field keeps its stored name when its Python name changes."""


def stored_as(name: str) -> dict[str, str]:
    """For a dataclass field: `on_hold: bool = field(default=False, metadata=stored_as("paused"))`."""
    return {"alias": name}
