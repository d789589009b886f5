"""`surveil check`."""

from contextlib import closing
from typing import TYPE_CHECKING

import click

from surveil.cli.options import configured

if TYPE_CHECKING:
    from surveil.app.check import Trial
    from surveil.config.settings import Config


@configured(detector=True, workers=True)
@click.command("check")
@click.argument("sources", nargs=-1, metavar="[SOURCE]...")
@click.option("--notify", is_flag=True, help="Also send a test to every receiver.")
def command(config: Config, sources: tuple[str, ...], notify: bool) -> None:
    """Try the config, the cameras and the receivers.

    It opens each [[camera]], or each SOURCE, once. The exit status is 1 if one fails.
    """
    from surveil.alerts.receivers import receivers
    from surveil.app.check import advice, try_cameras
    from surveil.app.sources import choose_sources
    from surveil.config.patterns import check_patterns
    from surveil.pipeline.workers.pool import default_workers
    from surveil.ui.wording import counted
    from surveil.video.webcams import webcams

    found = webcams()
    chosen = choose_sources(config, sources) if sources or config.camera or found else []
    check_patterns(config, [(source.name, None) for source in chosen])
    for spec in {source.spec for source in chosen}:
        spec.fingerprint()
    for receiver in receivers(config.model_copy(update={"mqtt": type(config.mqtt)()}), None):
        receiver.close()  # Making it has checked its address.
    kinds = {
        "camera": "camera",
        "zone": "zone",
        "mask": "mask",
        "line": "line",
        "rule": "rule",
        "notify": "receiver",
    }
    holds = ", ".join(counted(len(getattr(config, key)), word) for key, word in kinds.items())
    _say(
        f"{config.file} is valid: {holds}."
        if config.file and config.file.exists()
        else "There is no config.toml here, so the defaults apply."
    )
    _say(
        "Webcams: "
        + (", ".join(f"{number} ({each.name})" for number, each in enumerate(found)) or "none")
        + "."
    )
    trials = try_cameras(chosen, config.workers or default_workers())
    for trial in trials:
        _say(f"{trial.source.name}: {_described(trial)}.")
    if working := [trial for trial in trials if not trial.failure]:
        _say(advice(working, default_workers()))
    elif not trials:
        _say("There is no camera to try. Add a [[camera]], or give one: surveil check rtsp://...")
    if (notify and not _test_receivers(config)) | any(trial.failure for trial in trials):
        raise SystemExit(1)


def _say(line: str) -> None:
    from surveil.ui.wording import printable

    click.echo(printable(line))


def _described(trial: Trial) -> str:
    from surveil.core.detections import PLURALS

    if trial.failure or trial.picture is None or trial.found is None:
        return f"FAILED: {trial.failure}"
    keyframes = (
        f"a keyframe every {trial.keyframe_s:.2g} s"
        if trial.keyframe_s
        else f"no second keyframe in {trial.lasted_s:.0f} s"
    )
    count, kind = len(trial.found), trial.found.kind
    sees = f"{count} {kind if count == 1 else PLURALS[kind]}" if count else "nobody"
    return (
        f"{trial.codec}, {trial.picture.width}x{trial.picture.height}, {trial.rate:.3g} frames a "
        f"second, {keyframes}; it sees {sees}"
    )


def _test_receivers(config: Config) -> bool:
    from surveil.alerts.alert import Alert
    from surveil.alerts.receivers import receivers
    from surveil.app.demo import demo_frame
    from surveil.outputs.snapshots import jpeg

    alert, worked = Alert("test", "This is a test from `surveil check`. Alerts will come here."), []
    for receiver in receivers(config, None):
        with closing(receiver):
            picture = jpeg(demo_frame()) if receiver.takes_pictures else None
            worked.append(receiver.deliver(alert.to_json(), picture) and not receiver.health.problem)
            _say(
                f"{receiver.health.name}: "
                + ("a test was sent." if worked[-1] else f"FAILED: {receiver.health.problem or 'no answer'}.")
            )
    if not worked:
        _say("There is no receiver to test. Add a [[notify]].")
    return bool(worked) and all(worked)
