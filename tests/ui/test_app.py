"""The web app on stored results, in Chromium and without."""

import contextlib
import stat
import tomllib
import zipfile
from pathlib import Path

import httpx2
import pytest
from servers import wait_for
from standin import visitor, write_clip
from stored import rows
from watching import mjpeg_camera, played, watching

from surveil.config.loading import load_config
from surveil.config.reloading import LiveConfig
from surveil.config.saving import PLACE
from surveil.store.writing import static_objects
from surveil.ui.web.app import web_app
from surveil.ui.web.server import serve

CONFIG = """# My shop.
[web]
port = 0   # any

[[zone]]
name   = "<b>till"   # by the window
points = [[0.1, 0.1], [0.5, 0.1], [0.5, 0.9], [0.1, 0.9]]

# The way in.
[[line]]
name = "door"
points = [[0.45, 0], [0.45, 1]]

# Secrets.
[[notify]]
name = "phone"
url = "${NTFY_URL}"
"""


@contextlib.contextmanager
def served():
    config = LiveConfig(load_config(None, []), [])
    with web_app(config, None) as app, serve(app, config.current.web) as links:
        yield links


@pytest.fixture
def links(cli, squares):
    Path("real.toml").write_text(CONFIG)
    Path("real.toml").chmod(0o640)
    Path("config.toml").symlink_to("real.toml")
    write_clip(Path("shop_20260301143000.mp4"), visitor((2, 6), (12, 14)), 20)
    write_clip(Path("shop_20260222143000.mp4"), visitor((2, 4)), 20)
    assert cli("scan", ".", "--no-overlay", "--workers", 1).exit_code == 0
    with served() as links:
        yield links


@pytest.fixture(
    params=[
        {"viewport": {"width": 1280, "height": 800}},
        {"viewport": {"width": 390, "height": 800}, "has_touch": True},
    ],
    ids=["laptop", "phone"],
)
def page(request, browser, links):
    context, faults = browser.new_context(**request.param), []
    page = context.new_page()
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    page.goto(links.edit)
    yield page
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth") and not faults
    context.close()


def client(link):
    (made := httpx2.Client(base_url=link.partition("?")[0], headers={"X-Surveil": "1"}, trust_env=False)).get(
        link
    )
    return made


def test_history_plays_steps_ignores_and_downloads(cli, page):
    assert page.inner_text("h1") == "Sunday 01 March 2026" and page.locator(".card").count() == 2
    page.locator(".card").first.click()
    wait_for(lambda: page.locator("video").evaluate("v => v.currentTime > 0.2"))
    page.click("#next")
    wait_for(lambda: page.inner_text("#playing") == "shop, 2026-03-01 14:30:12")
    page.reload()
    page.click("text=Not a person")
    page.wait_for_selector("text=Undo")
    assert len(rows(cli("export", "events", "--from", "2026-03-01"))) == 1
    page.click("text=Close")
    page.wait_for_selector("text=1 event")
    with page.expect_download() as download:
        page.click("text=Download a digest")
    assert 55 < len(played(download.value.path())) < 65
    with page.expect_download() as download:
        page.click("text=Download a report")
    assert "report/index.html" in zipfile.ZipFile(download.value.path()).namelist()


def test_totals_compare_with_the_week_before(page):
    page.click("nav >> text=Totals")
    assert page.locator(".answer strong").all_inner_texts()[:4] == ["2", "1", "14:00", "+100%"]
    page.select_option("[name=over]", "week")
    page.wait_for_selector("text=The week from 23 February")
    with page.expect_download() as download:
        page.click("text=Download CSV")
    assert "shop,<b>till,2026-03-01T00:00" in Path(download.value.path()).read_text()


def test_setup_draws_drags_previews_and_saves_only_that(page):
    page.click("nav >> text=Setup")
    page.wait_for_selector(".board .path", state="attached")
    wait_for(lambda: page.locator("#board img").evaluate("image => image.naturalWidth"))
    page.click("text=Draw a zone")
    box = page.locator("#board svg").bounding_box()
    for x, y in [(0.6, 0.3), (0.9, 0.3), (0.9, 0.7), (0.6, 0.7), (0.6, 0.3)]:
        press = (
            page.locator("#board").tap if page.viewport_size["width"] < 400 else page.locator("#board").click
        )
        press(position={"x": x * box["width"], "y": y * box["height"]})
    page.locator("[data-corner='0']").hover()
    page.mouse.down()
    page.mouse.move(
        *(
            page.locator("#board svg").bounding_box()[axis] + share * box[side]
            for axis, side, share in (("x", "width", 0.55), ("y", "height", 0.2))
        )
    )
    page.mouse.up()
    page.keyboard.press("ArrowDown")
    page.click("text=Add a rule")
    page.get_by_label("Where").select_option(label="in <b>till")
    page.wait_for_selector("text=It would have sent 1 alert")
    page.get_by_label("Delete door").click()
    page.click("#save")
    page.wait_for_selector("text=Saved.")
    text = Path("real.toml").read_text()
    assert text.startswith(CONFIG.replace('[[line]]\nname = "door"\npoints = [[0.45, 0], [0.45, 1]]\n', ""))
    saved = tomllib.loads(text)
    assert (
        saved["zone"][1]["points"][0] == pytest.approx([0.55, 0.21], abs=0.006)
        and saved["rule"][0]["zone"] == "<b>till"
    )
    assert Path("config.toml").is_symlink() and stat.S_IMODE(Path("real.toml").stat().st_mode) == 0o640


