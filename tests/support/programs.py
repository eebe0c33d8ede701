import os
import shutil

import pytest


def program(name):
    """The path of a program on PATH. Without it the test skips, or fails in CI."""
    return shutil.which(name) or (pytest.fail if os.environ.get("CI") else pytest.skip)(
        f"{name} is not installed"
    )
