"""A terminal dashboard for one person running many coding agents."""

__version__ = "0.2.0"
