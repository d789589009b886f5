import traceback
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surveil
from surveil.app.sources import choose_sources
from surveil.config.settings import Camera, Config
from surveil.config.shapes import names_source
from surveil.core.secrets import public_address
from surveil.errors import InputError, UsageError
from surveil.video.cameras import Address


def address(source, **more):
    return Address.of(Camera(name="door", source=source, **more))


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("rtsp://admin:hunter2@door.test:554/live", "rtsp://door.test:554"),
        ("RTSP://admin:hun@ter2@[::1]:554", "rtsp://[::1]:554"),
        ("http://door.test/user=admin&password=hunter2", "http://door.test"),
        ("https://door.test?token=hunter2", "https://door.test"),
        ("rtsp://admin:12/34@door.test/", "rtsp://(hidden)"),
        ("rtsp://admin:hunter2", "rtsp://(hidden)"),
        ("rtsp:/admin:hunter2@door.test", "(hidden address)"),
        ("admin:hunter2@door.test/live", "(hidden address)"),
        ("clips/a.mp4", "clips/a.mp4"),
    ],
)
def test_only_the_host_is_shown(text, shown):
    assert public_address(text) == shown


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text("Z7@:/?#[]% ", max_size=8))
def test_no_part_of_a_password_shows_however_it_is_typed(password):
    try:
        made = address(f"rtsp://admin:{password}@door.test/live?key={password}")
        shown = f"{made!r} {made.label}"
    except UsageError as refusal:
        shown = str(refusal)
    assert not {"Z", "7"} & set(shown)


def test_a_password_from_the_environment_may_hold_anything(monkeypatch):
    monkeypatch.setenv("PW", "a/b@c#")
    expected = "rtsp://me:a%2Fb%40c%23@door.test/live"
    assert address("rtsp://me:${PW}@door.test/live").target == expected
    assert address("rtsp://door.test/live", username="me", password="${PW}").target == expected
    monkeypatch.setenv("URL", expected)
    assert address("${URL}").target == expected


def test_a_missing_variable_is_named():
    with pytest.raises(UsageError, match="NO_SUCH_VARIABLE"):
        address("rtsp://me:${NO_SUCH_VARIABLE}@door.test/")


@pytest.mark.parametrize("kind", [str, Path])
@pytest.mark.parametrize(
    "text", ["rtsp://me:hunter2@127.0.0.1/x", "http://127.0.0.1/hunter2", "me:hunter2@127.0.0.1/x"]
)
def test_an_address_given_to_scan_from_python_is_not_quoted(kind, text):
    with pytest.raises(InputError, match="surveil watch") as refusal:
        list(surveil.scan(kind(text)))
    assert "hunter2" not in "".join(traceback.format_exception(refusal.value))


@pytest.mark.parametrize("command", ["scan", "detect", "evaluate"])
def test_an_address_given_to_a_command_for_files_is_not_quoted(cli, squares, command):
    ran = cli(command, "rtsp://me:hunter2@127.0.0.1/x")
    assert ran.exit_code == 1 and "hunter2" not in ran.output


@pytest.mark.parametrize(
    "words", ["{}", "report {}", "scan a --model {}", "watch --config {}", "watch --duration {}"]
)
def test_an_address_in_the_wrong_place_is_not_quoted(cli, words):
    ran = cli(*words.format("rtsp://me:hunter2@127.0.0.1/hunter2").split())
    assert ran.exit_code == 2 and "127.0.0.1" in ran.output and "hunter2" not in ran.output


def test_the_channels_of_one_recorder_have_stable_names_without_secrets():
    def name(path, login="admin:hunter2@"):
        return address(f"rtsp://{login}10.0.0.7:554/{path}").label

    assert name("cam?channel=1") == name("cam?channel=1", "me:other@") != name("cam?channel=2")
    assert (
        name("user=a_password=hunter2_channel=1")
        == name("user=a_password=new_channel=1")
        != name("user=a_password=new_channel=2")
    )
    assert name("") == "10.0.0.7:554" and "hunter2" not in name("hunter2")
    assert names_source("10.0.0.7:554", name("cam?channel=1"))


def test_a_configured_camera_that_is_given_by_its_address_keeps_its_name():
    config = Config(camera=[{"name": "door", "source": "rtsp://10.0.0.7/1", "password": "hunter2"}])
    assert [
        each.name[:9] for each in choose_sources(config, ["rtsp://10.0.0.7/1", "door", "rtsp://10.0.0.7/2"])
    ] == ["door", "10.0.0.7~"]


def test_srt_is_refused_with_the_cause():
    with pytest.raises(UsageError, match="no SRT"):
        address("srt://127.0.0.1:9000")


