from dataclasses import replace

import pytest

from loopdeck.model.errors import Refusal
from loopdeck.providers import registry


@pytest.fixture(autouse=True)
def fresh(monkeypatch):
    monkeypatch.setattr(registry, "_loaded", {})
    monkeypatch.setattr(registry, "_broken", {})


def test_an_unknown_name_is_refused_with_the_names_there_are():
    with pytest.raises(Refusal, match=r'"claud"\. Available: claude, codex, pi, agy, opencode, copilot\.'):
        registry.get("claud")
    with pytest.raises(Refusal, match="use agy"):
        registry.get("gemini")


def test_an_added_provider_comes_last():
    extra = replace(registry.get("claude"), name="extra")
    registry.add(extra)
    assert (registry.names(), registry.get("extra")) == ((*registry.BUILT_IN, "extra"), extra)


def test_a_broken_provider_costs_one_warning(monkeypatch, caplog):
    monkeypatch.setattr(registry, "BUILT_IN", {"broken": "Broken", "claude": "Claude Code"})
    assert registry.names() == registry.names() == ("claude",)
    with pytest.raises(Refusal, match=r"broken provider does not load \(ModuleNotFoundError.*use: claude"):
        registry.get("broken")
    assert len(caplog.records) == 1
    assert registry.labels() == {"claude": "Claude Code"}


def test_the_labels_are_known_without_loading_a_provider():
    labels = registry.labels()
    assert not registry._loaded
    assert labels == {name: registry.get(name).label for name in registry.names()}
