"""The `[loop]` section of the settings."""

from loopdeck.store.settings.base import Section


class LoopSettings(Section):
    pass
