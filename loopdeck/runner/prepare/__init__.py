"""Preparing a loop: survey the repository, put one form to the owner, measure the base, write the charter."""

from loopdeck.runner.prepare.finish import finish
from loopdeck.runner.prepare.form import build_form
from loopdeck.runner.prepare.survey import Survey, take_survey

__all__ = ["Survey", "build_form", "finish", "take_survey"]
