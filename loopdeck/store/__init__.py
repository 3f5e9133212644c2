"""Settings, paths and SQLite."""
