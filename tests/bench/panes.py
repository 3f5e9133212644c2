"""Rows that put the same load on the deck and on tmux."""

import random
import sys
import time
from contextlib import closing
from statistics import median

from tests.bench import bare_chain, following
from tests.bench.figures import Figure, at_most, beside, percentile
from tests.bench.stage import AGENTS, Deck, Tmux, Window, staged
from tests.bench.traces import COMMAND
from tests.support import wait_until

KEYS = 300
# Nothing else on either screen is Greek, so the first such letter to arrive is the echo.
LETTERS = "αβγδεζηθικλμνξοπρστυφχψ"
FRAME_MS = 16.7
SETTLE_S = 3
CPU_S = 12
BUSY_RUNS = 3
DIALOGS = 60
FILLED_PANES = 5
LOG = r"""BEGIN {
    for (n = 0; n < 10040; n++) printf "\033[2m%05d\033[m \033[32mPASS\033[m %s\n", n, text
    print "the end"
}"""


def _echo_ms(window):
    pauses, times = random.Random(0), []
    for number in range(KEYS):
        letter = LETTERS[number % len(LETTERS)]
        began = time.perf_counter()
        window.type(letter)
        window.see(letter)
        times.append((time.perf_counter() - began) * 1000)
        window.watch(pauses.uniform(0.01, 0.04))
    return times


def _set_to_work(stage):
    stage.add_agents(AGENTS)
    stage.order(AGENTS, "work")
    stage.expect(AGENTS, "working")
    stage.window.watch(SETTLE_S)


def _bare_echo_ms(cwd):
    with closing(Window([sys.executable, "-IS", bare_chain.__file__], cwd)) as window:
        window.see("ready")
        return _echo_ms(window)


def _type_under_each_load(kind):
    with staged(kind) as stage:
        stage.window.watch(1)
        before = stage.window.received
        times = {"alone": _echo_ms(stage.window)}
        bytes_per_key = (stage.window.received - before) / KEYS
        stage.add_pane("flood", "yes", "y")
        stage.window.watch(1)
        times["beside a flood"] = _echo_ms(stage.window)
        stage.close_pane("flood")
        _set_to_work(stage)
        times["30 busy agents"] = _echo_ms(stage.window)
        if kind is Tmux:
            times["bare"] = _bare_echo_ms(stage.repo)
        return times, bytes_per_key


def echo():
    (ours, our_bytes), (theirs, their_bytes) = map(_type_under_each_load, (Deck, Tmux))
    for load in ours:
        times = {"alone": 6, "beside a flood": 1, "30 busy agents": 2.5}[load]
        yield beside(f"Key to echo, {load}, median", median(ours[load]), median(theirs[load]), "ms", "tmux", times)
        p99, their_p99 = percentile(ours[load], 99), percentile(theirs[load], 99)
        result = f"{p99:.3g} ms; tmux {their_p99:.3g} ms"
        yield Figure(f"Key to echo, {load}, p99", result, f"at most {FRAME_MS} ms", p99 <= FRAME_MS)
    bare, busy = median(theirs["bare"]), median(theirs["30 busy agents"])
    yield Figure("Key to echo, bare chain, 30 busy agents", f"{bare:.3g} ms; tmux {busy:.3g} ms; {bare / busy:.2f}x")
    yield Figure("Bytes per keystroke", f"{our_bytes:.0f}; tmux {their_bytes:.0f}", "at most 150", our_bytes <= 150)


def _cpu_percent(stage):
    before = stage.cpu_s()
    stage.window.watch(CPU_S)
    return (stage.cpu_s() - before) / CPU_S * 100


def _busy_deck():
    """Its CPU, and how many agents' line counts rose meanwhile."""
    with staged(Deck) as deck:
        _set_to_work(deck)
        written, known = following.written(deck, AGENTS), following.known(deck, AGENTS)
        percent = _cpu_percent(deck)
        now = following.known(deck, AGENTS)
        deck.expect(AGENTS, "working")
        for name in AGENTS:
            assert now[name].calls_in_transcript > written[name].calls_in_transcript, f"{name}'s transcript is not read"
            assert now[name].calls_in_events > written[name].calls_in_events, f"{name}'s events are not read"
        deck.window.see(f"running {COMMAND}")
        following.check_at_rest(deck, AGENTS)
        return percent, sum(now[name].lines > known[name].lines for name in AGENTS)


def _busy_tmux():
    with staged(Tmux) as tmux:
        _set_to_work(tmux)
        percent = _cpu_percent(tmux)
        tmux.expect(AGENTS, "working")
        return percent


def busy():
    for run in range(1, BUSY_RUNS + 1):
        percent, recounted = _busy_deck()
        assert recounted, "no line count rose while the agents worked"
        yield beside(f"CPU, 30 busy agents, run {run}", percent, _busy_tmux(), "%", "tmux", 1.2)
        yield Figure(f"Line counts that rose in those {CPU_S} s", f"{recounted} of {len(AGENTS)}")


def _load_tools(deck):
    deck.order(AGENTS[:1], "tools")
    wait_until(lambda: "tools listed" in deck.capture(AGENTS[0]))


def idle():
    with staged(Deck) as deck:
        _set_to_work(deck)
        without_sdk = deck.memory_mb()
        _load_tools(deck)
        deck.order(AGENTS, "rest")
        deck.expect(AGENTS, "idle")
        # A screen that has gone quiet gets eight more looks within a minute, six of them in this time.
        yield Figure("CPU just after 30 turns have ended", f"{_cpu_percent(deck):.3g} %")
        before = deck.window.received
        yield at_most("CPU, 30 idle agents", _cpu_percent(deck), 0.5, "%")
        yield at_most("Sent to the terminal meanwhile", deck.window.received - before, 0, "bytes")
        yield at_most("App and keeper, 30 agents", without_sdk, 140, "MB")
        yield at_most("The same once an agent has used the tools", deck.memory_mb(), 140, "MB")


def dialog():
    pauses, times = random.Random(0), []
    with staged(Deck) as deck:
        _set_to_work(deck)
        for number in range(DIALOGS):
            name, file = AGENTS[number % len(AGENTS)], f"marker{number}x"
            began = time.perf_counter()
            deck.order([name], f"ask {file}")
            deck.window.see(file)
            times.append((time.perf_counter() - began) * 1000)
            deck.order([name], "work")
            deck.expect([name], "working")
            deck.window.watch(pauses.uniform(0.05, 0.15))
    p95 = percentile(times, 95)
    result = f"{p95:.0f} ms; median {median(times):.0f} ms"
    yield Figure("Dialog to card, 30 busy agents, p95", result, "at most 50 ms", p95 <= 50)


def _scrollback_mb(kind):
    with staged(kind) as stage:
        stage.window.watch(1)
        before, text = stage.memory_mb(), "tests/cart/test_totals.py::test_tax_is_applied_to_the_sum_of_the_line_items"
        names = [f"log{number}" for number in range(FILLED_PANES)]
        for name in names:
            stage.add_pane(name, "sh", "-c", 'awk -v text="$1" "$0"; exec cat', LOG, text)
        wait_until(lambda: all("the end" in stage.capture(name) for name in names))
        return (stage.memory_mb() - before) / FILLED_PANES


def scrollback():
    yield beside("A pane with 10,000 lines of scrollback", _scrollback_mb(Deck), _scrollback_mb(Tmux), "MB", "tmux", 1)
