"""Small CMake projects whose tests are shell commands, or those of the scripted GoogleTest binary."""

import subprocess
import textwrap

from support import BUILD

# Notes when it starts and ends, and fails if it is told to.
STEP = """
    #!/bin/sh
    echo "+$1" >> "$(dirname "$0")/notes.txt"
    sleep "${STEP_SECONDS:-0.15}"
    echo "-$1" >> "$(dirname "$0")/notes.txt"
    exit "${2:-0}"
"""
HELPERS = """
    cmake_minimum_required(VERSION 3.22)
    project(p NONE)
    enable_testing()
    function(shell name script)
      add_test(NAME "${name}" COMMAND sh -c "${script}")
      if(ARGN)
        set_tests_properties("${name}" PROPERTIES ${ARGN})
      endif()
    endfunction()
    function(step name status)
      shell(${name} "${CMAKE_SOURCE_DIR}/step ${name} ${status}" ${ARGN})
    endfunction()
"""


def configure(project, text, *flags):
    project.write("step", STEP).chmod(0o755)
    project.write("CMakeLists.txt", textwrap.dedent(HELPERS) + textwrap.dedent(text))
    subprocess.run(
        ["cmake", "-S", ".", "-B", "build", *flags], cwd=project.folder, check=True, capture_output=True
    )


def discover(project, script, listed=None):
    """Has CMake's own script list the tests, as after a build. `listed` is the script at that time."""
    project.gtest(listed or script)
    configure(
        project,
        f"""
        include(GoogleTest)
        add_executable(scripted IMPORTED)
        set_target_properties(scripted PROPERTIES IMPORTED_LOCATION {BUILD}/tests/scripted)
        gtest_discover_tests(scripted DISCOVERY_MODE PRE_TEST TEST_PREFIX u/
          WORKING_DIRECTORY ${{CMAKE_SOURCE_DIR}})
        """,
    )
    if listed:
        subprocess.run(["ctest", "-N"], cwd=project.folder / "build", check=True, capture_output=True)
        project.gtest(script)
