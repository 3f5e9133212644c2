"""One screen in a file, with all that a provider reads of it, for `explain` and a bug report."""

from __future__ import annotations

import json
import time
from dataclasses import fields
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from loopdeck import __version__
from loopdeck.atomic import write_atomic
from loopdeck.model.errors import Refusal
from loopdeck.model.screen import ProgramStatus, Snapshot, Span
from loopdeck.store.paths import make_private

SUFFIX = ".screen.json"
_AS_THEY_ARE = [each.name for each in fields(Snapshot) if each.name not in ("rows", "spans")]


class ScreenRecording(BaseModel, defer_build=True):
    """It has no scrollback and holds each text once, so that the owner can blank out what is private."""

    loopdeck: str
    provider: str
    read_as: str
    cols: int = Field(gt=0)
    cursor: tuple[int, int] | None = None
    title: str = ""
    status: ProgramStatus | None = None
    children: tuple[ProgramStatus, ...] = ()
    takes_paste: bool = False
    progress: int = 0
    printing: bool = False
    call: str = ""
    rows: list[list[Span]] = Field(min_length=1)

    @classmethod
    def of(cls, provider: str, screen: Snapshot, read_as: str) -> ScreenRecording:
        rows = [list(screen.spans(y)) if screen.spans else [Span(row)] for y, row in enumerate(screen.rows)]
        plain = {name: getattr(screen, name) for name in _AS_THEY_ARE}
        return cls(loopdeck=__version__, provider=provider, read_as=read_as, rows=rows, **plain)

    @classmethod
    def parse(cls, data: bytes, path: Path) -> ScreenRecording:
        try:
            return cls.model_validate_json(data)
        except ValidationError as error:
            first = error.errors()[0]
            why = f"{'.'.join(map(str, first['loc'])) or 'the file'}: {first['msg']}"
            raise Refusal(f"{path} is not a saved screen ({why}). Repair it, or save the screen again.") from None

    def snapshot(self) -> Snapshot:
        rows = tuple("".join(span.text for span in row).rstrip(" ") for row in self.rows)
        return Snapshot(rows, spans=self.rows.__getitem__, **{name: getattr(self, name) for name in _AS_THEY_ARE})

    def save(self, folder: Path, name: str) -> Path:
        """Write it as JSON with one line for each row of the screen."""
        saved = self.model_dump(mode="json", exclude_defaults=True)
        rows = ",\n".join(json.dumps(row, ensure_ascii=False) for row in saved.pop("rows"))
        make_private(folder)
        path = folder / f"{name}-{time.strftime('%Y%m%d-%H%M%S')}{SUFFIX}"
        write_atomic(path, f'{json.dumps(saved, ensure_ascii=False)[:-1]}, "rows": [\n{rows}\n]}}\n')
        return path
