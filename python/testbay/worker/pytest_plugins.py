"""What particular plugins must be told, where xdist's hooks have no way to say it."""

from __future__ import annotations

from typing import Any

import pytest

from .pytest_xdist import hide_xdist_from
from .worker import Settings

RANDOM_ORDER_DEFAULT = "default:"
# What is done once for a session, and the value that keeps a worker from doing it too.
CONTROLLERS_OPTIONS = {
    "cacheclear": False,
    "pastebin": None,
    "log_file_mode": "a",
    "clean_alluredir": False,
    "store_durations": False,  # pytest-split's
    "benchmark_json": None,
    "benchmark_save": None,
    "benchmark_autosave": False,
}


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


def leave_to_controller(option: Any) -> None:
    """For a worker. One that starts late would otherwise wipe what the others have written."""
    vars(option).update({name: value for name, value in CONTROLLERS_OPTIONS.items() if hasattr(option, name)})


def choose_plugins_modes(config: pytest.Config, settings: Settings) -> None:
    """For a worker and for its controller, where a plugin is better off without its mode for xdist."""
    option = config.option
    if settings.is_serial:  # these turn themselves off under xdist
        hide_xdist_from(config, "pytest_benchmark", "inline_snapshot")
    elif getattr(option, "inline_snapshot", None) not in (None, "", "disable"):
        raise pytest.UsageError("--inline-snapshot works only with one worker; pass -j1, or -n 1")
    # It would ask the controller over localhost about each test, which a rank on another machine cannot.
    if not shares_rerun_count(option) or settings.progress:
        hide_xdist_from(config, "pytest_rerunfailures")


def shares_rerun_count(option: Any) -> bool:
    """Whether pytest-rerunfailures has a use for its connection, which two workers must not share."""
    return getattr(option, "max_suite_reruns", None) is not None
