"""SIPp, as many callers and as the phones that answer them."""

import csv
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.rig.machine import free_port, program, running, wait_for

_HERE = Path(__file__).parent


def _command(scenario, port, host):
    addresses = ["-i", host, "-p", port, "-mi", host, "-mp", free_port(), "-ci", "127.0.0.1"]
    tolerant = ["-default_behaviors", "all,-abortunexp", "-buff_size", 1 << 22]
    return [program("sipp"), "-sf", _HERE / scenario, "-nostdin", *addresses, *tolerant]


@contextmanager
def answering(folder, *options, port=None):
    """Gives the port on which every call is answered at once."""
    port = port or free_port()
    with running(
        [*_command("callee.xml", port, "127.0.0.1"), *options], folder / "callee.log", cwd=folder
    ) as child:
        wait_for(
            lambda: any(one.laddr.port == port for one in psutil.Process(child.pid).net_connections()), "SIPp"
        )
        yield port


@dataclass
class Calling:
    process: object
    folder: Path

    def finish(self):
        """How many calls succeeded, and how many failed."""
        self.process.wait()
        with (self.folder / "stats.csv").open() as file:
            *_, last = csv.DictReader(file, delimiter=";")
        return int(last["SuccessfulCall(C)"]), int(last["FailedCall(C)"])


@contextmanager
def calling(folder, port, callers, rate, *options, host="127.0.0.1", callee="+12025550100"):
    """One call for each of `callers`: a number, a user agent and milliseconds of talk."""
    folder = Path(tempfile.mkdtemp(prefix="sipp", dir=folder))
    (folder / "callers.csv").write_text("SEQUENTIAL\n" + "".join(f"{a};{b};{c}\n" for a, b, c in callers))
    bounds = ["-m", len(callers), "-r", rate, "-l", 20_000, "-timeout", f"{int(len(callers) / rate) + 120}s"]
    files = ["-inf", "callers.csv", "-trace_stat", "-stf", "stats.csv", "-trace_err", "-recv_timeout", 40_000]
    command = [*_command("caller.xml", free_port(), host), "-s", callee, *bounds, *files, *options]
    with running([*command, f"127.0.0.1:{port}"], folder / "caller.log", cwd=folder) as child:
        yield Calling(child, folder)


def call(*arguments, **options):
    with calling(*arguments, **options) as calls:
        return calls.finish()
