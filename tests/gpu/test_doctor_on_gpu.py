"""The doctor's kernels, with the real driver and compute-sanitizer."""

GPU_TOOLS = ["memcheck", "racecheck", "synccheck", "initcheck"]


def doctor(project, gpu, **options):
    """The checks of one GPU, by name. Python is left out, since torch is slow to import."""
    run = project.testbay("doctor", "--devices", gpu["id"], "--python", "none", **options)
    return {check["name"]: check for check in run.report["checks"]}


def test_every_tool_sees_its_fault_and_torch_fits(project, gpu):
    run = project.testbay("doctor", "--devices", gpu["id"])
    healthy = {check["name"] for check in run.report["checks"] if check["status"] == "ok"}
    assert healthy >= {"driver", "devices", "kernel", *GPU_TOOLS, "python", "pytest", "torch"}


def test_an_argument_that_blinds_a_tool(project, gpu):
    # Unchecked, synccheck's fault would raise an exception in the hardware.
    blinded = ["memcheck", "racecheck", "initcheck"]
    lines = [f'tool.{tool}.args = ["--kernel-name=kns=no_such_kernel"]' for tool in blinded]
    project.write("testbay.toml", "\n".join(lines))
    checks = doctor(project, gpu)
    assert checks["synccheck"]["status"] == "ok"
    for tool in blinded:
        assert checks[tool]["status"] == "problem"
        assert checks[tool]["message"].startswith("cannot check")
        assert "no_such_kernel" in checks[tool]["fix"]


def test_a_driver_that_may_not_compile(project, gpu):
    checks = doctor(project, gpu, env={"CUDA_DISABLE_PTX_JIT": "1"})
    assert checks["kernel"]["status"] == "problem"
    assert "CUDA_DISABLE_PTX_JIT" in checks["kernel"]["fix"]
    assert "memcheck" not in checks
