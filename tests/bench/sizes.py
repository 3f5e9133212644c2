"""Rows for a deck that has grown: stopping many panes, and the memory that a long transcript takes."""

import asyncio
import os
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import psutil

from loopdeck.agents.feed import ConversationFeed
from loopdeck.providers import registry
from tests.bench import following
from tests.bench.figures import Figure
from tests.bench.stage import LOOPDECK, Deck, Tmux, run, staged
from tests.bench.traces import LAST_WORDS, Traces, transcript_of
from tests.providers import long_conversations
from tests.support import wait_until

PANES = 120
STOP_S = 3
SHORT_BYTES, LONG_BYTES = 50_000, 50_000_000
EXTRA_MB = 15


def _runs(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _stop_s(kind):
    with staged(kind) as stage:
        names = [f"a{number}" for number in range(PANES - 1)]
        stage.add_agents(names)
        stage.expect(names, "idle")
        processes = [*stage.servers, *stage.servers[-1].children(recursive=True)]
        assert len(processes) > PANES
        began = time.perf_counter()
        stage.stop()
        while any(map(_runs, processes)):
            assert time.perf_counter() - began < 60, "some processes were left running"
            time.sleep(0.005)
        return time.perf_counter() - began


def stop():
    ours, theirs = _stop_s(Deck), _stop_s(Tmux)
    yield Figure(f"Stop, {PANES} panes", f"{ours:.2f} s; tmux {theirs:.2f} s", f"at most {STOP_S} s", ours <= STOP_S)


def _peak_mb(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


def _deck_peaks(size):
    with staged(Deck) as deck:
        cwd = deck.call("status")["agents"][0]["worktree"]
        events = deck.paths.agent_folder("shown") / "events.jsonl"
        session = re.search(r'"session_id":"(.*?)"', events.read_text())[1]
        traces = Traces("shown", cwd, session, events)
        traces.work()
        while os.path.getsize(transcript_of(cwd, session)) < size:
            traces.call_tool()
        traces.rest()

        def peak_mb():
            deck.call("usage.catch_up")
            assert following.known(deck, ["shown"])["shown"][:2] == (traces.calls, traces.calls)
            return _peak_mb(deck.call("ping")["app_pid"])

        peaks = {"followed": peak_mb()}
        run(deck.repo, LOOPDECK, "restart")
        deck.window.see("for shortcuts")
        wait_until(lambda: deck.call("status")["agents"][0]["state"] == "idle")
        peaks["after a restart"] = peak_mb()
        deck.window.watch(0.5)
        deck.window.type("c")
        deck.window.see("whole entry")
        deck.window.see(LAST_WORDS)
        return peaks | {"in the chat view": peak_mb()}


def _read(provider, session):
    feed = ConversationFeed(registry.get(provider), session.cwd, session, lambda: "")
    asyncio.run(feed.entries_after(0))
    return _peak_mb(os.getpid()), feed.entry_count


def _reader_peak(provider, size):
    """A new process reads the conversation as for the chat view. Returns its memory and the number of entries."""
    with tempfile.TemporaryDirectory() as home, ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_read, provider, long_conversations.write(provider, Path(home), size)).result()


def _beside_short(where, long_mb, short_mb):
    result = f"{long_mb:.0f} MB; short {short_mb:.0f} MB; {long_mb - short_mb:+.1f} MB"
    return Figure(f"50 MB transcript, {where}", result, f"at most +{EXTRA_MB} MB", long_mb - short_mb <= EXTRA_MB)


def transcript():
    short, long = _deck_peaks(SHORT_BYTES), _deck_peaks(LONG_BYTES)
    for when in long:
        yield _beside_short(when, long[when], short[when])
    for provider in long_conversations.PROVIDERS:
        (short_mb, few), (long_mb, many) = (_reader_peak(provider, size) for size in (SHORT_BYTES, LONG_BYTES))
        assert many > few * 500 > 0, f"only {many} entries of {provider} were read"
        yield _beside_short(f"the reader of {provider}", long_mb, short_mb)
