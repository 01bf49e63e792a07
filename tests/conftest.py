import gc
import os
from pathlib import Path

# Commands that tests start must run this checkout, and share the loops that it has compiled.
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")])
)
os.environ["MPLBACKEND"] = "agg"  # or, on a desktop, each plot would make a window
# The workers already fill the cores, and compiling makes millions of objects to scan.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.set_threshold(100_000)
