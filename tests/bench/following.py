"""Compares what the agents wrote with what the deck knows, so that a row cannot pass by ignoring their files."""

import json
import time
from pathlib import Path
from typing import NamedTuple

from loopdeck.usage.ledger import read_report
from tests.bench.traces import CALL_USD, LAST_WORDS, OUTPUT_TOKENS, transcript_of
from tests.support import wait_until


class Progress(NamedTuple):
    calls_in_transcript: int
    calls_in_events: int
    lines: int


def _agents(deck, names):
    return [agent for agent in deck.call("status")["agents"] if agent["name"] in names]


def written(deck, names):
    found = {}
    for agent in _agents(deck, names):
        name, cwd = agent["name"], agent["worktree"]
        (transcript,) = Path(transcript_of(cwd, "any")).parent.iterdir()
        records = map(json.loads, transcript.read_text().split("\n")[:-1])
        calls = len({record["message"]["id"] for record in records if record["type"] == "assistant"})
        events = (deck.paths.agent_folder(name) / "events.jsonl").read_text().count('"status":')
        found[name] = Progress(calls, events, Path(cwd, f"{name}.py").read_text().count("\n"))
    return found


def known(deck, names):
    """Tokens are only in the transcript, and dollars only in the events. Asking the deck would make it catch up."""
    (usage,) = read_report(deck.paths.database, ["claude"], (), time.time()).providers
    totals = {line.agent: line.totals for line in usage.lines}
    return {
        agent["name"]: Progress(
            totals[agent["name"]].output_tokens // OUTPUT_TOKENS,
            round((totals[agent["name"]].cost_usd or 0) / CALL_USD),
            (agent["changes"] or {}).get("added", 0),
        )
        for agent in _agents(deck, names)
    }


def check_at_rest(deck, names):
    """End the turns. The deck must then have every token, dollar and line, and each agent's last words."""
    deck.order(names, "rest")
    deck.expect(names, "idle")
    wait_until(lambda: known(deck, names) == written(deck, names), lambda: (known(deck, names), written(deck, names)))
    wait_until(lambda: {agent["last_words"] for agent in _agents(deck, names)} == {LAST_WORDS})
