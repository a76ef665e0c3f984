"""Plain `test*` functions."""

import random

import numpy

FUNCTIONS = ["--framework", "functions"]


def test_only_functions_defined_in_the_folders_modules_run(project):
    project.write("checks/helpers.py", "def test_helper(): pass\ndef wrap(f): return lambda: f()")
    project.write("checks/script.py", "raise SystemExit('a script with no test must not be imported')")
    project.write(
        "checks/gemm.py",
        """
        from helpers import test_helper, wrap
        test_sizes = [1, 2]
        def test_fails(): assert 1 == 2, "one is not two"
        @wrap
        def test_wrapped(): pass
        def test_needs(argument): pass
        def test_generator(): yield
        async def test_async(): raise ValueError("it ran")
        def test_exit(): raise SystemExit(0)
        """,
    )
    run = project.run("checks", *FUNCTIONS)
    assert {r["id"].removeprefix("checks/"): r["outcome"] for r in run.results} == {
        "helpers.py::test_helper": "passed",
        "gemm.py::test_fails": "failed",
        "gemm.py::test_wrapped": "passed",
        "gemm.py::test_needs": "failed",
        "gemm.py::test_generator": "error",
        "gemm.py::test_async": "failed",
        "gemm.py::test_exit": "failed",
    }
    assert "one is not two" in run["fails"]["message"]
    assert "functions_driver" not in run["fails"]["message"]


def test_generators_of_random_numbers_are_seeded_before_each(project):
    project.write("torch.py", "from scripted import note\ndef manual_seed(seed): note(f'torch {seed}')")
    project.write(
        "test_a.py",
        """
        import random
        from scripted import note
        def test_a():
            import numpy, torch
            note(f"{random.random()} {numpy.random.rand()}")
        def test_b(): test_a()
        """,
    )
    assert project.run("-j1", *FUNCTIONS).status == 0
    assert (
        project.notes()
        == ["torch 0", f"{random.Random(0).random()} {numpy.random.RandomState(0).rand()}"] * 2
    )


def test_a_module_that_cannot_be_imported(project):
    project.write("test_bad.py", "def test_a(:")
    project.write("test_good.py", "def test_good(): pass")
    run = project.run(*FUNCTIONS)
    assert run.outcomes == {"bad.py": "error", "good": "passed"}
    assert "SyntaxError" in run["bad.py"]["message"]
