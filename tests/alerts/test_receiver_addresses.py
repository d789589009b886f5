"""Receiver addresses are only parsed here. Nothing is sent."""

from pathlib import Path

import pytest
from apprise import AppriseAsset

from surveil.alerts.addresses import parse_receiver_address
from surveil.alerts.notify import NotifySender
from surveil.config.settings import Notify
from surveil.errors import UsageError

BOT_TOKEN = "123456789:hunter2_abcdefghijklmnop"
LONG_TOKEN = "hunter2" + "a" * 57


@pytest.mark.parametrize(
    ("address", "expected_cause"),
    [
        ("ntfy://hunter2:8080", "topic is missing"),
        ("ntfy://hunter2", "ntfys://ntfy.sh/TOPIC"),
        ("ntfys://hunter2.example.test?to=door", "topic is missing"),
        ("ntfys://ntfy.sh.example.test?to=hunter2", "topic is missing"),
        ("ntfy://me:hunter2@nas", "topic is missing"),
        ("ntfy://$HOST/hunter2", "host or the topic is missing"),
        ("ntfy://nas:80a/hunter2", "host or the topic is missing"),
        ("ntfys://https://nas.test/hunter2", "second scheme"),
        ("ntfy://me:hunter2/x@nas/door", "host is ambiguous"),
        ("ntfy://me:12/hunter2@nas/door", "host is ambiguous"),
        ("ntfy://me:x@hunter2@nas/door", "host is ambiguous"),
        ("ntfy://me:x@hunter2#1@nas/door", "host is ambiguous"),
        ("ntfy:///hunter2", "host is missing"),
        ("ntfy://:8080/hunter2", "host is missing"),
        ("ntfy://${EMPTY}/hunter2", "EMPTY, which is empty"),
        ("ntfy://${UNSET_VARIABLE}/hunter2", "UNSET_VARIABLE, which is not set"),
        ("ntfy://nas/hunter2!", "target or option is invalid"),
        ("ntfy://nas/hunter2/door", "several recipients"),
        ("ntfy://nas/hunter2, ntfy://nas/door", "several recipients"),
        (f"tgram://{BOT_TOKEN}", "chat ID is missing"),
        (f"tgram://{BOT_TOKEN}/?to=", "chat ID is missing"),
        (f"tgram://{BOT_TOKEN}/${{EMPTY}}", "EMPTY, which is empty"),
        (f"tgram://{BOT_TOKEN}/12.5!?detect=yes", "target or option is invalid"),
        (f"tgram://{BOT_TOKEN}/,", "chat ID is missing"),
        (f"tgram://{BOT_TOKEN}/%20", "chat ID is missing"),
        ("https://ntfy.sh", "topic is missing"),
        ("ntfy://hunter2:8080?mode=cloud", "Remove mode=cloud"),
        ("ntfy://nas:99999/hunter2", "port is not between"),
        ("slack://xoxb-1234-1234-hunter2", "channel is missing"),
        ("mailtos://me:hunter2@nas?to=a@shop.test", "from=ADDRESS"),
        ("mailto://127.0.0.1:25?to=hunter2@shop.test", "from=ADDRESS"),
        ("mailtos://apikey:hunter2@smtp.example.test", "recipient is missing"),
        ("mailtos://me:hunter2@example.test?to=nobody", "target or option is invalid"),
        ("mailtos://me:x@hunter2.test/1@example.test", "host is ambiguous"),
        ("matrixs://me:hunter2@matrix.test", "room is missing"),
        (f"zulip://bot@shop/{LONG_TOKEN[:32]}", "stream is missing"),
        ("twist://hunter2:me@example.test", "channel is missing"),
        ("vikunja://hunter2.test/5", "mode=cloud"),
        ("revolt://hunter2/01HABCDEFGHJKMNPQRSTVWXYZ0", "mode=cloud"),
        ("notica://hunter2.test", "token is missing"),
        ("pushdeer://hunter2:8800", "token is missing"),
        ("ncloud://me:hunter2@cloud.test", "target is missing"),
        ("json://me:12/hunter2@nas/", "host is ambiguous"),
        ("json://me:a@hunter2/key=1@nas/", "host is ambiguous"),
        ("json://me:a@hunter2?key=1@nas/", "host is ambiguous"),
        ("nas/hunter2", "cannot parse"),
    ],
)
def test_an_address_without_an_explicit_destination_is_refused(monkeypatch, address, expected_cause):
    monkeypatch.setenv("EMPTY", "")
    with pytest.raises(UsageError) as refusal:
        NotifySender(Notify(name="phone", url=address), None)
    message = str(refusal.value)
    assert expected_cause in message and '"phone"' in message and "hunter2" not in message


