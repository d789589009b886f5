"""What an install from a wheel or a git address gets."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import cv2
from portraits import scene
from servers import program

ROOT = Path(__file__).resolve().parents[1]


def test_the_wheel_is_whole_and_runs_from_any_folder(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in ("surveil", "models"):
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    files = {path.relative_to(source).as_posix() for path in source.rglob("*.*")}
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, source)
    subprocess.run([program("uv"), "build", "-q", "--wheel", source], check=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        assert {f"surveil/{name.removeprefix('surveil/')}" for name in files} <= set(wheel.namelist())
        wheel.extractall(site)

    cv2.imwrite(str(tmp_path / "one.png"), scene()[0])
    script = f"from surveil import cli; assert cli.__file__.startswith({str(site)!r}); cli.main()"
    output = subprocess.check_output(
        [sys.executable, "-c", script, "detect", "one.png", "--detector", "heads", "--json"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site), "NUMBA_CACHE_DIR": str(tmp_path / "kernels")},
    )
    assert len(json.loads(output)["detections"]) == 1


def test_no_install_command_names_the_unrelated_package_on_pypi():
    paths = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("surveil/**/*.py")]
    command = re.compile(r"""(pipx? install|uv add|uv tool install|uvx)( -\S+)* \\?["']?surveil\b""")
    assert not [path for path in paths if command.search(path.read_text("utf-8"))]


def test_the_cluster_error_installs_from_the_checkout():
    script = "import sys; sys.modules['distributed'] = None; import surveil.pipeline.cluster"
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert 'pip install ".[cluster]"' in process.stderr.splitlines()[-1]
