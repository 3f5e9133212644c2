"""Versions and upgrades of a document, and the check that guards its stored names."""

from dataclasses import dataclass, field, make_dataclass
from enum import StrEnum
from typing import Annotated, Literal

import pytest
from pydantic import Discriminator

from loopdeck.model.stored import stored_as
from loopdeck.store.documents import Document, UnreadableDocument, Upgrade
from tests.store.names import faults, stored_names


def shape(*, pause=("paused", bool, False), value="busy", tag="tell", more=()):
    duty = StrEnum("Duty", {"BUSY": value, "RESTING": "resting"})
    tell = make_dataclass("Tell", [("text", str), ("type", Literal[tag], tag)])
    stop = make_dataclass("Stop", [("type", Literal["stop"], "stop")])
    jobs = dict[str, Annotated[tell | stop, Discriminator("type")]]
    return make_dataclass("State", [*more, pause, ("duty", duty | None, None), ("jobs", jobs | None, None)])


FIRST = Document("state", shape())
LISTED = sorted(stored_names(FIRST))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"pause": ("on_hold", bool, False)}, "state.paused: boolean"),
        ({"pause": ("paused", str, "")}, "state.paused: boolean"),
        ({"value": "working"}, 'state.duty: "busy"'),
        ({"tag": "say"}, "state.jobs.*.<tell>"),
        ({"more": [("cap", int)]}, "`state.cap` is new and has no default"),
    ],
)
def test_a_change_that_would_misread_a_store_is_a_fault(change, named):
    assert named in faults([Document("state", shape(**change))], LISTED)[0]


def test_a_kind_cannot_be_renamed():
    assert "`state: version 1` is no longer read" in "".join(faults([Document("State", shape())], LISTED))


def test_a_renamed_field_that_keeps_its_stored_name_reads_and_writes_as_before():
    renamed = Document("state", shape(pause=("on_hold", bool, field(default=False, metadata=stored_as("paused")))))
    stored = FIRST.dump(FIRST.shape(paused=True))
    assert stored == '{"_version":1,"paused":true,"duty":null,"jobs":null}'
    assert renamed.load(stored).on_hold is True
    assert renamed.dump(renamed.load(stored)) == stored
    assert faults([renamed], LISTED) == []


@dataclass
class Third:
    mode: str
    cap: int


THIRD = Document(
    "state",
    Third,
    Upgrade(lambda old: {"mode": "paused" if old["paused"] else "running"}, drops=("paused", "duty", "jobs")),
    Upgrade(lambda old: old | {"cap": 3}),
)


@pytest.mark.parametrize(
    "stored", ['{"paused": true}', '{"_version":1,"paused":true}', '{"mode":"paused","_version":2}']
)
def test_each_older_version_is_upgraded_step_by_step(stored):
    assert THIRD.load(stored) == Third("paused", 3)
    assert THIRD.dump(THIRD.load(stored)) == '{"_version":3,"mode":"paused","cap":3}'


def test_an_upgrade_may_drop_the_names_that_it_says_and_no_other():
    assert faults([THIRD], LISTED) == []
    forgetful = Document("state", Third, Upgrade(dict, drops=("paused", "jobs")))
    assert all("state.duty" in fault for fault in faults([forgetful], LISTED)) and faults([forgetful], LISTED)


def test_what_an_upgrade_drops_can_be_read_until_the_document_is_stored_again():
    stored = '{"paused": true, "duty": "busy"}'
    assert THIRD.as_version(stored, 1)["duty"] == "busy"
    assert THIRD.as_version(THIRD.dump(THIRD.load(stored)), 1) is None


def test_a_newer_version_is_refused():
    with pytest.raises(UnreadableDocument, match=r"newer loopdeck \(version 3; this one reads up to 1\)"):
        FIRST.load(THIRD.dump(Third("paused", 3)))


@pytest.mark.parametrize(
    "stored", ["", "{", "[]", "null", "{}", '{"_version":"x"}', '{"_version":0}', '{"_version":3,"cap":[]}', b"\xff", 7]
)
def test_any_damage_is_one_kind_of_error(stored):
    with pytest.raises(UnreadableDocument, match="is damaged"):
        THIRD.load(stored)
