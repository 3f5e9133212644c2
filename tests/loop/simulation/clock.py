"""Simulated time and chance."""

import heapq
import itertools
import random

START = 1_800_000_000.0


class Clock:
    def __init__(self, seed):
        self.now = START
        self.random = random.Random(seed)
        self._agenda = []
        self._order = itertools.count()

    def after(self, seconds, action, *args):
        heapq.heappush(self._agenda, (self.now + seconds, next(self._order), action, args))

    def next_time(self):
        return self._agenda[0][0] if self._agenda else None

    def run_next(self):
        self.now, _, action, args = heapq.heappop(self._agenda)
        action(*args)

    def chance(self, probability):
        return self.random.random() < probability

    def between(self, low, high):
        return low + (high - low) * self.random.random()

    def rate(self, high):
        """Each kind of trouble is off in about half of the runs, so that the others get far enough to matter."""
        return self.between(0, high) if self.chance(0.45) else 0.0
