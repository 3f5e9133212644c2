"""A CLI that loopdeck knows nothing of. Each line that it is given names what it does."""

import sys
import time
from pathlib import Path

SHOWS = {
    "ask": "Delete it all? (y/n) ",
    "notify": "\x1b]9;Look at this\x07",
}


def main(log):
    print("\x1b[?2004hPlain CLI\n> ", end="", flush=True)
    for line in sys.stdin:
        text = line.replace("\x1b[200~", "").replace("\x1b[201~", "").strip()
        with Path(log).open("a") as file:
            print(text, file=file)
        if text == "work":
            while not Path(f"{log}.enough").exists():
                print("thinking", flush=True)
                time.sleep(0.1)
            Path("made").write_text("made\n")
        print(SHOWS.get(text, "> "), end="", flush=True)


main(sys.argv[1])
