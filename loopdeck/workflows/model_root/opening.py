"""Turns a launch file into the root's agent, or says why it cannot run. This blocks."""

from __future__ import annotations

import os
import re
import secrets
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from loopdeck.formats import layout
from loopdeck.formats.closeout import is_closeout
from loopdeck.formats.launch import contract_in, read_launch
from loopdeck.formats.standing import read_pinned
from loopdeck.model.agent import AgentSpec
from loopdeck.model.errors import Refusal
from loopdeck.model.runfiles import LaunchFile
from loopdeck.repo.ignored import hide
from loopdeck.text_file import FileFault, read_document
from loopdeck.workflows.hosts import check_host
from loopdeck.workflows.model_root.command import root_spec
from loopdeck.workflows.model_root.following import done_on_board
from loopdeck.workflows.model_root.state import ModelRootState


def open_root(
    repository: Path, file: Path, agent: str, env: Mapping[str, str]
) -> tuple[ModelRootState, AgentSpec, list[str]]:
    """The last are notices for the owner."""
    launch = read_launch(file)
    name = f"loop{launch.number}"
    keys = _charter_keys(repository, launch)
    spec = root_spec(agent, launch.command, keys.get("harness", ""), repository, env)
    check_host(name, keys.get("host", ""))
    closeout = _place(Path(spec.cwd), launch.closeout)
    if is_closeout(closeout, launch.number):
        raise Refusal(f"{name} has closed out already: {closeout}. Launch the next loop's file.")
    contract = contract_in(launch.message)
    if contract and not (path := _place(Path(spec.cwd), contract)).is_file():
        raise Refusal(
            f"The root's contract is missing: there is no file {path}. It is yours, and loopdeck has none to put in "
            f"its place. Put it there, or correct the path in {file}. `loopdeck run` needs no contract."
        )
    if not closeout.parent.is_dir():
        raise Refusal(f"{file} was written for another folder: there is no {closeout.parent}. Correct its paths.")
    hide(repository, repository / layout.FOLDER)
    lanes = keys.get("lanes", "")
    root = ModelRootState(
        id=f"{name}-{secrets.token_hex(3)}",
        number=launch.number,
        agent=agent,
        closeout=str(closeout),
        started_at=time.time(),
        cap=int(lanes) if lanes.isdecimal() and len(lanes) < 9 else 0,
        done_before=done_on_board(repository),
    )
    spec = replace(spec, prompt=launch.message, owner=root.id, title=f"root of {name}")
    return root, spec, list(_notices(launch, closeout.parent, contract))


def _place(cwd: Path, path: str) -> Path:
    return cwd / os.path.expanduser(path)


def _charter_keys(repository: Path, launch: LaunchFile) -> dict[str, str]:
    """The charter is the root's to read, so nothing in it that loopdeck does not need can be a fault."""
    if not launch.charter:
        return {}
    path = _place(repository, launch.charter)
    if not path.is_file():
        raise Refusal(f"The charter is missing: there is no file {path}. Correct the path in the launch file.")
    head = read_document(path).text.partition("\n## ")[0]
    return dict(reversed(re.findall(r"(?m)^([a-z-]+):[ \t]*(\S+)", head)))


def _notices(launch: LaunchFile, folder: Path, contract: str) -> Iterator[str]:
    if not contract:
        yield "The launch file names no contract file, so the root has only its message and charter to go by."
    if launch.standing_path:
        try:
            read_pinned(launch.standing_path, launch.standing_sha256, folder)
        except FileFault as fault:
            yield f"{launch.standing_path}: {fault} The root should take it to grant nothing."
