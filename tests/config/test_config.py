import re
import subprocess
import sys
from pathlib import Path

import pytest

from surveil.cli.options import parse_aspect
from surveil.config.loading import _sections, load_config
from surveil.config.patterns import check_patterns
from surveil.config.settings import Config, DetectorSettings
from surveil.core.times import parse_offset, parse_time
from surveil.detectors.registry import DETECTORS
from surveil.errors import UsageError

EXAMPLE = Path(__file__).parents[2] / "config.toml"


def test_the_example_is_the_defaults_and_names_every_key(tmp_path, monkeypatch):
    monkeypatch.chdir(EXAMPLE.parent)
    assert dict(load_config(None, DETECTORS)) == dict(Config())
    keys = {key for keys in _sections().values() for key in keys}
    assert not [key for key in keys if not re.search(rf"\b{key}\b", EXAMPLE.read_text())]


def test_a_file_saved_by_notepad_works(tmp_path):
    path = tmp_path / "config.toml"
    path.write_bytes("\ufeffrecordings = 'café'\r\n[detector]\r\nmin_score = 0.7\r\n".encode())
    config = load_config(path, DETECTORS)
    assert (config.recordings, config.detector.min_score) == (tmp_path / "café", 0.7)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[detector]\nmin_scor = 1", 'unknown key "min_scor" in [detector]. Did you mean "min_score"?'),
        ("min_size = 30", "It belongs in [detector]."),
        ("[overlay]\nworkers = 2", "It belongs above the first section."),
        ("[detector]\nmin_score = 50", '"min_score" in [detector]. It should be less than or equal to 1.'),
        ("[detector]\nname = 'face'", "It should be 'people', 'faces', 'heads', 'yolo' or 'yunet'"),
        ("detector = 'heads'", '"detector" is a section'),
        ("[camera]\nname = 'a'", "write [[camera]] with double brackets"),
        ("[[camera]]\nname = 'a'", '"source" in [[camera]] number 1 is missing'),
        ("[[zone]]\nname = 'a'\npoints = [[0, 0], [640, 0], [0, 1]]", "not pixels"),
        ('recordings = "C:\\Users"', "line 1"),
        (r'recordings = "D:\temp"', r"TOML reads \t as a tab. Write a Windows path in single quotes"),
        (r'detector.model = "D:\nets"', '"model" in [detector] contains the control character U+000A'),
        (r'web.key = "D:\files"', r"\f as a form feed"),
        (r'web.certificate = "D:\u0000"', "U+0000"),
        (r'name_time = "%Y\records"', r"\r as a carriage return"),
        (r'camera = [{source = "D:\backup\\hunter2"}]', '"source" in [[camera]] number 1 contains'),
        (r'camera = [{username = "SHOP\tom"}]', '"username" in [[camera]] number 1 contains a control'),
        (r'mqtt.password = "\bhunter2"', '"password" in [mqtt] contains a control character'),
        (r'mask = [{sources = ["a", "monday\tape*"]}]', '"sources" in [[mask]] number 1 contains'),
        ("\r\nworkers\u00a0= 2", "line 2, column 8 has the invisible character U+00A0 NO-BREAK SPACE"),
        ("workers =\u202f2", "U+202F NARROW NO-BREAK SPACE"),
        ("[mqtt]\npassword = 'hunter2'\u200b", "U+200B ZERO WIDTH SPACE"),
        ("[web]\n\u00a0 port = 1", "line 2, column 1 has the invisible character U+00A0"),
        ('"workers\u00a0" = 2', 'unknown key "workers<U+00A0 NO-BREAK SPACE>"'),
        ("[[rule]]\nname = 'a'\nzone = 'the\u00a0till'", 'the zone "the<U+00A0 NO-BREAK SPACE>till"'),
        ("[mqtt]\npassword = ['hunter2']", '"password" in [mqtt]'),
    ],
)
def test_mistakes_name_the_key_and_the_remedy(tmp_path, text, message):
    (tmp_path / "my.toml").write_text(text, encoding="utf-8")
    with pytest.raises(UsageError) as raised:
        load_config(tmp_path / "my.toml", DETECTORS)
    [line] = str(raised.value).splitlines()
    assert "my.toml: " in line and message in line and "hunter2" not in line


@pytest.mark.parametrize(
    ("camera_name", "pattern"), [("Front door", "Front\u00a0door"), ("Front\u00a0door", "Front door")]
)
def test_a_source_that_differs_by_an_invisible_character_names_it(camera_name, pattern):
    config = Config(camera=[{"name": camera_name, "source": "0"}], rule=[{"name": "a", "sources": [pattern]}])
    with pytest.raises(UsageError, match=r"Front<U\+00A0 NO-BREAK SPACE>door"):
        check_patterns(config, [])


def test_an_unmatched_file_pattern_names_its_invisible_character(caplog):
    check_patterns(Config(rule=[{"name": "a", "sources": ["my\u00a0shop.mp4"]}]), [("my shop.mp4", None)])
    assert "my<U+00A0 NO-BREAK SPACE>shop.mp4" in caplog.text


def test_a_windows_path_in_single_quotes_keeps_its_backslashes(tmp_path):
    (tmp_path / "my.toml").write_text(r"recordings = 'D:\temp'")
    assert str(load_config(tmp_path / "my.toml", DETECTORS).recordings).endswith(r"D:\temp")


def test_another_detector_does_not_inherit_the_model():
    settings = DetectorSettings(name="yunet", model=Path("yunet.onnx"), min_size=30)
    assert settings.overridden(name="heads", paper=None) == DetectorSettings(name="heads", min_size=30)
    assert settings.overridden(name="yunet") == settings


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 90), ("1.5", 1.5), ("1:30", 90), ("1:01:30.5", 3690.5), ("1h30m", 5400), ("2m5s", 125)],
)
def test_offsets(text, seconds):
    assert parse_offset(text) == seconds


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        *((parse_offset, text) for text in ["", "-5", "1:75", "1h30", "nan", "1,5"]),
        *((parse_aspect, text) for text in ["16", "16:0", "1000:1"]),
        (parse_time, "01/02/2026 14:30"),
    ],
)
def test_what_is_unclear_is_refused(parse, text):
    with pytest.raises(ValueError, match="Write"):
        parse(text)


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from surveil.cli import main; main(['--help'], standalone_mode=False);"
        "assert not {'numpy', 'av', 'cv2', 'pydantic', 'rich'} & set(sys.modules);"
        "import surveil.app.scan; assert not {'numba', 'onnxruntime'} & set(sys.modules)"
    )
    assert (
        "demo"
        in subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout
    )
