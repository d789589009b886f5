"""Makes the receivers that the config names. Their libraries are loaded only if it does."""

from collections.abc import Iterator

from surveil.alerts.alert import Receiver
from surveil.config.settings import Config
from surveil.core.secrets import expand
from surveil.core.status import Board


def receivers(config: Config, board: Board | None) -> Iterator[Receiver]:
    """Without a `board`, MQTT gets alerts and no states."""
    if url := config.webhook.url:
        from surveil.alerts.webhook import WebhookSender

        yield WebhookSender(expand(url.get_secret_value(), "[webhook] url"))
    for settings in config.notify:
        from surveil.alerts.notify import NotifySender

        yield NotifySender(settings, config.web.url)
    if config.mqtt.host:
        from surveil.alerts.mqtt import MqttSender

        yield MqttSender(config.mqtt, board, [camera.name for camera in config.camera])
