import pytest

from loopdeck.model.agent import AgentSpec
from loopdeck.providers import registry
from tests.agents import quirky
from tests.harness import fleet_at


@pytest.fixture(autouse=True)
def quirky_provider(monkeypatch):
    monkeypatch.setitem(registry._loaded, "quirky", quirky.PROVIDER)


@pytest.fixture
async def fleet(repo):
    async with fleet_at(repo) as fleet:
        yield fleet


@pytest.fixture
def spec(repo):
    return lambda prompt="", quirk="": AgentSpec("a", "quirky", str(repo), prompt=prompt, env={"QUIRK": quirk})
