"""Where a board is, and how it is set up."""

from __future__ import annotations

import os
from pathlib import Path

from loopdeck.board.backlog.fields import YamlFields
from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.model.task import BoardConfig
from loopdeck.text_file import FileFault, TextFile, keyword


@frozen
class BoardLocation:
    folder: Path
    config_file: Path | None

    def read_config(self) -> BoardConfig:
        """Raises `FileFault`."""
        return _parse(YamlFields(TextFile.read(self.config_file).lines())) if self.config_file else BoardConfig()

    def require_config(self) -> BoardConfig:
        try:
            return self.read_config()
        except FileFault as fault:
            raise fault.refusal(self.config_file or self.folder) from None


def locate(root: Path) -> BoardLocation | None:
    usual = [root / "backlog", root / ".backlog"]
    top = root / "backlog.config.yml"
    if os.path.isfile(top):
        try:
            fields = YamlFields(TextFile.read(top).lines())
            named, custom = fields.text("project_name"), fields.text("backlog_directory")
            if named and custom and (os.path.isabs(custom) or ".." in Path(custom).parts or not Path(custom).parts):
                raise fields.all("backlog_directory")[0].fault("must be a folder inside the project.")
        except FileFault as fault:
            raise fault.refusal(top) from None
        if named:
            return BoardLocation(root / custom if custom else next(filter(os.path.isdir, usual), usual[0]), top)
    for folder in usual:
        for name in ("config.yml", "config.yaml"):
            if os.path.isfile(folder / name):
                return BoardLocation(folder, folder / name)
    return next((BoardLocation(folder, None) for folder in usual if os.path.isdir(folder / "tasks")), None)


def require(root: Path) -> BoardLocation:
    if place := locate(root):
        return place
    raise Refusal(f"There is no Backlog.md board in {root}. `loopdeck task --title TEXT` makes one.")


def find_board(root: Path) -> Path | None:
    place = locate(root)
    return place.folder if place else None


def _parse(fields: YamlFields) -> BoardConfig:
    usual = BoardConfig()
    statuses = tuple(" ".join(status.split()) for status in fields.items("statuses")) or usual.statuses
    if len(statuses) < 2:
        raise fields.all("statuses")[0].fault('needs an open and a finished status, as in ["To Do", "Done"].')
    prefix = keyword(fields.text("task_prefix")).lower().removesuffix("-") or usual.prefix
    if not prefix.isalnum():
        raise fields.all("task_prefix")[0].fault("must be letters only.")
    default = fields.text("default_status").casefold()
    return BoardConfig(
        name=fields.text("project_name"),
        prefix=prefix,
        statuses=statuses,
        default_status=next((status for status in statuses if status.casefold() == default), statuses[0]),
        priorities=tuple(name.lower() for name in fields.items("priorities")) or usual.priorities,
        padding=_whole(fields, "zero_padded_ids", 0, most=20),
        definition_of_done=fields.items("definition_of_done"),
        check_active_branches=fields.text("check_active_branches").lower() not in ("false", "no", "off"),
        active_branch_days=_whole(fields, "active_branch_days", usual.active_branch_days, most=100_000),
    )


def _whole(fields: YamlFields, key: str, default: int, most: int) -> int:
    text = fields.text(key)
    if text.lower() in ("", "false"):
        return default
    if not (text.isdecimal() and len(text) < 9 and int(text) <= most):
        raise fields.all(key)[0].fault(f"must be a whole number up to {most:,}.")
    return int(text)
