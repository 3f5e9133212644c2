"""Takes the answers to the landing queue's effects."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.landing import batches, gates, push
from loopdeck.landing import events as ev
from loopdeck.landing.effects import LandingEffect, Push, RunCheck
from loopdeck.landing.submission import LandingNews, Submission, Submitter
from loopdeck.landing.values import CheckPurpose


def on_answer(
    by: Submitter, submission: Submission, effect: LandingEffect, event: ev.Result, took_s: float = 0.0
) -> list[LandingNews]:
    """For a `Failed`, call it only when the effect is given up."""
    if not isinstance(effect, RunCheck | Push):
        return batches.on_answer(by, submission, effect, event)
    match event, effect:
        case ev.Checked(reds=reds), RunCheck() as check:
            if check.batch and check.purpose is CheckPurpose.GATE:
                by.landing = replace(by.landing, gate_s=took_s)
            gates.on_checked(by, check, reds)
        case ev.Failed(reason=reason), RunCheck() as check:
            gates.on_broken(by, check, reason)
        case ev.Done(), Push() as pushed:
            push.on_pushed(by, pushed)
        case ev.PushRefused() as refused, Push():
            push.on_refused(by, refused)
        case ev.Failed(reason=reason), Push():
            push.hold(by, reason)
        case _:
            raise TypeError(f"{type(event).__name__} does not answer {type(effect).__name__}")
    return []
