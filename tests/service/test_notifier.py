"""Sending notifications, to a real SMTP server and a webhook."""

import asyncio
import email.header
import subprocess
import sys
import threading
from datetime import time

import pytest

from spitguard.service.health import Health
from spitguard.service.notify import notifier as sending
from spitguard.service.notify.notification import Notification
from spitguard.service.notify.notifier import Notifier
from spitguard.service.notify.settings import NotifySettings
from tests.rig.machine import free_port, wait_for
from tests.rig.mail import mailbox, webhook
from tests.rig.service import as_toml, spitguard


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(sending, "FIRST_PAUSE", 0.01)


@pytest.fixture
def wav(tmp_path):
    (path := tmp_path / "m1.wav").write_bytes(b"RIFF" + bytes(range(256)))
    return path


def notifier_of(*urls, health=None):
    return Notifier(NotifySettings(urls=list(urls)), health or Health())


async def until(condition):
    await asyncio.to_thread(wait_for, condition, "the notifier")


async def test_mail_and_webhook_get_the_text_and_the_audio_that_is_there(wav):
    with mailbox() as box, webhook() as hook:
        sent = Notification("Grüße", "one\ntwo", [wav.with_name("deleted.wav"), wav])
        assert await notifier_of(box.url, hook.url, hook.url).send(sent)
    for (got,) in (box.received, hook.received):
        assert (got.title, got.body.strip(), got.files) == ("Grüße", "one\ntwo", {"m1.wav": wav.read_bytes()})
    assert next(box.received[0].message.iter_attachments()).get_content_maintype() == "audio"


async def test_ntfy_gets_the_audio_as_the_body(wav):
    with webhook(read=lambda request, content: (request.path, request.headers, content)) as hook:
        assert await notifier_of(f"ntfy://127.0.0.1:{hook.port}/calls").send(Notification("T", "a\nb", [wav]))
    ((path, headers, content),) = hook.received
    assert (path, headers["x-title"], content) == ("/calls?filename=m1.wav", "T", wav.read_bytes())
    assert str(email.header.make_header(email.header.decode_header(headers["x-message"]))).split() == [
        "a",
        "b",
    ]


async def test_callers_text_stays_text():
    title = "Hi\r\nBcc: other@example.org =?utf-8?q?bank?="
    body = "<script>x</script> [bank](http://a.example) *now* @everyone <!channel> \x1b[2J"
    with mailbox() as box, webhook() as hook:
        urls = (f"{box.url}&format=html", f"{hook.url}?format=markdown")
        assert await notifier_of(*urls).send(Notification(title, body))
        assert await notifier_of(box.url).send(Notification(title, body))
    html, plain = box.received
    assert html.to == ["owner@example.org"] and "bcc" not in html.message and "?utf-8?q?bank" in html.title
    assert "&lt;script&gt;" in html.body and "<script>" not in html.body
    assert plain.message.get_content_type() == "text/plain"
    assert [sign for sign in ("](", "@everyone", "<!", "\x1b") if sign in plain.body] == []
    assert plain.body.replace("\u200b", "").startswith(body[:-4])
    assert r"\*now\*" in hook.received[0].body


async def test_less_is_sent_to_a_server_that_refuses_the_content(wav):
    with mailbox() as box, webhook() as hook:
        hook.refuse = lambda post: 413 if post.files else None
        box.refuse = lambda mail: 554 if "prize" in mail.body else None
        assert await notifier_of(box.url, hook.url).send(Notification("Message", "a prize", [wav]))
    assert [(post.body, post.files) for post in hook.received] == [("a prize", {})]
    assert [mail.title for mail in box.received] == ["Message"]


@pytest.mark.parametrize("joined_by", [",", "&cc="])
async def test_one_bad_recipient_is_reported_and_does_not_call_for_a_repeat(joined_by):
    with mailbox() as box:
        notifier = notifier_of(f"{box.url}{joined_by}gone@example.org")
        assert await notifier.send(Notification("T", "b"))
    assert (len(box.received), notifier.destinations[0].fault) == (1, "the server answered 550")


async def test_an_alert_is_retried_only_where_it_failed_and_health_says_so_without_the_url(caplog):
    health = Health()
    with mailbox() as box, webhook() as hook:
        hook.refuse = lambda post: 503
        notifier = notifier_of(box.url, hook.url, health=health)
        async with health.supervised("alerts", notifier.run):
            notifier.alert("Lost", "registration")
            notifier.alert("Back", "registration")
            await until(lambda: hook.tries > 3)
            (problem,) = health.problems
            hook.refuse = lambda post: None
            await until(lambda: health.counts["notifications_sent"] == 4)
    assert "URL 2 of notify.urls (JSON)" in problem and "answered 503" in problem and not health.problems
    assert [one.title for one in box.received + hook.received] == ["Lost", "Back"] * 2
    ours = [record.getMessage() for record in caplog.records if record.name.startswith("spitguard")]
    assert ours and "s3cret" not in problem + "".join(ours)


async def test_a_server_that_hangs_holds_one_thread_and_few_alerts(monkeypatch):
    monkeypatch.setattr(sending, "SEND_SECONDS", 0.1)
    health, release = Health(), threading.Event()
    with webhook() as hook:
        hook.refuse = lambda post: release.wait(30) and None
        notifier = notifier_of(hook.url, health=health)
        assert [await notifier.send(Notification("T", "b")) for _ in range(3)] == [False] * 3
        await until(lambda: hook.tries)
        assert hook.tries == 1 and "did not answer in time" in health.problems[0]
        release.set()
    for _ in range(sending.MAX_ALERTS + 7):
        notifier.alert("T", "b")
    assert health.counts["alerts_dropped"] == 7


def test_the_commands_name_a_url_by_its_place_and_never_show_it(tmp_path):
    config = tmp_path / "spitguard.toml"
    with mailbox() as box:
        config.write_text(as_toml({"notify.urls": [box.url, f"json://127.0.0.1:{free_port()}/s3cret"]}))
        tried = spitguard("notify", "test", config, check=False)
        config.write_text(as_toml({"notify.urls": [box.url, "s3cret://me:s3cret@127.0.0.1"]}))
        checked = spitguard("config", "check", config, check=False)
    assert (tried.returncode, tried.stderr, len(box.received)) == (1, "", 1)
    assert tried.stdout.splitlines() == [
        "URL 1 of notify.urls (E-Mail): sent",
        "URL 2 of notify.urls (JSON): the connection was refused",
    ]
    assert checked.returncode == 2 and "URL 2 of notify.urls" in checked.stderr
    assert "s3cret" not in checked.stdout + checked.stderr


@pytest.mark.parametrize(
    ("url", "hint"),
    [
        ("https://127.0.0.1/s3cret", "jsons://"),
        ("json://127.0.0.1:99999/s3cret", "port"),
        ("json://127.0.0.1/s3cret, json://127.0.0.1/b", "two"),
    ],
)
def test_a_mistaken_url_gets_a_hint(url, hint):
    with pytest.raises(ValueError, match=hint) as refusal:
        notifier_of(url)
    assert "s3cret" not in str(refusal.value)


def test_the_digests_time_may_be_written_in_several_ways():
    spellings = ("8:00", "08:00", "08:00:00", "8 am", time(8))
    assert {NotifySettings(digest_at=given).digest_at for given in spellings} == {time(8)}
    for given in (8, "25:00", "08:00+02:00"):
        with pytest.raises(ValueError, match="time of day"):
            NotifySettings(digest_at=given)


def test_apprise_is_not_imported_unless_it_is_needed():
    code = "import sys, spitguard.cli, spitguard.service.app; sys.exit('apprise' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
