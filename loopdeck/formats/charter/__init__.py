"""A loop's charter, whoever it was written for."""

from loopdeck.formats.charter.read import read_charter
from loopdeck.formats.charter.write import render_charter

__all__ = ["read_charter", "render_charter"]
