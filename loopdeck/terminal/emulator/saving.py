"""A device's state as bytes, so that a restarted app shows the same screens in the same modes."""

from __future__ import annotations

import json
import zlib
from dataclasses import astuple
from itertools import islice

from pyte.screens import Margins

from loopdeck.model.screen import ProgramStatus
from loopdeck.terminal.emulator.device import Device
from loopdeck.terminal.emulator.row import unpack
from loopdeck.terminal.emulator.screen import SavedCursor

_VERSION = 1
_HISTORY_LINES = 500
"""Only this much of the scrollback is saved, since saving blocks the event loop."""
_AS_THEY_ARE = ("columns", "lines", "title", "cursor_shape", "modify_other_keys", "kitty_stacks", "last_char")


def save(device: Device, unread: bytes) -> bytes:
    state = {name: getattr(device, name) for name in _AS_THEY_ARE} | {
        "version": _VERSION,
        "rows": [row.pack() for row in device.rows],
        "main_rows": [row.pack() for row in device.main_rows] if device.main_rows else None,
        "history": list(islice(reversed(device.history), _HISTORY_LINES))[::-1],
        "cursors": [device.cursor_state(), device.saved_cursor, device.main_cursor],
        "margins": device.margins,
        "mode": sorted(device.mode),
        "tabstops": sorted(device.tabstops),
        "records": [astuple(record) for record in device.records.values()],
        "unread": unread.decode("latin-1"),
    }
    return zlib.compress(json.dumps(state).encode(), 1)


def load(device: Device, saved: bytes) -> bytes:
    """Returns the bytes still to be fed. Raises ValueError if `saved` is damaged or from another version."""
    try:
        state = json.loads(zlib.decompress(saved))
        if state["version"] != _VERSION:
            raise ValueError(f"version {state['version']}")
    except (zlib.error, KeyError, TypeError) as error:
        raise ValueError("not a saved screen") from error
    for name in _AS_THEY_ARE:
        setattr(device, name, state[name])
    device.rows = [unpack(row) for row in state["rows"]]
    device.main_rows = state["main_rows"] and [unpack(row) for row in state["main_rows"]]
    device.history.clear()
    device.history.extend(state["history"])
    device.history_fits = False
    device.margins = state["margins"] and Margins(*state["margins"])
    device.mode, device.tabstops = set(state["mode"]), set(state["tabstops"])
    cursor, device.saved_cursor, device.main_cursor = (SavedCursor(*fields) for fields in state["cursors"])
    device.place_cursor(cursor)
    device.cursor.x = cursor.x  # The cursor may be past the last column, waiting to wrap.
    device.records = {record.id: record for record in (ProgramStatus(*fields) for fields in state["records"])}
    return str(state["unread"]).encode("latin-1")
