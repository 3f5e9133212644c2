"""Settings: the owner's `config.toml`, then the repository's `loopdeck.toml` over it."""

from loopdeck.store.settings.files import LoadedSettings, accept, load, load_own, owner_file, save_defaults, save_phone
from loopdeck.store.settings.general import Settings

__all__ = ["LoadedSettings", "Settings", "accept", "load", "load_own", "owner_file", "save_defaults", "save_phone"]
