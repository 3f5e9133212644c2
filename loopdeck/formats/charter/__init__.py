"""Reads and writes a loop's charter, whether it is meant for loopdeck or for a model as root."""

from loopdeck.formats.charter.read import read_charter
from loopdeck.formats.charter.write import render_charter

__all__ = ["read_charter", "render_charter"]
