"""Saving changes what was edited, and nothing else."""

import pytest

from surveil.config.loading import load_config
from surveil.config.patterns import check_patterns
from surveil.config.saving import edited, entries_of
from surveil.detectors.registry import DETECTORS

TYPED = """[[zone]]
name = "till"
points = [
  [0.1, 0.1],  # top left
  [0.5, 0.1],  # top right
  [0.5, 0.5],
]

# Night rule
[[rule]]
name = "Night"

# The second zone
[[zone]]
name = "yard"
points = [[0, 0], [1, 0], [1, 1]]
"""


def test_comments_and_the_order_of_tables_stay():
    entries = entries_of(TYPED)
    assert edited(TYPED, entries) == TYPED
    entries["zone"][0]["points"][0] = [0.2, 0.3]
    entries["zone"][0]["sources"] = ["door"]
    wanted = TYPED.replace("[0.1, 0.1]", "[0.2, 0.3]").replace("\n]\n", '\n]\nsources = ["door"]\n')
    assert edited(TYPED, entries) == wanted
    assert edited(TYPED, entries | {"rule": []}) == wanted.replace('[[rule]]\nname = "Night"\n', "")


@pytest.mark.parametrize(
    ("sources", "rule", "told"),
    [
        ('["cam1", "garage"]', "", "'garage'"),
        ('["cam3"]', "", "'cam3'"),
        ('["cam1_*"]', "", "'cam1_*'"),
        ('["*.mp4"]', "[[rule]]\nname = 'r'\nzone = 'z'\nsources = ['cam1']", "never fires"),
    ],
)
def test_what_applies_to_nothing_is_told(tmp_path, caplog, sources, rule, told):
    camera = "[[camera]]\nname = 'cam1'\nsource = '0'"
    zone = f"[[zone]]\nname = 'z'\npoints = [[0, 0], [1, 0], [1, 1]]\nsources = {sources}"
    (tmp_path / "c.toml").write_text("\n".join([camera, zone, rule]))
    check_patterns(load_config(tmp_path / "c.toml", DETECTORS), [])
    assert told in caplog.text
