"""Which failures to load say nothing about a version's files, and how soon to try those again."""

import errno
from dataclasses import dataclass

from graphferry.errors import GraphferryError, with_causes

_LONGEST_WAIT = 32  # polls
_PASSING_ERRORS = frozenset(
    getattr(errno, name)
    for name in "EAGAIN EBUSY EDQUOT EIO EMFILE ENFILE ENOMEM ENOSPC EROFS ESTALE ETIMEDOUT".split()
)
# onnxruntime and Python's threads and `tempfile` give only words.
_PASSING_WORDS = (
    "bad_alloc",
    "bad allocation",
    "Failed to allocate memory",
    "--gpu-memory-bytes",
    "out of memory",  # on a card that others have filled
    "can't start new thread",
    "No usable temporary directory",
)


class PassingFault(GraphferryError):
    """A failure that says nothing about a version's files."""

    may_pass = True


@dataclass
class BackOff:
    """Waits 1, 2, 4... polls, since a try may cost a whole download and export."""

    wait: int = 1
    _polls: int = 0

    @property
    def is_due(self) -> bool:
        return self._polls >= self.wait

    def count_poll(self) -> None:
        self._polls += 1

    def longer(self) -> "BackOff":
        return BackOff(min(2 * self.wait, _LONGEST_WAIT))


def may_pass(error: BaseException | None) -> bool:
    """Whether an error, or one that it rewords, is a lack of room, memory or files, or says it may pass."""
    for cause in with_causes(error):
        if isinstance(cause, MemoryError) or getattr(cause, "may_pass", False):
            return True
        if isinstance(cause, OSError) and cause.errno in _PASSING_ERRORS:
            return True
        if any(words in str(cause) for words in _PASSING_WORDS):
            return True
    return False
