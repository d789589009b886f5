"""A running camera never loses its shapes and rules to a reload without a warning."""

import logging
from pathlib import Path

import pytest

from surveil.config.loading import load_config
from surveil.config.reloading import LiveConfig

DOOR = ("door", None)
POINTS = "points = [[0, 0], [1, 0], [1, 1]]"


def write_config(cameras, pattern, rule_pattern=None):
    tables = [f"[[camera]]\nname = '{name}'\nsource = '{source}'" for name, source in cameras.items()]
    if pattern:
        tables += [
            f"[[zone]]\nname = 'till'\n{POINTS}\nsources = ['{pattern}']",
            f"[[mask]]\n{POINTS}\nsources = ['{pattern}']",
            f"[[rule]]\nname = 'queue'\nzone = 'till'\nsources = ['{rule_pattern or pattern}']",
        ]
    Path("config.toml").write_text("\n".join(tables))


@pytest.fixture
def live_config(tmp_path, monkeypatch):
    """The config of a watch of `door` alone."""
    monkeypatch.chdir(tmp_path)
    write_config({"door": "a.mp4", "yard": "b.mp4"}, "door")
    config = LiveConfig(load_config(None, []), [], [DOOR])
    config.refresh(at_once=True)
    assert not config.problem
    return config


@pytest.mark.parametrize(
    ("cameras", "pattern"),
    [
        pytest.param({"gate": "a.mp4", "yard": "b.mp4"}, "gate", id="renamed with sources"),
        pytest.param({"door 2": "a.mp4", "yard": "b.mp4"}, "door 2", id="similar name"),
        pytest.param({"gate": "a.mp4", "yard": "b.mp4"}, "door", id="renamed alone"),
        pytest.param({"gate": "c.mp4", "yard": "b.mp4"}, "gate", id="renamed with a new source"),
        pytest.param({"yard": "a.mp4", "door": "b.mp4"}, "yard", id="names swapped"),
        pytest.param({"yard": "b.mp4"}, None, id="removed with its shapes"),
        pytest.param({}, None, id="empty file"),
    ],
)
def test_a_renamed_or_removed_camera_keeps_its_shapes_until_a_restart(live_config, caplog, cameras, pattern):
    expected_shapes = live_config.current.shapes_for(DOOR)
    write_config(cameras, pattern)
    live_config.refresh(at_once=True)
    assert live_config.current.shapes_for(DOOR) == expected_shapes and expected_shapes.rule
    assert '"door" was renamed or removed' in live_config.problem and live_config.problem in caplog.text
    write_config({"door": "a.mp4", "yard": "b.mp4"}, "door")
    live_config.refresh(at_once=True)
    assert not live_config.problem


def test_renaming_a_camera_that_is_not_running_does_not_block_a_reload(live_config):
    write_config({"door": "a.mp4", "garden": "b.mp4"}, "d*")
    live_config.refresh(at_once=True)
    assert not live_config.problem and live_config.current.zone[0].sources == ("d*",)


@pytest.mark.parametrize(
    ("pattern", "rule_pattern", "expected_entries"),
    [
        ("gate", "gate", 'the zone "till", the mask "mask", the rule "queue"'),
        ("yard", "door", 'the zone "till", the mask "mask", the rule "queue"'),
        ("door", "yard", 'the rule "queue"'),
    ],
)
def test_changed_sources_are_logged(live_config, caplog, pattern, rule_pattern, expected_entries):
    write_config({"door": "a.mp4", "yard": "b.mp4"}, pattern, rule_pattern)
    live_config.refresh(at_once=True)
    assert f'no longer apply to the running camera "door": {expected_entries}.' in caplog.text


def test_deleting_shapes_gives_no_warning(live_config, caplog):
    caplog.set_level(logging.WARNING, "surveil")
    write_config({"door": "a.mp4", "yard": "b.mp4"}, None)
    live_config.refresh(at_once=True)
    assert not live_config.current.rule and not caplog.text
