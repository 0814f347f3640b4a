"""Makes a scenario's people, firms and campaigns, each from a seed of its own."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from random import Random

from spitguard.bandit.policy import Action
from spitsim.calls import Look, Sender
from spitsim.carriers import any_signing
from spitsim.directory import PLANS, CallerId, firm_name, number_stems
from spitsim.draws import factor, happens, popular, weighted
from spitsim.groups import CampaignGroup, Group, Population
from spitsim.network import Network
from spitsim.scenario import Scenario
from spitsim.words import Script

_VICTIMS = 5


class Senders:
    def __init__(self, scenario: Scenario, seed: int, world: int) -> None:
        self._scenario, self._seed, self._world = scenario, seed, world
        self._plan = PLANS[scenario.region]
        self._groups = {label: (kind, group) for label, kind, group in scenario.groups()}
        self._network = Network(scenario.trunks, Random(f"{seed}/trunks"), Random(f"{world}/providers"))
        self.regular = lru_cache(maxsize=10_000)(self._regular)

    def stranger(self, label: str, rng: Random) -> Sender:
        return self._sender(f"{label}/stranger", label, rng)

    def _regular(self, label: str, rank: int) -> Sender:
        return self._sender(f"{label}/{rank}", label, Random(f"{self._seed}/{label}/caller/{rank}"))

    def campaign(self, label: str, serial: str, group: CampaignGroup) -> Sender:
        sender = self._sender(f"{label}/{serial}", label, Random(f"{self._world}/{label}/campaign/{serial}"))
        if group.evades_after:
            sender.evades_after = group.evades_after
            sender.disguise = lru_cache(maxsize=1)(partial(self._disguise, sender.id, group))
            sender.look = sender.disguise(0)
        return sender

    def _disguise(self, campaign: str, group: Group, changes: int) -> Look:
        """Each change renews two of the route, the signing and the caller ID, in turn."""
        rngs = [Random(f"{self._world}/{campaign}/{part}/{(2 * changes + part) // 3}") for part in range(3)]
        return self._look(group, *rngs)

    def _sender(self, name: str, label: str, rng: Random) -> Sender:
        kind, group = self._groups[label]
        mean_talk = group.talk_seconds * self._scenario.talk_scale * factor(rng, group.talk_variety)
        look = self._look(group, rng, rng, rng)
        sender = Sender(
            name, label, kind, look, group.answered, mean_talk, self._chances(rng, group, kind.human)
        )
        sender.gives_up, sender.refused = group.gives_up, group.refused
        if group.says:
            topic, scenario = weighted(rng, group.says), self._scenario
            sender.script = Script(
                topic, rng.getrandbits(64), kind.human, scenario.region, scenario.word_errors
            )
            sender.leaves_message = 0.0 if happens(rng, group.silent) else group.leaves_message
        if group.copies and group.impersonates:
            _copy(sender, self._victim(rng, group.impersonates), group.copies)
        return sender

    def _chances(self, rng: Random, group: Group, human: bool) -> dict[Action, float]:
        stays = 1 - group.gives_up
        keys = self._scenario.spoken_digits * human if happens(rng, group.keyless) else 1.0
        return {
            Action.PRESS_DIGIT: stays * keys * self._scaled(group.passes_digit, human),
            Action.ENTER_CODE: stays * keys * self._scaled(group.passes_code, human),
            Action.SAY_REASON: stays * human,
        }

    def _scaled(self, pass_chance: float, human: bool) -> float:
        if human:
            return max(0.0, 1 - (1 - pass_chance) * self._scenario.fail_scale)
        return min(1.0, pass_chance * self._scenario.pass_scale)

    def _look(self, group: Group, route: Random, signing: Random, caller_id: Random) -> Look:
        return Look(
            self._network.route(route, group), any_signing(signing, group), self._caller_id(caller_id, group)
        )

    def _caller_id(self, rng: Random, group: Group) -> CallerId:
        numbering = weighted(rng, group.numbers)
        if numbering == "impersonate" and group.impersonates:
            return self._stolen(rng, group.impersonates)
        name = firm_name(rng) if rng.random() < group.named else None
        if not self._scenario.names or happens(rng, group.nameless):
            name = ""
        plan, local = self._plan, group.local
        if happens(rng, group.toll_free):
            plan, local = plan._replace(areas=plan.toll_free), 0.0
        return CallerId(plan, number_stems(rng, plan, numbering, local), name)

    def _victim(self, rng: Random, label: str) -> Sender:
        _, group = self._groups[label]
        assert isinstance(group, Population) and group.callers
        return self.regular(label, popular(rng, group.callers))

    def _stolen(self, rng: Random, label: str) -> CallerId:
        """A firm's number and name, or the numbers of a few people, whose names the directory supplies."""
        ids = [self._victim(rng, label).look.caller_id for _ in range(_VICTIMS)]
        if ids[0].name:
            return ids[0]
        stems: Sequence[str] = [stem for victim in ids if not victim.name for stem in victim.stems]
        return replace(ids[0], stems=stems)


def _copy(sender: Sender, victim: Sender, parts: Sequence[str]) -> None:
    sender.look = victim.look if "signing" in parts else sender.look._replace(caller_id=victim.look.caller_id)
    if "script" in parts and victim.script and sender.script:
        sender.script = replace(sender.script, imitates=victim.script)
