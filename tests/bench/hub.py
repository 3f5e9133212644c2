"""The hub over ten decks of ten agents."""

import contextlib
import random
import time
from statistics import median

import psutil

from loopdeck.store.paths import DeckPaths
from tests.bench.figures import Figure, at_most, percentile
from tests.bench.stage import LOOPDECK, Deck, Window, run, sandbox
from tests.support import make_repo, wait_until

DECKS = AGENTS = 10
CARDS = 40
CPU_S = 12


def _start(stack, repo, number):
    """A deck that no terminal shows, and the names of its agents."""
    deck, names = Deck(repo), [f"d{number}a{agent}" for agent in range(AGENTS)]
    deck.paths = DeckPaths.find(repo)
    stack.callback(run, repo, LOOPDECK, "stop")
    run(repo, LOOPDECK, "start")
    for name in names:
        deck.call("new", name=name, autonomy=None, provider="claude", worktree=False)
    wait_until(lambda: all((repo.parent / name).exists() for name in names))
    return deck, names


def _set_all(decks, window, order, state):
    for deck, names in decks:
        deck.order(names, order)
    for deck, names in decks:
        deck.expect(names, state)
        window.watch(0.1)


def _card_time(decks, window, order, state):
    """From the moment that an agent is told to draw its dialog until its command is in a row of the inbox."""
    _set_all(decks, window, order, state)
    pauses, times = random.Random(0), []
    for number in range(CARDS):
        deck, names = decks[number % DECKS]
        name, file = names[number // DECKS], f"{order}{number}x"
        began = time.perf_counter()
        deck.order([name], f"ask {file}")
        window.see(file)
        times.append((time.perf_counter() - began) * 1000)
        deck.order([name], order)
        deck.expect([name], state)
        window.watch(pauses.uniform(0.05, 0.15))
    p95 = percentile(times, 95)
    result = f"{p95:.0f} ms; median {median(times):.0f} ms"
    return Figure(f"Dialog to hub, {DECKS * AGENTS} {state} agents, p95", result, "at most 150 ms", p95 <= 150)


def _settle(window):
    """A turn becomes unread some ten seconds after its end. A hub that never stops drawing shows in the figures."""
    for _ in range(4):
        sent = window.received
        window.watch(CPU_S)
        if window.received == sent:
            return


def hub():
    with sandbox() as first, contextlib.ExitStack() as stack:
        decks = [_start(stack, make_repo(first.with_name(f"repo{number}")), number) for number in range(DECKS)]
        window = stack.enter_context(contextlib.closing(Window([LOOPDECK, "hub"], first)))
        window.process.delayafterterminate = 2
        window.see(f"{DECKS} decks")
        yield _card_time(decks, window, "work", "working")
        yield _card_time(decks, window, "rest", "idle")
        _settle(window)
        process = psutil.Process(window.process.pid)
        cpu_s, sent, woken = sum(process.cpu_times()[:4]), window.received, process.num_ctx_switches().voluntary
        window.watch(CPU_S)
        yield at_most("CPU of the idle hub", (sum(process.cpu_times()[:4]) - cpu_s) / CPU_S * 100, 0.5, "%")
        yield at_most("Sent to the terminal meanwhile", window.received - sent, 0, "bytes")
        yield Figure("Times that it woke meanwhile", str(process.num_ctx_switches().voluntary - woken))
