"""The C++ library, as another project finds it."""

import subprocess
from pathlib import Path

from support import BUILD


def test_find_package_and_the_googletest_assertion(tmp_path):
    flags = [f"-DCMAKE_PREFIX_PATH={tmp_path}", "-DCMAKE_CXX_FLAGS=-ffast-math"]
    subprocess.run(["cmake", "--install", BUILD / "compare", "--prefix", tmp_path], check=True)
    subprocess.run(
        ["cmake", "-S", Path(__file__).with_name("consumer"), "-B", tmp_path / "b", *flags], check=True
    )
    subprocess.run(["cmake", "--build", tmp_path / "b"], check=True)
    assert b"PASSED  ] 3 tests" in subprocess.check_output([tmp_path / "b/consumer"])
