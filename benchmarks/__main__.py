"""Run each job beside its peer: python -m benchmarks [NAME ...]"""

import sys
from importlib import import_module

NAMES = ("commands", "baselines", "ledger", "scaling", "reader", "learners", "solver", "utility")

print("| Job | Ours | Peer | Peer's time | Ratio | Target | Note |\n|---|---|---|---|---|---|---|")
for name in sys.argv[1:] or NAMES:
    for row in import_module(f"benchmarks.{name}").run():
        ratio = row.peer / row.ours
        missed = ", **missed**" if row.target and ratio < row.target else ""
        target = f"{row.target:.3g}×{missed}" if row.target else ""
        ratio_text = f"{ratio:,.0f}×" if ratio >= 20 else f"{ratio:.2g}×"
        cells = [row.job, f"{row.ours:.3g} s", row.peer_name, f"{row.peer:.3g} s", ratio_text]
        print("|", " | ".join([*cells, target, row.note]), "|", flush=True)