ADDRESSES_WITHOUT_SCHEME = [
    "127.0.0.1:554/user=admin_password=hunter2_channel=1.sdp",
    "door/user=admin_password=hunter2_channel=1.sdp",
    "127.0.0.1/live/hunter2.flv",
    "[::1]:554/hunter2.flv",
    "door:7447/hunter2",
    "door.example.test/hunter2.flv",
    "rtsp//door/hunter2.flv",
    "\N{LEFT DOUBLE QUOTATION MARK}rtsp://door/hunter2",
]


@pytest.mark.parametrize("source", [*ADDRESSES_WITHOUT_SCHEME, "door/hunter2", "door/hunter2.sdp"])
def test_watch_refuses_an_address_without_a_scheme_and_never_quotes_it(cli, tmp_path, source):
    config_path = tmp_path / "other.toml"
    config_path.write_text(f"[[camera]]\nname = 'door'\nsource = '{source}'", encoding="utf-8")
    for arguments in (["watch", source], ["check", source], ["watch", "--config", config_path.name]):
        result = cli(*arguments)
        assert result.exit_code == 2 and "rtsp://" in result.stderr and "hunter2" not in result.output
    with pytest.raises(UsageError, match="scheme") as refusal:
        next(surveil.watch(source))
    assert "hunter2" not in "".join(traceback.format_exception(refusal.value))
    assert list(tmp_path.iterdir()) == [config_path]


def test_an_address_without_a_scheme_is_refused_in_a_config_in_another_directory(cli, tmp_path):
    config_path = tmp_path / "other.toml"
    config_path.write_text(f"[[camera]]\nname = 'door'\nsource = '{ADDRESSES_WITHOUT_SCHEME[0]}'")
    result = cli("watch", "--config", config_path)
    assert result.exit_code == 2 and "scheme" in result.stderr and "hunter2" not in result.output


@pytest.mark.parametrize("source", ADDRESSES_WITHOUT_SCHEME)
@pytest.mark.parametrize("command", [[], ["report"], ["scan"], ["detect"]])
def test_other_commands_never_quote_an_address_without_a_scheme(cli, squares, caplog, command, source):
    result = cli(*command, source)
    assert result.exit_code and "hunter2" not in result.output + caplog.text


def test_an_existing_file_may_look_like_an_address(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("10.0.0.7").mkdir()
    Path("10.0.0.7/user=1.mp4").touch()
    assert address("10.0.0.7/user=1.mp4").kind == "file"


@pytest.mark.parametrize("content", [None, b"", b"not video"])
def test_the_path_of_an_unreadable_file_is_not_stored_or_reported(cli, squares, tmp_path, content):
    clip_path = tmp_path / "other-client" / "a.mp4"
    if content is not None:
        clip_path.parent.mkdir()
        clip_path.write_bytes(content)
    Path("config.toml").write_text(f"[[camera]]\nname = 'door'\nsource = '{clip_path}'\nloop = true")
    assert cli("watch", "--workers", 1, "--duration", 1).exit_code == 1
    assert cli("report", "--out", "report").exit_code == 0
    assert "door" in Path("report/gaps.csv").read_text()
    for path in [*Path("report").rglob("*"), *Path("recordings").rglob("*")]:
        assert path.is_dir() or b"other-client" not in path.read_bytes(), path


@pytest.mark.parametrize(
    "password",
    [
        "Pass@word#1",
        "Pass@word/1",
        "Pass@word?1",
        "12/word",
        "a@word#key=1",
        "a@word/key=1",
        "a@word.test?pwd=1",
        "12/word=1",
    ],
)
def test_a_password_that_makes_the_host_ambiguous_is_refused(password):
    with pytest.raises(UsageError, match=r"host is ambiguous.*%23") as refusal:
        address(f"rtsp://admin:{password}@door.test/a")
    assert "word" not in str(refusal.value).replace("password", "")


@pytest.mark.parametrize(
    "source",
    [
        "rtsp://admin:Pass@word@door.test/a",
        "rtsp://door.test:554/user=admin_password=Pass@word_channel=1.sdp",
        "http://door.test:81/snapshot?user=admin&pwd=Pass@word",
        "http://door:81/snapshot?user=admin&pwd=Pass@word",
        "http://10.0.0.7:81/snapshot?mail=me@shop.test",
        "rtsp://door.test/stream@1",
    ],
)
def test_an_unambiguous_at_sign_is_accepted(source):
    assert address(source).target == source


def test_an_empty_variable_is_refused_except_as_a_login_key(monkeypatch):
    monkeypatch.setenv("EMPTY", "")
    with pytest.raises(UsageError, match="EMPTY, which is empty"):
        address("${EMPTY}")
    assert address("rtsp://door.test/", username="me", password="${EMPTY}").target == "rtsp://me:@door.test/"


def test_only_a_variable_in_the_login_is_percent_encoded(monkeypatch):
    monkeypatch.setenv("CAMERA_HOST", "door.test:81")
    assert address("http://${CAMERA_HOST}/?user=a@b").target == "http://door.test:81/?user=a@b"
