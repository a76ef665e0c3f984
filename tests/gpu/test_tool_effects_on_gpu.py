"""Turning the pools off, and what initcheck cannot see, fail no correct test and hide no fault."""

from pathlib import Path

import pytest

SUITE = Path(__file__).with_name("suites") / "correct.py"


def test_correct_torch_tests(project, gpu):
    for name in ("torch", "triton"):
        pytest.importorskip(name, reason=f"needs the GPU library {name}")
    run = project.run(SUITE, "--tools", "memcheck,initcheck")
    results = {(r["id"].partition("::test_")[2], r["tool"]): r for r in run.results}
    partly = ("passed", "partly")
    has_tensor_maps = int(gpu["arch"].removeprefix("sm_")) >= 90
    expected = {
        **dict.fromkeys(results, ("passed", "run")),
        **{key: partly for key in results if key[0] in ("statistics", "sharing")},
        **{key: ("failed", "run") for key in results if key[0] == "profiler"},
        **({("tensor_map", "initcheck"): partly} if has_tensor_maps else {}),
        ("beside_a_matmul", "initcheck"): ("findings", "run"),
    }
    assert len(results) == 16
    assert {key: (r["outcome"], r["checked"]) for key, r in results.items()} == expected
    assert "likely cause: it reads a profiler" in results["profiler", "memcheck"]["message"]
    (finding,) = results["beside_a_matmul", "initcheck"]["findings"]
    assert [frame["function"] for frame in finding["host_stack"]] == ["test_beside_a_matmul"]
    assert "-lineinfo" not in finding["hint"]
