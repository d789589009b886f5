"""What recorders put in names and folders."""

from datetime import UTC, datetime
from pathlib import PurePath

import pytest

from surveil.analysis.channels import Recording, channel_of, name_cameras
from surveil.core.name_times import name_time, pattern_regex

LOCAL = datetime(2026, 3, 1, 14, 30)


@pytest.mark.parametrize(
    ("path", "camera"),
    [
        ("ch01_20260301143000.mp4", "ch01"),
        ("192.168.1.64_01_20260301143000000.mp4", "192.168.1.64_01"),
        ("192.168.1.64_01_20260301143000_2.mp4", "192.168.1.64_01"),
        ("20260301143000_Gate101.mp4", "Gate101"),
        ("20260301143000_cam_192_168_1_101.mp4", "cam_192_168_1_101"),
        ("Door_2026-03-01_02-30-00_pm.mp4", "Door"),
        ("cam-2026-03-01-14-30.mp4", "cam"),
        ("20260301_143000_EF.mp4", "F"),
        ("D01_20260301143000_20260301150000_123456.mp4", "D01"),
        ("2026-03-01/001/dav/14/14.30.00-14.35.00[R][0@0][0].dav", "001"),
        ("2026-03-01/RecM02_DST20260301_143000_143500_6D28808_1A468F9.mp4", "RecM02"),
        ("2026/03/01/Front Door_00_20260301143000.mp4", "Front Door_00"),
        ("events/1/26/03/01/14/30/00/1234-video.mp4", "video"),
        ("motion/07-20260301143000.mkv", "motion"),
        ("porch/2026-03-01/14-30-00.mp4", "porch"),
        ("porch/20260301/14/143000.mp4", "porch"),
        ("porch/20260301/143000-143500.mp4", "porch"),
        ("2026-03-01/cam1_14-30-00.mp4", "cam1"),
        ("2026_0301_143000_001F.MP4", "F"),
        ("2026-03-01_14-30-00-front.mp4", "front"),
        ("backup_20260305091244/VID_20260301_143000.mp4", "VID"),
        ("Screen Recording 2026-03-01 at 2.30.00 PM.mov", "Screen Recording"),
    ],
)
def test_local_times(zone, path, camera):
    zone("Europe/Berlin")
    assert name_time(f"/x/{path}").time == LOCAL.astimezone()
    assert channel_of(PurePath("/x", path)).parts[-1] == camera


@pytest.mark.parametrize(
    "path",
    [
        "2026-03-01/14/front/30.00.mp4",
        "PXL_20260301_143000000.mp4",
        "a-20260301T143000Z.ts",
        "a 2026-03-01 14.30.00 UTC.ts",
        "2026-03-01T15-30-00+01-00.mp4",
        "2026-03-01T16:30:00+02:00.mp4",
    ],
)
def test_times_in_utc(zone, path):
    zone("Europe/Berlin")
    assert name_time(f"/x/{path}").time == LOCAL.replace(tzinfo=UTC)


@pytest.mark.parametrize(
    "path",
    [
        "01-03-2026_14-30-00.mp4",
        "DS-2CD2043G0-I20190512111213AAWRD12345678.mp4",
        "SN20260301143000.mp4",
        "12320260301143000.mp4",
        "20991231235959.mp4",
        "20260231143000.mp4",
        "2026-03-01/000123.mp4",
        "events/1/2026-03-01/123456/123456-video.mp4",
        "VID-20260301-WA0001.mp4",
        "backup_20260305091244/ch01.mp4",
        "1772375400.mp4",
    ],
)
def test_what_is_no_time(path):
    assert name_time(f"/x/{path}") is None


def test_the_users_pattern_reads_the_rest():
    assert name_time("/x/a_01-03-2026/14.30_to_15.00.mp4", "%d-%m-%Y/%H.%M").time == LOCAL.astimezone()
    with pytest.raises(ValueError, match="needs a year"):
        pattern_regex("%H.%M")


def cameras(*files):
    """Each is a minute long, from its name's time."""
    starts = {name: name_time(f"/{name}").time.timestamp() for name in files}
    named = name_cameras(
        [
            Recording(name, name, channel_of(PurePath("/x", name)), start, start + 60)
            for name, start in starts.items()
        ]
    )
    return [named[name] for name in files]


def test_files_of_one_channel_are_one_camera_unless_they_overlap():
    assert cameras("a_20260301143000_0001.mp4", "a_20260301143058_0002.mp4", "b_20260301143200.mp4") == [
        "a",
        "a",
        "b",
    ]
    assert cameras("a_20260301143000.mp4", "a_20260301143030.mp4", "a_20260301143100.mp4") == [
        "a",
        "a (2)",
        "a",
    ]
    assert (
        cameras(*(f"20260301143{minute}00_00{n}.mp4" for minute in "01" for n in "12")) == ["001", "002"] * 2
    )
    assert cameras("shop/ch1_20260301143000.mp4", "yard/ch1_20260301153000.mp4") == ["shop/ch1", "yard/ch1"]
