"""What particular plugins must be told, where xdist's hooks have no way to say it."""

from __future__ import annotations

from typing import Any

RANDOM_ORDER_DEFAULT = "default:"


def share_seed(option: Any, seed: int) -> None:
    """Replaces the seeds that plugins would draw by the run's, which its reruns and shards have too."""
    if getattr(option, "randomly_seed", None) == "default":
        option.randomly_seed = seed
    if getattr(option, "random_order_seed", "").startswith(RANDOM_ORDER_DEFAULT):
        option.random_order_seed = f"{RANDOM_ORDER_DEFAULT}{seed}"


def seed_arguments(option: Any) -> list[str]:
    """The arguments that give another pytest the same seeds."""
    arguments = [f"--randomly-seed={option.randomly_seed}"] if hasattr(option, "randomly_seed") else []
    if hasattr(option, "random_order_seed"):
        settings = (option.random_order_seed, option.random_order_bucket)
        if option.random_order_enabled or not all(s.startswith(RANDOM_ORDER_DEFAULT) for s in settings):
            arguments.append(f"--random-order-seed={settings[0].removeprefix(RANDOM_ORDER_DEFAULT)}")
    return arguments


def keep_unused_snapshots(option: Any) -> None:
    """For a session that has not seen all its tests run. syrupy would delete the others' snapshots."""
    if hasattr(option, "warn_unused_snapshots"):
        option.warn_unused_snapshots = option.no_cleanup = option.disable_unused_snapshots = True
