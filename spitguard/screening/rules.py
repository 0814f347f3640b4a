"""The rules that come before the learner. A call that one of them settles teaches nothing."""

from collections import OrderedDict
from typing import Any, NamedTuple

from spitguard.bandit.policy import Action
from spitguard.screening import numbers
from spitguard.screening.fields import Call, CallReader
from spitguard.screening.lists import Lists, Verdict, is_prefix
from spitguard.screening.settings import Settings, redress_kind
from spitguard.screening.veil import Veil
from spitguard.sip.message import Header, Message

MAX_DIALLED = 100_000
_EVERY_LINE = "*"


class Ruling(NamedTuple):
    rule: str
    action: Action
    why: str


_EMERGENCY = Ruling("emergency", Action.ALLOW, "it is a call to an emergency number")
_AFTER_EMERGENCY = Ruling("emergency_line", Action.ALLOW, "an emergency number was dialled from here lately")
_CALL_BACK = Ruling("emergency_callback", Action.ALLOW, "a trunk marked it as an emergency call-back")
_INTERNAL = Ruling("internal", Action.ALLOW, "it is an internal call")
_OPTED_OUT = Ruling("opted_out", Action.ALLOW, "the line opted out of screening")
_DIALLED = Ruling("dialled", Action.ALLOW, "one of our lines has dialled this number")


class Rules:
    def __init__(self, settings: Settings, reader: CallReader, veil: Veil) -> None:
        self._settings, self._reader = settings, reader
        self.lists, self._opted_out = Lists(veil), Lists()
        self._configured: dict[str, Verdict] = dict.fromkeys(settings.block, "block")
        self._configured |= dict.fromkeys(settings.allow, "allow")  # last, so that an entry on both rings
        for entry, verdict in self._configured.items():
            self.lists.put(entry, verdict)
        for entry in settings.opted_out:
            self._opted_out.put(entry, "allow")
        self._dialled: OrderedDict[str, float] = OrderedDict()
        self._emergencies: dict[str, float] = {}

    def judge(self, call: Call, now: float) -> Ruling | None:
        return (
            self._always_rings(call, now)
            or self._listed(call.shown, call.caller, now)
            or self._withheld(call)
        )

    def edit_list(self, entry: str, verdict: Verdict | None) -> None:
        """An entry that is taken off falls back to what the settings say of it."""
        if verdict := verdict or self._configured.get(entry):
            self.lists.put(entry, verdict)
        else:
            self.lists.remove(entry)

    def note_outbound(self, caller: str | None, callee: str | None, now: float) -> None:
        dialled = self._reader.line(callee)
        if dialled and self._is_emergency(dialled):
            # An extension does not tell which of our numbers the call showed, so any may be called back.
            line = self._reader.line(caller)
            self._emergencies[line if line and numbers.is_phone_number(line) else _EVERY_LINE] = now
        elif dialled and numbers.is_phone_number(dialled):
            self._dialled[dialled] = max(now, self._dialled.pop(dialled, now))
            if len(self._dialled) > MAX_DIALLED:
                self._dialled.popitem(last=False)

    def dump(self) -> dict[str, Any]:
        return {"dialled": dict(self._dialled), "emergencies": dict(self._emergencies)}

    def restore(self, state: dict[str, Any]) -> None:
        self._dialled = OrderedDict(state["dialled"])
        self._emergencies = dict(state["emergencies"])

    def _always_rings(self, call: Call, now: float) -> Ruling | None:
        source = call.source
        if call.callee and self._is_emergency(call.callee):
            return _EMERGENCY
        if self._emergencies and self._after_emergency(call, now):
            return _AFTER_EMERGENCY
        if source.trunk and call.invite and _marked_as_call_back(call.invite):
            return _CALL_BACK
        if _is_internal(call):
            return _INTERNAL
        if self._settings.opted_out and any(map(self._opted_out.match, self._lines(call))):
            return _OPTED_OUT
        return None

    def _is_emergency(self, dialled: str) -> bool:
        settings = self._settings
        return dialled in settings.emergency_numbers or numbers.is_emergency(dialled, settings.region)

    def _after_emergency(self, call: Call, now: float) -> bool:
        since = now - self._settings.emergency_minutes * 60
        self._emergencies = {line: at for line, at in self._emergencies.items() if at >= since}
        return any(line in self._emergencies for line in (_EVERY_LINE, *self._lines(call)))

    def _lines(self, call: Call) -> list[str]:
        """The line called. A trunk may put an account in the Request-URI, and the number in To."""
        addressee = self._reader.addressee(call.invite) if call.invite and call.source.trunk else None
        return [line for line in (call.callee, addressee) if line]

    def _listed(self, number: str | None, caller: str | None, now: float) -> Ruling | None:
        """The more specific entry wins, so a number that we dialled rings under a blocked prefix."""
        if number is None:
            return None
        match = self.lists.match(number)
        if match is None or match.from_fleet or is_prefix(match.entry):
            at = self._dialled.get(number)
            if at is not None and now - at < self._settings.dialled_days * 86_400:
                return _DIALLED
        if match is None:
            return None
        entry, verdict, from_fleet = match
        whose = "the fleet's" if from_fleet else "the"
        why = f"{entry if caller else 'the withheld number'} is on {whose} {verdict} list"
        return Ruling(f"{verdict}_list", Action.ALLOW if verdict == "allow" else Action.REJECT, why)

    def _withheld(self, call: Call) -> Ruling | None:
        if call.caller is None and self._settings.withheld != "learn":
            return Ruling(
                "withheld", Action(self._settings.withheld), "that is the setting for withheld callers"
            )
        return None


def is_from_inside(call: Call, ruling: Ruling) -> bool:
    """Whether one of our own lines is dialling."""
    return _is_internal(call) or (call.source.private and ruling is _EMERGENCY)


def _is_internal(call: Call) -> bool:
    return call.source.internal or (call.source.private and numbers.is_extension(call.caller))


def _marked_as_call_back(invite: Message) -> bool:
    """RFC 7090's mark, or the priority of an emergency services network (RFC 7135)."""
    return (invite.get("priority") or "").lower() == "psap-callback" or any(
        item.lower().startswith("esnet.") for item in invite.items("resource-priority")
    )


def rejection(settings: Settings) -> tuple[int, str, list[Header]]:
    """The status, phrase and headers that answer a blocked call: 603, or 603+ with a redress contact."""
    if settings.redress is None:
        return 603, "Decline", []
    text = f"v=analytics1;{redress_kind(settings.redress)}={settings.redress}"
    reason = f'SIP;cause=603;text="{text}";location={settings.redress_location}'
    return 603, "Network Blocked", [("Reason", reason)]
