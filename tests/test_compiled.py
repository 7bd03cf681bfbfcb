"""A cache in any state gives the right numbers. Each run is a new process, as each use of a cache is."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
from shelflife._support.compiled import compiled

@compiled()
def shifted(value):
    return value + {shift}

{before}
print(shifted(1), shifted(0.5), sum(shifted.stats.cache_hits.values()))
"""
COMPILED, LOADED = ["2", "1.5", "0"], ["2", "1.5", "2"]


def run(folder, program=None, **environment):
    script = folder / "program.py"
    if program:
        script.write_text(program)
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(folder / "cache"), **environment}
    done = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def flipped(data):
    at = data.index(b"\x7fELF") if b"\x7fELF" in data else len(data) // 2
    return data[:at] + bytes(byte ^ 255 for byte in data[at : at + 64]) + data[at + 64 :]


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_damaged_cache_is_replaced(tmp_path, pattern):
    assert run(tmp_path, PROGRAM.format(shift=1, before="")) == COMPILED
    for damage in (lambda data: b"", lambda data: data[: len(data) // 2], flipped):
        for file in tmp_path.rglob(pattern):
            file.write_bytes(damage(file.read_bytes()))
        assert run(tmp_path) == COMPILED
    assert run(tmp_path) == LOADED


def test_a_folder_that_becomes_unwritable(tmp_path):
    block = "import os, shutil; path = os.environ['NUMBA_CACHE_DIR']; shutil.rmtree(path); open(path, 'w')"
    assert run(tmp_path, PROGRAM.format(shift=1, before=block)) == COMPILED
    assert run(tmp_path, PROGRAM.format(shift=1, before="")) == COMPILED


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk_does_not_revive_old_code(tmp_path):
    run(tmp_path, PROGRAM.format(shift=100, before=""))
    room_for_the_index_only = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))"
    assert run(tmp_path, PROGRAM.format(shift=1, before=room_for_the_index_only)) == COMPILED
    assert run(tmp_path) == COMPILED


def test_kernel_values_from_a_cache_that_another_processor_made(tmp_path):
    program = """
import os
import numpy as np
from llvmlite import binding

features = binding.get_host_cpu_features()
features["avx512f"] = os.environ["WIDE"] == "yes"
binding.get_host_cpu_features = lambda: features

from shelflife.learners.svm import tiles

points, out = np.arange(200.0).reshape(40, 5), np.empty((40, tiles.padded(40)))
tiles.fill(points, tiles.pack(points), tiles.PRODUCT, out, np.arange(40))
print(np.array_equal(out[:, :40], points @ points.T))
"""
    assert run(tmp_path, program, NUMBA_CPU_NAME="generic", WIDE="yes") == ["True"]
    assert run(tmp_path, NUMBA_CPU_NAME="generic", WIDE="no") == ["True"]
