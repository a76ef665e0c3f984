"""The entry point: `python FOLDER SETTINGS`, where FOLDER holds this package."""

import importlib
import importlib.util
import os
import sys

# The package is not loaded as `testbay.worker`, because the tests may import another version of testbay.
PACKAGE = "_testbay_worker"


def main() -> int:
    folder = sys.path.pop(0)
    spec = importlib.util.spec_from_file_location(
        PACKAGE, os.path.join(folder, "__init__.py"), submodule_search_locations=[folder]
    )
    assert spec is not None
    sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    status: int = importlib.import_module(f"{PACKAGE}.start").start(sys.argv[1])
    return status


if __name__ == "__main__":
    sys.exit(main())
