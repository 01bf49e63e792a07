"""Doing one job on a second core, while this process goes on with another."""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

T = TypeVar("T")


def _end_with_parent() -> None:
    """A parent that is killed cleans up nothing, so the child must notice for itself."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def can_fork() -> bool:
    # A fork would inherit the locks of JAX's threads, but not the threads that release them.
    safe = sys.platform == "linux" and "jax" not in sys.modules
    return safe and not multiprocessing.current_process().daemon


def follow_parent() -> None:
    """In a child: leave Ctrl-C to the parent, and end when it does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


@contextmanager
def in_fork(job: Callable[[], T], wanted: bool) -> Iterator[Callable[[], T]]:
    """Start `job` in a fork, and give a function that waits for its result.

    That function does the job itself where forks are unsafe, or if this one failed. A process that
    is not a fork would spend its gain on importing the libraries again.
    """
    if not wanted or not can_fork():
        yield job
        return
    forking = multiprocessing.get_context("fork")
    receiver, sender = forking.Pipe(duplex=False)

    def work() -> None:
        follow_parent()
        with suppress(Exception):
            sender.send(job())

    def wait() -> T:
        with suppress(EOFError, OSError):  # It failed, or was killed in mid-message.
            return receiver.recv()
        return job()

    child = forking.Process(target=work, daemon=True)
    # The other threads are idle pools of numerical libraries, and the progress bar's.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child.start()
    sender.close()
    try:
        yield wait
    finally:
        child.kill()
        child.join()
        receiver.close()
