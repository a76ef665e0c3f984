"""Keeps a process on the GPUs that it was lent, whatever it writes to the variables that choose them.

Many a conftest.py deals GPUs out by worker number. Here its numbers count round the lease instead.
"""

from __future__ import annotations

import os

MASKS = ("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL")
CUDA, _, HIP, _ = MASKS


class LeaseGuard:
    def __init__(self) -> None:
        # A test's own body reads back what it wrote, since it may be testing how that is parsed.
        self.in_test_body = False
        self._lent = {name: os.environ.get(name) for name in MASKS}
        self._size = len([device for device in os.environ.get("TESTBAY_DEVICES", "").split(",") if device])

    def install(self) -> None:
        guard = self

        class GuardedEnviron(type(os.environ)):  # type: ignore[misc]
            def __setitem__(self, name: str, value: str) -> None:
                if name not in MASKS or not isinstance(value, str):
                    super().__setitem__(name, value)
                    return
                confined = guard.confine(name, value)
                super().__setitem__(name, value if guard.in_test_body else confined)
                os.putenv(name, confined)
                if guard.is_shadowed(name):
                    self[HIP] = value

            def __delitem__(self, name: str) -> None:
                super().__delitem__(name)
                if guard.is_shadowed(name):
                    self[HIP] = guard._lent[HIP] or ""
                if (lent := guard._lent.get(name)) is not None:
                    os.putenv(name, lent)
                    if not guard.in_test_body:
                        super().__setitem__(name, lent)

            def clear(self) -> None:  # the inherited one goes on until nothing is left
                for name in list(self):
                    del self[name]

        os.environ.__class__ = GuardedEnviron

    def is_shadowed(self, name: str) -> bool:
        """HIP obeys CUDA's mask only without its own, which the runner sets."""
        return name == CUDA and self._lent[CUDA] is None and self._lent[HIP] is not None

    def confine(self, name: str, mask: str) -> str:
        """The mask's nearest meaning within the lease."""
        lent = self._lent[name]
        # A mask that the runner has not set counts within the one that it has.
        ours = [str(place) for place in range(self._size)] if lent is None else lent.split(",")
        # An entry that was read from the mask must mean itself, and 0, 1, ... must mean different devices.
        places = [str(place) for place in range(len(ours))]
        others = iter([entry for entry in ours if entry not in places])
        by_place = [place if place in ours else next(others) for place in places]
        chosen: dict[str, None] = {}
        for entry in (part.strip() for part in mask.split(",")):
            if not entry or entry.startswith("-") or not ours:
                break
            place = int(entry) % len(ours) if entry.isdecimal() else 0
            chosen[entry if entry in ours else by_place[place]] = None
        return ",".join(chosen) if chosen or not ours else mask
