"""The ways by which calls reach a site: its trunks, or providers' and senders' own servers."""

from collections.abc import Sequence
from random import Random

from spitsim.draws import popular, weighted
from spitsim.groups import Group
from spitsim.servers import Server, any_software

_PROVIDERS = 30
_HOSTING_NETWORKS = 120


class Network:
    """Addresses come from 100.64.0.0/10, which the internet does not route."""

    def __init__(self, trunks: int, site: Random, world: Random) -> None:
        self._providers = [
            _cluster(world, f"100.64.{n}", f"sip.provider{n}.example", world.randint(1, 4))
            for n in range(_PROVIDERS)
        ]
        self._trunks = [_cluster(site, f"100.65.{n}", f"sbc.trunk{n}.example", 2) for n in range(trunks)]

    def route(self, rng: Random, group: Group) -> Sequence[Server]:
        """The servers among which one sender's calls are spread."""
        if self._trunks:
            # Mostly one trunk, with some calls overflowing to another.
            return [*rng.choice(self._trunks) * 4, *rng.choice(self._trunks)]
        if group.address:
            return [Server(str(group.address), str(group.address), any_software(rng))]
        if rng.random() >= group.own_server:
            return self._providers[popular(rng, _PROVIDERS)]
        rotates = weighted(rng, group.rotates) if len(group.rotates) > 1 else next(iter(group.rotates))
        if rotates != "nothing":
            return _botnet(rng) if rotates == "addresses" else _shape_shifter(rng)
        domain = rng.choice([None, f"pbx{rng.randrange(10**6)}.example"])
        return _cluster(rng, f"100.66.{popular(rng, _HOSTING_NETWORKS)}", domain, rng.choice((1, 1, 1, 2, 4)))


def _cluster(rng: Random, network: str, domain: str | None, count: int) -> list[Server]:
    software = any_software(rng)
    addresses = [f"{network}.{host}" for host in rng.sample(range(2, 255), count)]
    return [Server(address, domain or address, software) for address in addresses]


def _botnet(rng: Random) -> list[Server]:
    """One program on hundreds of machines, each in a network of its own."""
    software = any_software(rng)
    addresses = [
        f"100.{rng.randrange(68, 128)}.{rng.randrange(256)}.{rng.randrange(2, 255)}" for _ in range(500)
    ]
    return [Server(address, address, software) for address in addresses]


def _shape_shifter(rng: Random) -> list[Server]:
    """One machine that names another version and offers other codecs each time."""
    [server] = _cluster(rng, f"100.66.{popular(rng, _HOSTING_NETWORKS)}", None, 1)
    software = [(server.software[0], rng.randrange(200), any_software(rng)[2]) for _ in range(200)]
    return [Server(server.address, server.domain, each) for each in software]
