"""The processes that a key passes through in a deck, each doing nothing but passing it on: the floor of an echo.

The attached command, the keeper and the app are joined as the real ones are, and `cat` is the agent.
"""

import os
import select
import socket
import tty


def relay(one, other):
    while True:
        for fd in select.select([one, other], [], [])[0]:
            try:
                os.write(one + other - fd, os.read(fd, 4096) or os._exit(0))
            except OSError:
                os._exit(0)


def start_on_a_pty(then):
    pid, master = os.forkpty()
    if not pid:
        os.closerange(3, 64)
        tty.setraw(0)
        then()
    return master


def agent():
    os.write(1, b"ready")
    os.execvp("cat", ["cat"])


if __name__ == "__main__":
    tty.setraw(0)
    attached, keeper = (end.detach() for end in socket.socketpair())
    if os.fork():
        os.close(keeper)
        relay(0, attached)
    os.close(attached)
    relay(keeper, start_on_a_pty(lambda: relay(0, start_on_a_pty(agent))))