@pytest.mark.parametrize("page", [{"viewport": {"width": 1280, "height": 800}}], indirect=True)
def test_setup_lists_and_undoes_an_automatic_entry(cli, page, monkeypatch):
    monkeypatch.setattr(static_objects, "MIN_STATIC_S", 1.0)
    write_clip(Path("poster.mp4"), lambda _: [(100, 100, 40)], 2)
    cli("scan", "poster.mp4", "--detector", "people", "--no-overlay", "--workers", 1)
    page.click("nav >> text=Setup")
    page.wait_for_selector("text=poster.mp4, 3:1, learnt automatically")
    page.click("text=Count it again")
    page.wait_for_selector("text=Nothing is ignored.")
    assert cli("ignore").stdout == "Nothing is ignored.\n"


@pytest.mark.parametrize("page", [{"viewport": {"width": 1280, "height": 800}}], indirect=True)
def test_setup_deletes_only_the_rules_that_use_the_deleted_shape(page):
    triangle = "points = [[0, 0], [0.1, 0], [0.1, 0.1]]"
    Path("real.toml").write_text(
        f"{CONFIG}[[mask]]\n{triangle}\n[[zone]]\nname = 'spare'\n{triangle}\n"
        "[[rule]]\nname = 'view'\n[[rule]]\nname = 'elsewhere'\nsources = ['yard']\n"
        "[[rule]]\nname = 'queue'\nzone = '<b>till'\n[[rule]]\nname = 'entry'\nline = 'door'\n"
    )
    confirmations = []
    page.on("dialog", lambda dialog: (confirmations.append(dialog.message), dialog.accept()))
    page.click("nav >> text=Setup")
    page.get_by_label("Delete mask").click()
    page.get_by_label("Name of the zone").last.fill("<b>till")  # A duplicate name, which is never saved.
    page.get_by_label("Delete spare").click()
    page.get_by_label("Delete door").click()
    page.click("#save")
    page.wait_for_selector("text=Saved.")
    saved = tomllib.loads(Path("real.toml").read_text())
    assert [rule["name"] for rule in saved["rule"]] == ["view", "elsewhere", "queue"] and "mask" not in saved
    assert confirmations == ["The rules on it go too: entry."]


def test_who_may_change_what(links):
    viewer, editor = client(links.view), client(links.edit)
    state = editor.get("setup.json").json()
    renamed = {
        "stamp": state["stamp"],
        "entries": {"zone": [state["entries"]["zone"][0] | {"name": 'a"\n[[camera]]'}]},
    }
    assert (
        viewer.post("save", json=renamed).status_code
        == viewer.post("ignore", json={"run": 1, "track": 1}).status_code
        == 403
    )
    assert (
        httpx2.post(
            editor.base_url.join("save"),
            json=renamed,
            headers={"Cookie": "; ".join(map("=".join, editor.cookies.items()))},
        ).status_code
        == 403
    )
    for entries in (
        {"camera": [{"name": "x", "source": "0"}]},
        {"zone": [{"name": "x", "points": [[2, 2]]}]},
        {"rule": [{"name": "r", "zone": "no"}]},
        {"zone": [{PLACE: [], "a": {}}]},
        [],
    ):
        assert editor.post("save", json=renamed | {"entries": entries}).status_code == 400
    assert (
        editor.post("save", json=renamed | {"stamp": "old"}).status_code == 409
        and Path("config.toml").read_text() == CONFIG
    )
    Path("real.toml").chmod(0o440)
    assert '[[line]]\nname = "door"' in editor.post("save", json=renamed).json()["paste"]
    Path("real.toml").chmod(0o640)
    assert editor.post("save", json=renamed).status_code == 200
    assert "# by the window" in Path("config.toml").read_text() and not load_config(None, []).camera


@pytest.mark.parametrize(
    "path",
    [
        "history?day=x",
        "history?at=1e99",
        "history?zone=no",
        "play?at=nan",
        "totals?day=0001-01-01",
        "downloads/..%2fx",
    ],
)
def test_a_bad_address_gets_a_message(links, path):
    assert client(links.view).get(path).status_code in (400, 404)


def test_a_page_asks_for_the_token_and_an_empty_folder_says_what_to_do(cli, browser):
    Path("config.toml").write_text("web.port = 0")
    with served() as links, contextlib.closing(browser.new_page()) as page:
        page.goto(links.view.partition("?")[0])
        page.fill("input", links.view.partition("=")[2])
        page.keyboard.press("Enter")
        for name in ("History", "Totals", "Setup"):
            page.click(f"nav >> text={name}")
            assert page.inner_text("h1") == "No results yet"


def test_a_running_watch_takes_up_an_edit_and_outlasts_a_broken_one(cli, tmp_path):
    Path("config.toml").write_text(camera_table := "[[camera]]\nname='door'\nsource='http://127.0.0.1'\n")
    with (
        mjpeg_camera() as camera,
        watching(tmp_path / "out", {"door": camera.url}, file=tmp_path / "config.toml") as monitor,
    ):
        [door] = monitor.board.sources
        Path("config.toml").write_text(
            zone := camera_table
            + "[[zone]]\nname='all'\npoints=[[0,0],[1,0],[1,1],[0,1]]\n[[rule]]\nname='r'\nzone='all'\n"
        )
        wait_for(lambda: door.zones == {"all": 1} and door.rules == {"r": True})
        Path("config.toml").write_text("[[zone")
        wait_for(lambda: "old settings stay" in monitor.board.config_warning)
        assert door.zones == {"all": 1}
        Path("config.toml").write_text(zone + "[[mask]]\npoints=[[0,0],[1,0],[1,1],[0,1]]")
        wait_for(
            lambda: (
                door.zones == {"all": 0} and door.rules == {"r": False} and not monitor.board.config_warning
            )
        )
        Path("config.toml").write_text(zone.replace("door", "gate") + "sources=['gate']")
        wait_for(lambda: '"door" was renamed or removed' in monitor.board.config_warning)
        assert door.rules == {"r": False}
