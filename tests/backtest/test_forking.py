import os
import subprocess
import sys

import pytest

from ratiorl.backtest.forking import in_fork

WAITING = """
import time
from ratiorl.backtest.forking import in_fork

with in_fork(lambda: print("forked", flush=True) or time.sleep(60), True) as wait:
    wait()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks.")
@pytest.mark.parametrize("end", ["terminate", "kill"])
def test_the_child_ends_with_its_parent(end):
    with subprocess.Popen([sys.executable, "-c", WAITING], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"forked\n"
        getattr(parent, end)()
        # The pipe closes only when the child, which shares it, has gone too.
        assert parent.communicate(timeout=30)[0] == b""


def test_there_is_no_fork_once_jax_is_loaded(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", sys)
    with in_fork(os.getpid, True) as wait:
        assert wait() == os.getpid()
