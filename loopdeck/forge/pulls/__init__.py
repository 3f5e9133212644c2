"""Pull requests and their checks, with GitHub and Gitea behind one port."""

from __future__ import annotations

from loopdeck.forge.forge import Forge
from loopdeck.forge.pulls.gitea import GiteaPulls
from loopdeck.forge.pulls.github import GitHubPulls
from loopdeck.forge.pulls.port import ForgePulls


def pulls_of(forge: Forge) -> ForgePulls:
    return GitHubPulls(forge) if forge.is_github else GiteaPulls(forge)
