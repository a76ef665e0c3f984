"""Calls plain functions as functions_driver.py does. `testbay show` prints what follows, for `python -c`."""

import importlib
import os
import random
import sys

end = sys.argv.index("--")
tests, sys.argv[1:] = sys.argv[1:end], sys.argv[end + 1 :]
for test in tests:
    path, _, name = test.rpartition("::")
    sys.path.insert(0, os.path.dirname(path))
    function = getattr(importlib.import_module(os.path.basename(path)[:-3]), name)
    random.seed(0)
    for library, seed in [("numpy.random", "seed"), ("torch", "manual_seed")]:
        getattr(sys.modules.get(library), seed, int)(0)
    if hasattr(returned := function(), "__await__"):
        importlib.import_module("asyncio").run(returned)
