"""What happens to a caller who is to be tested, from our answer to the end of the call."""

import asyncio

from spitguard.bandit.policy import Outcome
from spitguard.media.clip import Clip
from spitguard.media.tones import busy
from spitguard.service.calls.answered import AnsweredCall
from spitguard.service.calls.bridge import Failure, connect, talk
from spitguard.service.calls.challenge import challenge
from spitguard.sip.address import parse_uri
from spitguard.sip.message import Header

_BUSY = Clip(busy())


async def screen_caller(call: AnsweredCall, line: str) -> None:
    """`line` is the Request-URI that rings the callee."""
    await call.negotiated.wait()
    await _test(call)
    if call.passed is False:
        call.report(Outcome(passed=False))
        await _voicemail(call, line)
    elif failure := await _connect(call, line, []):
        call.report(Outcome(call.passed, unwanted=failure.unwanted))
        if call.agent.settings.voicemail and not failure.unwanted:
            await _voicemail(call, line)
        else:
            await call.audio.play(_BUSY)
    else:
        await talk(call)


async def _test(call: AnsweredCall) -> None:
    """Set `call.passed`, to None if the test says nothing about the caller, whatever the cause."""
    audio, prompts, settings = call.audio, call.agent.pool.prompts, call.agent.settings
    doubts: list[str] = []

    def interrupt(why: str) -> None:
        doubts.append(why)
        if not test.expired():
            test.reschedule(0)

    call.passed = False  # so it stays for a caller who hangs up on the test
    try:
        async with asyncio.timeout(None) as test:
            audio.on_doubt = interrupt
            on_failure = "voicemail" if settings.voicemail else "failed"
            call.passed = await challenge(
                audio, prompts, call.decision.action, settings.key_seconds, on_failure
            )
    except Exception:
        if not doubts:
            call.agent.core.health.fault("a tested call")
            doubts.append("its test met a fault")
    finally:
        audio.stop_listening()
    if call.passed:
        audio.peer.confirm()
        await audio.play(prompts["passed"])
    elif doubt := doubts[0] if doubts else audio.doubt:
        call.passed = None
        call.agent.core.not_tested(call.decision, doubt)


async def _voicemail(call: AnsweredCall, line: str) -> None:
    if not (template := call.agent.settings.voicemail):
        return
    mailbox = template.replace("{callee}", parse_uri(line).userinfo.partition(";")[0])
    diversion = "diversion", f"<{line.partition('>')[0]}>;reason=deflection"
    if await _connect(call, mailbox, [diversion], "voicemail"):
        await call.audio.play(_BUSY)
    else:
        await talk(call)


async def _connect(
    call: AnsweredCall, uri: str, headers: list[Header], what: str = "the line"
) -> Failure | None:
    try:
        failure = await connect(call, uri, headers)
    except Exception:
        call.agent.core.health.fault("a tested call")
        failure = Failure("dialling met a fault")
    if failure:
        call.drop_callee()
        call.agent.core.not_connected(call.decision, f"{what} was not reached, as {failure.why}")
    return failure
