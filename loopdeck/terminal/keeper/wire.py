"""The frames on the keeper's sockets: terminal bytes, or a JSON message that may carry a file descriptor."""

from __future__ import annotations

import errno
import json
import os
import socket
import struct
from collections import deque
from dataclasses import dataclass
from typing import Any

Message = dict[str, Any]

HEADER = struct.Struct("!cI")
BYTES, MESSAGE, MESSAGE_WITH_FD = b"b", b"m", b"f"
CHUNK = 1 << 16
MAX_FRAME = 1 << 24
MAX_FDS_PER_READ = 64
_FD = struct.Struct("i")
_FDS_ROOM = socket.CMSG_LEN(MAX_FDS_PER_READ * _FD.size)

# How an app finds its keeper: `<protocol>:<socket fd>:<lock fd>`. This, and the `refuse` message, must never change:
# they are how an app of another release says that it cannot run.
KEEPER_VARIABLE = "LOOPDECK_KEEPER"
QUIT_GRACE_S = 30


@dataclass(slots=True)
class _Outgoing:
    rest: memoryview
    fd: int | None
    droppable: bool


class Channel:
    """One end of a connection.

    It never blocks, and is `closed` once the other end has gone or sent an invalid frame.
    """

    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        self.socket = connection
        self.closed = False
        self.backlog = 0
        self._outgoing: deque[_Outgoing] = deque()
        self._incoming = bytearray()
        self._fds: deque[int] = deque()

    def send(self, item: Message | bytes, fd: int | None = None) -> None:
        if self.closed:
            return
        if isinstance(item, bytes):
            kind, body = BYTES, item
        else:
            kind, body = MESSAGE if fd is None else MESSAGE_WITH_FD, json.dumps(item).encode()
        frame, sent = HEADER.pack(kind, len(body)) + body, 0
        if fd is None and not self._outgoing:
            # Every key and its echo come through here twice, and nearly always need no queue.
            try:
                sent = self.socket.send(frame)
            except OSError:
                sent = 0
            if sent == len(frame):
                return
        # Duplicate the descriptor, since the caller may close it before the frame is sent.
        own_fd = None if fd is None else os.dup(fd)
        self._outgoing.append(_Outgoing(memoryview(frame)[sent:], own_fd, kind == BYTES and not sent))
        self.backlog += len(frame) - sent
        self.flush()

    def flush(self) -> None:
        while self._outgoing:
            head = self._outgoing[0]
            try:
                if head.fd is None:
                    sent = self.socket.send(head.rest)
                else:
                    sent = socket.send_fds(self.socket, [head.rest], [head.fd])
                    os.close(head.fd)
            except BlockingIOError:
                return
            except OSError as error:
                if error.errno in (errno.EMSGSIZE, errno.ENOBUFS):
                    return  # This is how macOS says that a descriptor does not fit into the buffer yet.
                # Do not mark the channel closed, since the other end's last messages may still be unread.
                self._forget_outgoing()
                return
            head.rest, head.fd, head.droppable = head.rest[sent:], None, False
            self.backlog -= sent
            if not head.rest:
                self._outgoing.popleft()

    def drop_bytes(self) -> None:
        """Drop the queued frames of terminal bytes that have not started to be sent."""
        self._outgoing = deque(frame for frame in self._outgoing if not frame.droppable)
        self.backlog = sum(len(frame.rest) for frame in self._outgoing)

    def receive(self) -> list[Message | bytes]:
        """Read once and return the completed frames.

        The caller owns any descriptor, which is under "fd" in its message.
        """
        try:
            data, extras, _, _ = self.socket.recvmsg(CHUNK, _FDS_ROOM)
        except BlockingIOError:
            return []
        except OSError:
            data, extras = b"", []
        for level, kind, packed in extras:
            if (level, kind) == (socket.SOL_SOCKET, socket.SCM_RIGHTS):
                for (fd,) in _FD.iter_unpack(packed[: len(packed) - len(packed) % _FD.size]):
                    os.set_inheritable(fd, False)
                    self._fds.append(fd)
        body = data[HEADER.size :]
        if body and not self._incoming and data.startswith(HEADER.pack(BYTES, len(body))):
            return [body]  # The usual case: one whole frame, with a key or its echo.
        self._incoming += data
        self.closed |= not data
        items = []
        try:
            while (item := self._take_frame()) is not None:
                items.append(item)
        except ValueError:
            self.closed = True
        return items

    def close(self) -> None:
        self.closed = True
        self.socket.close()
        self._forget_outgoing()
        while self._fds:
            os.close(self._fds.pop())

    def _take_frame(self) -> Message | bytes | None:
        if len(self._incoming) < HEADER.size:
            return None
        kind, size = HEADER.unpack_from(self._incoming)
        if kind not in (BYTES, MESSAGE, MESSAGE_WITH_FD) or size > MAX_FRAME:
            raise ValueError("not a frame")
        if len(self._incoming) < HEADER.size + size:
            return None
        body = bytes(self._incoming[HEADER.size : HEADER.size + size])
        del self._incoming[: HEADER.size + size]
        if kind == BYTES:
            return body
        message = json.loads(body)
        if not isinstance(message, dict) or (kind == MESSAGE_WITH_FD and not self._fds):
            raise ValueError("not a message")
        if kind == MESSAGE_WITH_FD:
            message["fd"] = self._fds.popleft()
        return message

    def _forget_outgoing(self) -> None:
        for frame in self._outgoing:
            if frame.fd is not None:
                os.close(frame.fd)
        self._outgoing.clear()
        self.backlog = 0
