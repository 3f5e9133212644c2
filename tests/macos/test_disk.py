"""A Mac's disk ignores letter case. On Linux, a small library that is loaded into every process imitates that."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def test_work_on_a_disk_that_ignores_letter_case(tmp_path):
    env = dict(os.environ)
    if not (tmp_path.parent / tmp_path.name.upper()).exists():
        if sys.platform != "linux" or not shutil.which("cc"):
            pytest.skip("imitating such a disk needs Linux and a C compiler")
        library = tmp_path / "case_blind.so"
        subprocess.run(["cc", "-shared", "-fPIC", "-w", "-o", library, HERE / "case_blind.c", "-ldl"], check=True)
        env |= {"LD_PRELOAD": str(library), "CASE_BLIND": str(tmp_path)}
    inner = [sys.executable, "-m", "pytest", "-q", "--basetemp", tmp_path / "disk", HERE / "on_a_case_blind_disk.py"]
    done = subprocess.run([*inner, "--tb=short"], cwd=HERE.parents[1], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
