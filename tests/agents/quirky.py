"""The stand-in with the faults that real CLIs have. QUIRK names one; every key that it reads goes to KEYS."""

import os
import re
import sys
import termios
import time
from dataclasses import replace
from pathlib import Path

from loopdeck.demo.standin import program, provider
from loopdeck.model.states import Autonomy


class Quirky(program.Standin):
    quirk = os.environ.get("QUIRK")
    last_key = ""

    def key(self, timeout_s):
        while self.quirk == "deaf" and not Path("hears").exists():
            if super().key(0.05):
                Path("dropped").touch()
        key = super().key(timeout_s)
        with open("keys", "a") as keys:
            keys.write(key)
        after_paste, self.last_key = self.last_key.startswith("\0"), key or self.last_key
        if key == "\r" and (self.quirk == "vim" or (self.quirk == "newline" and after_paste)):
            return "\0\n"
        return key

    def show(self, footer, state, message=""):
        whole = self.display.dialog
        if self.quirk == "halves" and whole:
            self.display.dialog = whole[:4]
            self.display.draw()
            time.sleep(0.2)
            self.display.dialog = whole
        super().show(footer, state, message)

    def step(self, directive, argument):
        if directive == "mode":
            self.options.autonomy = argument
        if directive == "garble":
            print("\x1b[2J\x1b[Hsomething new", end="", flush=True)
            termios.tcdrain(1)
            while not Path(argument).exists():
                time.sleep(0.02)
        super().step(directive, argument)


def launch(install, start):
    plain = provider.launch(install, start)
    return replace(plain, argv=(sys.executable, __file__, *plain.argv[4:]))


def read(snapshot):
    level = re.search(r"stand-in · (\w+) ·", "\n".join(snapshot.rows))
    return replace(provider.read(snapshot), autonomy=level and Autonomy(level[1]))


PROVIDER = replace(provider.PROVIDER, name="quirky", launch=launch, screen=replace(provider.PROVIDER.screen, read=read))

if __name__ == "__main__":
    Quirky(program.arguments()).main()
