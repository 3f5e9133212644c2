"""The version that `doctor` calls tested is the one that the real tests install."""

import json
import os

import pytest

from loopdeck.providers import registry
from tests.rig.with_agents import PACKAGES
from tests.support import loopdeck


@pytest.mark.parametrize("name", registry.BUILT_IN)
def test_the_tested_version_is_the_one_that_the_rig_pins(name):
    provider = registry.get(name)
    pins = (package.rpartition("@") for package in PACKAGES)
    pinned = [version for package, _, version in pins if package.rpartition("/")[2].split("-")[0] == provider.program]
    assert pinned == ([provider.tested] if provider.tested else [])


def test_doctor_says_when_a_version_is_newer_than_any_tested(repo, tmp_path):
    tested = registry.get("claude").tested
    for name, version in {"claude": "2.10.0", "codex": registry.get("codex").tested, "pi": "1.9.0"}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\necho {version}\n")
        (tmp_path / name).chmod(0o755)
    env = os.environ | {"PATH": str(tmp_path)}
    found = json.loads(loopdeck(repo, "doctor", "--json", env=env).stdout)["providers"]
    assert [(each["name"], each["tested"]) for each in found if each["newer_than_tested"]] == [("claude", tested)]
    lines = loopdeck(repo, "doctor", env=env).stdout.splitlines()
    assert [line for line in lines if "newer than" in line] == [lines[1]] and f"newer than {tested}" in lines[1]
