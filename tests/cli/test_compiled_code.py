"""The digests of kernels that NVIDIA's real assembler has compiled, in each form that a program can hold."""

import re
import subprocess

import pytest
from launches import checked
from machine import Suite
from support import BUILD

TOOLS = BUILD / "compiler/bin"
CHANGED = ("--tools", "memcheck", "--changed")
TESTS = {name: f"launch use; gpu @{name}" for name in ("a", "b")}
KERNEL = """
.visible .entry {name}(.param .u64 out) {{
  .reg .u64 %address;
  .reg .u32 %value;
  .loc 1 {line} 0
  ld.param.u64 %address, [out];
  ld.const.u32 %value, [table];
  add.u32 %value, %value, {step};
  st.global.u32 [%address], %value;
  ret;
}}
"""
WITH_A_STRUCT = """
.version 8.0
.target sm_90
.address_size 64
.file 1 "k.cu"
.visible .entry k(
  .param .u64 k_param_0,
  .param .align 8 .b8 k_param_1[8],
  .param .align 8 .b8 k_param_2[8]
) {
  .reg .u64 %address;
  .reg .u16 %value;
  .loc 1 1 0
  ld.param.u64 %address, [k_param_0];
  ld.param.u8 %value, [k_param_1];
  st.global.u16 [%address], %value;
  ret;
}
"""


def compile_module(project, form, source="k.cu", line=1, table=5, step_of_b=2):
    head = (
        f'.version 8.0\n.target sm_90\n.address_size 64\n.file 1 "{source}"\n.const .u32 table = {table};\n'
    )
    steps = {"a": 1, "b": step_of_b, "unused": 3}
    project.write("k.ptx", head + "".join(KERNEL.format(name=n, line=line, step=s) for n, s in steps.items()))
    commands = [["ptxas", "-arch=sm_90", "-lineinfo", "k.ptx", "-o", "cubin"]]
    if form != "cubin":
        images = ["--image3=kind=elf,sm=90,file=cubin", "--image3=kind=ptx,sm=90,file=k.ptx"]
        commands.append(
            ["fatbinary", f"--create={form}", "--compress-all", f"--compress-mode={form}", *images]
        )
    for program, *arguments in commands:
        subprocess.run([TOOLS / program, *arguments], cwd=project.folder, check=True)
    for name in TESTS:
        (project.folder / f"{name}.ptx").write_bytes((project.folder / form).read_bytes())


@pytest.mark.parametrize("form", ["cubin", "none", "speed", "size"])
def test_only_the_edited_kernel_changes_unless_all_share_what_was_edited(project, form):
    def after(**edit):
        compile_module(project, form, **edit)
        results = checked(Suite(project, "gtest").run(TESTS, *CHANGED))
        return [results[name] for name in TESTS]

    project.add_gpu()
    assert after() == ["run", "run"]
    assert after(source="/elsewhere/moved.cu", line=40, step_of_b=9) == ["unchanged", "run"]
    assert after(table=6) == ["run", "run"]


@pytest.mark.parametrize(("flags", "after_padding"), [(["-lineinfo"], "unchanged"), ([], "run")])
def test_with_line_info_only_the_bytes_that_a_kernel_reads_of_a_struct_count(project, flags, after_padding):
    def after(scalar):
        project.write("k.launch", f"scalar={scalar}")
        return checked(Suite(project, "gtest").run({"k": "launch use; gpu @k"}, *CHANGED))["k"]

    project.add_gpu()
    source = project.write(
        "source.ptx", WITH_A_STRUCT if flags else re.sub(r"\.(loc|file) .*", "", WITH_A_STRUCT)
    )
    subprocess.run(
        [TOOLS / "ptxas", "-arch=sm_90", *flags, source, "-o", project.folder / "k.ptx"], check=True
    )
    assert [after(0x107), after(0x207), after(0x208)] == ["run", after_padding, "run"]


def test_a_kernel_that_is_compiled_into_the_program_and_never_launched_is_listed(project):
    project.add_gpu()
    compile_module(project, "size")
    project.gtest({"S.a": TESTS["a"]})
    section = ["--add-section", ".nv_fatbin=size"]
    subprocess.run(["objcopy", *section, "scripted", "program"], cwd=project.folder, check=True)
    project.run("program", "--tools", "guard")
    shown = project.testbay("kernels")
    assert {k["name"]: len(k["tests"]) for k in shown.report["kernels"]} == {"a": 1, "b": 0, "unused": 0}
    assert "never launched  unused  program" in shown.stdout
    assert "tests launch 1 of your 3" in shown.stdout
