"""Giving messages to users."""

import asyncio
import json

import aiohttp

from tests.messages.rig import SECOND, Speech, decide, filed, kept, serving
from tests.rig.service import service, spitguard

SCHOOL = "This is Lincoln Elementary School. School is closed today because of snow. Classes resume tomorrow."
SCAM = (
    "We have been trying to reach you about your car's extended warranty. Press one to speak to a specialist."
)


async def test_commands_list_export_and_delete(state, tmp_path):
    def run(*words, **options):
        return spitguard("messages", *words, "--state", state, **options)

    async with serving(state, Speech()) as core:
        odd = await filed(core, "\x1b[2Jhi\nthere", SECOND, decide(core, caller="../../x"), failed=False)
        spam = await filed(core, "spam")
        listed = json.loads((await asyncio.to_thread(run, "--json")).stdout)
        assert [one["id"] for one in listed] == [spam.id, odd.id]
        assert {"call_id", "caller", "callee", "seconds", "transcript", "folder"} < set(listed[0])
        assert "Deleted 1 message." in (await asyncio.to_thread(run, "delete", "--folder", "spam")).stdout
    table = run().stdout
    assert len(table.splitlines()) == 2 and "\x1b" not in table
    run("export", out := tmp_path / "out")
    text, audio = sorted(out.iterdir())
    assert json.loads(text.read_text())["caller"] == odd.caller
    assert audio.read_bytes() == odd.wav(state).read_bytes() and not audio.stat().st_mode & 0o77
    assert "no message has the id" in run("delete", odd.id, "../spitguard", check=False).stderr
    spitguard("messages", "--state", state, "delete", odd.id)
    assert kept(state) == [] == list((state / "messages").iterdir())


async def test_the_api_lists_plays_and_deletes(state):
    async with serving(state, Speech()) as core:
        first = await filed(core, "Grüße von ANNA", failed=False)
        second = await filed(core, "spam", SECOND, decide(core, caller="+14155550111"))
        token = {"Authorization": f"Bearer {(state / 'token').read_text().strip()}"}
        async with aiohttp.ClientSession(core.url) as client:

            async def ask(path, method="GET", headers=token):
                async with client.request(method, f"/v1/messages{path}", headers=headers) as reply:
                    return reply.status, await reply.read()

            for query, found in {
                "": [second, first],
                "folder=spam": [second],
                "search=grüsse von anna": [first],
                "search=(415) 555-0111": [second],
                f"before={second.at}": [first],
                "limit=1": [second],
            }.items():
                assert [one["id"] for one in json.loads((await ask(f"?{query}"))[1])] == [m.id for m in found]
            assert (await ask(f"/{first.id}/audio", headers={}))[0] == 401
            assert await ask(f"/{first.id}/audio") == (200, first.wav(state).read_bytes())
            assert json.loads((await ask(f"/{first.id}"))[1])["heard_at"]
            assert [(await ask(f"/{first.id}", "DELETE"))[0] for _ in range(2)] == [204, 404]
            assert (await ask(f"/{first.id}/audio"))[0] == 404 and not first.wav(state).exists()


def test_a_pbx_s_transcript_is_triaged_and_kept_once(tmp_path):
    with service(tmp_path) as running:

        def report(caller, text, passed=False):
            call = running.api("/screen", {"caller": caller, "callee": "2025550100", "call_id": caller})
            return running.api("/outcome", {"id": call["id"], "passed": passed, "transcript": text})

        first = report("3125550188", SCHOOL)
        again = running.api("/outcome", {"id": running.calls()[0]["id"], "transcript": SCHOOL})
        assert first["known"] and first["folder"] != "spam" and again == first | {"known": False}
        assert report("4155550111", SCAM)["folder"] == "spam"
        assert report("4155550112", SCAM, passed=True)["folder"] == "inbox"
        report("4155550113", "")
        _, scam, school = running.api("/messages")
        assert (school["caller"], school["transcript"]) == ("+13125550188", SCHOOL)
        assert running.fetch(f"/v1/messages/{school['id']}/audio")[0] == 404
        running.api("/feedback", {"id": scam["call_id"], "verdict": "wanted"})
        assert running.api(f"/messages/{scam['id']}")["folder"] == "inbox"
    with service(tmp_path) as running:
        late = running.api("/outcome", {"id": "unknown", "transcript": SCHOOL})
        assert not late["known"] and running.api("/messages")[0]["folder"] == late["folder"] != "spam"
