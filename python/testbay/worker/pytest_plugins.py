"""Sets the options of particular plugins, where imitating xdist is not enough to make them work."""

from __future__ import annotations

from typing import Any

import pytest

from .pytest_xdist import hide_xdist_from
from .worker import Settings

RANDOM_ORDER_DEFAULT = "default:"
# Options that must act once in a session, so in the controller. Each has the value that a worker gets.
CONTROLLER_ONLY_OPTIONS = {
    "cacheclear": False,
    "pastebin": None,
    "log_file_mode": "a",
    "clean_alluredir": False,
    "store_durations": False,  # pytest-split's
    "benchmark_json": None,
    "benchmark_save": None,
    "benchmark_autosave": False,
}


def use_run_seed(option: Any, seed: int) -> None:
    """Gives plugins the run's seed, so that all its workers, reruns and shards shuffle alike."""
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


def disable_controller_options(option: Any) -> None:
    """Call in a worker. One that starts late would otherwise wipe what the others have written."""
    vars(option).update(
        {name: value for name, value in CONTROLLER_ONLY_OPTIONS.items() if hasattr(option, name)}
    )


def choose_plugin_modes(config: pytest.Config, settings: Settings) -> None:
    """Hides xdist from the plugins that work better without it. Call in workers and in the controller."""
    option = config.option
    if settings.is_serial:  # these turn themselves off under xdist
        hide_xdist_from(config, "pytest_benchmark", "inline_snapshot")
    elif getattr(option, "inline_snapshot", None) not in (None, "", "disable"):
        raise pytest.UsageError("--inline-snapshot works only with one worker; pass -j1, or -n 1")
    # Under xdist, pytest-rerunfailures asks the controller about each test over localhost. That is allowed
    # only where it is needed, and never for a rank, which may be on another machine.
    if not shares_rerun_count(option) or settings.progress:
        hide_xdist_from(config, "pytest_rerunfailures")


def shares_rerun_count(option: Any) -> bool:
    """Whether pytest-rerunfailures needs its connection to the controller, which a fork must not inherit."""
    return getattr(option, "max_suite_reruns", None) is not None