@pytest.mark.parametrize(
    ("address", "expected_attributes"),
    [
        ("ntfy://nas:8080/door", {"mode": "private", "host": "nas", "port": 8080, "topics": ["door"]}),
        ("ntfy://[::1]:8080/door", {"mode": "private", "topics": ["door"]}),
        ("ntfys://me:a%2Fb%40c@nas/door", {"host": "nas", "password": "a/b@c"}),
        ("ntfys://nas?to=door&mode=private", {"host": "nas", "topics": ["door"]}),
        ("ntfys://nas/door?click=https://shop.test/&tags=eyes", {"host": "nas", "topics": ["door"]}),
        ("ntfys://ntfy.sh/door", {"host": "ntfy.sh", "topics": ["door"]}),
        ("https://ntfy.sh/door", {"mode": "cloud", "topics": ["door"]}),
        ("ntfy://door?mode=cloud", {"mode": "cloud", "topics": ["door"]}),
        (f"tgram://{BOT_TOKEN}/-100123", {"targets": [(-100123, None)]}),
        (f"tgram://{BOT_TOKEN}/@shop", {"targets": [("@shop", None)]}),
        ("pover://userkey@apptoken", {"user_key": "userkey"}),
        ("mailtos://me:pw@example.test?to=a@shop.test", {"targets": [(False, "a@shop.test")]}),
        ("mailtos://me:pw@example.test/a%40shop.test", {"targets": [(False, "a@shop.test")]}),
        ("matrixs://me:pw@matrix.test/#door:matrix.test", {"host": "matrix.test"}),
        ("matrixs://me:pw@matrix.test/@you:matrix.test", {"host": "matrix.test"}),
        (f"matrix://{LONG_TOKEN}", {"mode": "t2bot"}),
        (f"discord://1234567890/{LONG_TOKEN}", {"webhook_id": "1234567890"}),
        ("slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ", {"token_a": "T1JJ3T3L2"}),
        ("slack://xoxb-1234-1234-abc/#door", {"channels": ["#door"]}),
        ("gotifys://nas/token", {"host": "nas"}),
        ("hassio://nas:8123/a.b.c", {"host": "nas"}),
        ("pushdeer://pushkey", {"push_key": "pushkey"}),
        ("mailtos://shop.test:587?user=me@shop.test&pass=a@b&to=a@shop.test", {"password": "a@b"}),
        ("mailtos://me:pw@nas?from=me@shop.test&to=a@shop.test&reply=b@shop.test", {"smtp_host": "nas"}),
        ("json://me:pw@nas:8000/?:mail=a@shop.test", {"host": "nas"}),
        ("json://nas:8000", {"host": "nas"}),
    ],
)
def test_an_explicit_destination_is_parsed_as_written(address, expected_attributes):
    service = parse_receiver_address(address, AppriseAsset())
    assert {name: getattr(service, name) for name in expected_attributes} == expected_attributes


@pytest.mark.parametrize("command", [["check"], ["watch", "a.mp4"]])
def test_a_refused_address_is_a_config_error(cli, squares, command):
    Path("config.toml").write_text("[[notify]]\nname = 'phone'\nurl = 'ntfy://me:hunter2@127.0.0.1:1'")
    result = cli(*command)
    assert result.exit_code == 2 and "topic is missing" in result.stderr and "hunter2" not in result.output
