"""Compiled kernels in an image, or in any other install that its user cannot write to."""

import os
import subprocess
import sys

import pytest

from stream_cluster.simulator import Plant
from tests.support.programs import program

KERNEL = """
from stream_cluster.models.jit import kernel

@kernel
def double(x):
    return 2 * x
"""
USE = """
import logging, doubling
from numba.core.event import install_listener
from stream_cluster.models.compiling import CompilingNotice
logging.basicConfig(level=logging.INFO)
with install_listener("numba:compile", CompilingNotice()):
    assert doubling.double(21) == 42
"""
UNWARMED = """
import sys
from numba.core.dispatcher import Dispatcher
from stream_cluster.cli import main
from stream_cluster.models.compiling import compile_kernels

def loaded():
    modules = [module for name, module in sys.modules.items() if name.startswith("stream_cluster.")]
    kernels = [each for module in modules for each in vars(module).values() if isinstance(each, Dispatcher)]
    return {(each.__name__, signature) for each in kernels for signature in each.signatures}

compile_kernels()
warmed = loaded()
assert warmed and main(sys.argv[1:]) == 0
assert loaded() == warmed, loaded() - warmed
"""


@pytest.fixture
def use_kernel(tmp_path):
    """Run a kernel that is installed in the user's home folder, and return the log."""
    (tmp_path / "doubling.py").write_text(KERNEL)
    (tmp_path / "__pycache__").mkdir()
    # Root may write anywhere, unless it gives that up.
    user = [program("setpriv"), "--bounding-set=-dac_override"] if os.geteuid() == 0 else []

    def use(*, writable, **variables):
        for folder in (tmp_path, tmp_path / "__pycache__"):
            folder.chmod(0o755 if writable else 0o555)
        variables |= {"HOME": str(tmp_path)}
        command = [*user, sys.executable, "-c", USE]
        result = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stderr

    return use


def test_with_nowhere_to_write_kernels_are_compiled_at_each_start(use_kernel, tmp_path):
    assert "NUMBA_CACHE_DIR" in use_kernel(writable=False)
    assert not list(tmp_path.rglob("*.nbi"))


def test_a_read_only_install_loads_the_kernels_that_it_was_built_with(use_kernel):
    assert "once" in use_kernel(writable=True, NUMBA_CPU_NAME="generic")
    assert use_kernel(writable=False, NUMBA_CPU_NAME="generic") == ""
    assert "at each start" in use_kernel(writable=False), "another CPU must not run that code"


def test_compiling_ahead_leaves_nothing_to_compile_later(tmp_path):
    readings = tmp_path / "readings.jsonl"
    readings.write_bytes(b"\n".join(Plant(story=6_000).take(6_000).values))
    command = [sys.executable, "-c", UNWARMED, "label", readings, "--infer"]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
