"""Preparing a loop: survey the repository, put one form to the owner, measure the base, write the charter."""

from loopdeck.workflows.prepare.finish import finish
from loopdeck.workflows.prepare.form import build_form
from loopdeck.workflows.prepare.survey import Survey, take_survey

__all__ = ["Survey", "build_form", "finish", "take_survey"]
