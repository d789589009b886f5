"""The promise that nothing is sent, tried in a network namespace that has no route out."""

import os
import subprocess
import sys

import pytest
from servers import program
from standin import visitor, write_clip

from surveil.detectors.compiled import cache_folder

# The runtime's first upload is due some seconds after its first session.
SCRIPT = """
import pathlib, subprocess, sys, time
import numpy, surveil
surveil.PersonDetector().detect(numpy.zeros((64, 64, 3), numpy.uint8))
assert len(list(surveil.scan("a.mp4", workers=1))) == 10
command = [sys.executable, "-c", "from surveil.cli import main; main()"]
subprocess.run([*command, "watch", "door", "--duration", "12", "--workers", "1"], check=True)
names, values = (line.split() for line in pathlib.Path("/proc/net/snmp").read_text().splitlines()[:2])
print(*(values[names.index(name)] for name in ("OutRequests", "OutNoRoutes")))
"""


def test_no_process_looks_up_a_host_or_leaves_a_device_id(tmp_path):
    alone = [program("unshare"), "--map-root-user", "--net"]
    if subprocess.run([*alone, "true"]).returncode:
        pytest.skip("cannot make a network namespace here")
    write_clip(tmp_path / "a.mp4", visitor((0, 1)), 1)
    (tmp_path / "config.toml").write_text("[[camera]]\nname='door'\nsource='a.mp4'\nloop=true")
    (home := tmp_path / "home").mkdir()
    # Nothing is inherited: the runtime also keeps quiet where a variable such as CI is set.
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "NUMBA_CACHE_DIR": str(cache_folder().parent),
    }
    packets = subprocess.check_output([*alone, sys.executable, "-c", SCRIPT], cwd=tmp_path, env=environment)
    assert (packets.split(), list(home.rglob("*"))) == ([b"0", b"0"], [])
