"""Settings: the owner's `config.toml`, then the repository's `loopdeck.toml` over it."""

from loopdeck.store.settings.files import LoadedSettings, accept, load, owner_file, save_defaults
from loopdeck.store.settings.general import Settings

__all__ = ["LoadedSettings", "Settings", "accept", "load", "owner_file", "save_defaults"]
