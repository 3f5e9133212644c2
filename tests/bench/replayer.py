"""Stands in for Claude Code in benchmarks: it draws frames made like those of the recordings, at next to no cost.

Its name decides its frame rate. It takes orders as datagrams on `$BENCH_ORDERS/<name>`, and echoes keys in its box.
While it works it also writes what the real CLI does, which is in `traces.py`.
"""

import json
import os
import select
import signal
import socket
import sys
import time
import tty
import zlib

from traces import CALL_EVERY_S, Traces

BYTES_PER_S = 10_000
FRAME_RATES = (10, 20, 30)
DRAFT_LENGTH = 50
GREY, PLAIN = "\x1b[38;2;168;168;168m", "\x1b[39m"
WORDS = "The cart total is summed from line items before tax is applied, and rounded only once at checkout.".split()  # noqa: SIM905


def prose(start, cols):
    """One row. Claude Code moves the cursor to each word, where others would print a space."""
    row, column = "", 3
    for word in (WORDS * 2)[start % len(WORDS) :]:
        if column + len(word) > min(cols, 100):
            break
        row += f"\x1b[{column}G{word}"
        column += len(word) + 1
    return row


def page(rows, below):
    return "\x1b[2J" + f"\x1b[{rows - len(below) + 1};1H" + "\r\x1b[1B".join(below)


class Replayer:
    def __init__(self, name):
        self.rate = FRAME_RATES[sum(name.encode()) % len(FRAME_RATES)]
        self.name, self.order, self.typed = name, "rest", 0
        self.size, self.frames = (0, 0), []
        events = os.path.join(os.path.dirname(option("--settings")), "events.jsonl")
        self.traces = Traces(name, os.getcwd(), option("--session-id"), events)

    def draw(self):
        cols, rows = self.size = os.get_terminal_size(1)
        rule = f"{GREY}{'─' * cols}{PLAIN}"
        if self.order.startswith("ask "):
            head = [rule, " Bash command", "", "╌" * cols, f" touch {self.order[4:]}", "╌" * cols, ""]
            menu = [" Do you want to proceed?", " ❯ 1. Yes", "   2. No", "", " tab to amend · esc to cancel"]
            show(f"\x1b[?2026h{page(rows, head + menu)}\x1b[{rows - 3};2H\x1b[?2026l")
            return
        hint = "esc to interrupt" if self.order == "work" else "? for shortcuts"
        said = [prose(row, cols) for row in range(rows - 7)]
        box = ["", "", "", rule, "❯\xa0", rule, f"  {GREY}⏸ manual mode on · {hint}{PLAIN}"]
        show(page(rows, said + box) + f"\x1b[{rows - 2};3H")
        self.typed, self.frames = 0, [self.frame(number) for number in range(60)]

    def frame(self, number):
        cols, rows = self.size
        spinner = f"\x1b[38;2;215;119;87m{'·✢✳✶✻✽'[number % 6]}\x1b[3GCooking…{PLAIN} {GREY}(↓ {number} tokens){PLAIN}"
        end = f"\x1b[{rows - 5};1H{spinner}\x1b[K\x1b[{rows};1H\x1b[{rows - 2};3H\x1b[?2026l"
        text, row = f"\x1b[?2026h\x1b[H\x1b[{1 + number % 10}B", number
        while len((text + end).encode()) < BYTES_PER_S / self.rate - 70:
            text += f"\r\x1b[1B\x1b[K{prose(row := row + 7, cols)}"
        return (text + end).encode()

    def call_tools(self):
        """What a real agent does as it starts."""
        from urllib.request import ProxyHandler, Request, build_opener

        with open(option("--mcp-config")) as file:
            url = json.load(file)["mcpServers"]["loopdeck"]["url"]
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).encode()
        token = os.environ["LOOPDECK_TOKEN"]
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json", "Accept": "application/json"}
        tools = json.load(build_opener(ProxyHandler({})).open(Request(url, body, headers)))["result"]["tools"]
        show(f"\x1b7\x1b[H{len(tools)} tools listed\x1b8")

    def echo(self, keys):
        if self.typed >= DRAFT_LENGTH or os.get_terminal_size(1) != self.size:
            self.typed = 0
            show(f"\x1b[{os.get_terminal_size(1).lines - 2};3H\x1b[K")
        self.typed += 1
        os.write(1, keys)

    def obey(self, order):
        self.order = order
        if order.startswith("ask "):
            self.traces.ask(f"touch {order[4:]}")
        elif order == "work":
            self.traces.work()
        else:
            self.traces.rest()
        self.draw()

    def run(self):
        orders = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        signal.signal(signal.SIGWINCH, lambda *_: self.draw())
        tty.setraw(0)
        show("\x1b[?1049h")
        self.draw()
        self.traces.start()
        orders.bind(os.path.join(os.environ["BENCH_ORDERS"], self.name))
        due, call_due, number = 0.0, 0.0, 0
        while True:
            wait_s = max(due - time.monotonic(), 0) if self.order == "work" else None
            ready = select.select([0, orders], [], [], wait_s)[0]
            if 0 in ready:
                self.echo(os.read(0, 4096) or sys.exit())
            elif not ready:
                # By the bytes, so that the rate holds whatever a frame's length and however late this wakes.
                due += os.write(1, self.frames[(number := number + 1) % len(self.frames)]) / BYTES_PER_S
                if due >= call_due:
                    # Each agent keeps to its own moment, since real ones do not get their replies all at once.
                    call_due = due + CALL_EVERY_S - (due + zlib.crc32(self.name.encode()) / 1000) % CALL_EVERY_S
                    self.traces.call_tool()
            elif (order := orders.recv(256).decode()) == "tools":
                self.call_tools()
            else:
                due = time.monotonic()
                self.obey(order)


def option(name):
    return sys.argv[sys.argv.index(name) + 1]


def show(text):
    os.write(1, text.encode())


if __name__ == "__main__":
    if "--name" in sys.argv:
        Replayer(option("--name")).run()
    else:
        print("2.1.358")
