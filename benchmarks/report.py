"""Seconds to write the default backtest's report: `python benchmarks/report.py CORES`.

Each figure needs a new process, since importing matplotlib is part of the cost.
"""

import os
import sys
import tempfile
import time

import ratiorl as rr

if __name__ == "__main__":
    result = rr.compare(rr.sample_prices())
    with tempfile.TemporaryDirectory() as folder:
        wall, before = time.perf_counter(), os.times()
        rr.write_report(result, folder, cores=int(sys.argv[1]))
        own, own_system, child, child_system = (
            b - a for a, b in zip(before[:4], os.times()[:4], strict=True)
        )
    print(
        f"{time.perf_counter() - wall:.2f} s; CPU {own + own_system:.2f} s here and "
        f"{child + child_system:.2f} s in the second process"
    )
