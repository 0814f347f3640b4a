"""Asterisk on loopback with the recipe, between a trunk, a desk phone and the service."""

import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.rig.machine import running, wait_for
from tests.rig.service import spitguard

_MODULES = """
res_pjproject res_sorcery_config res_sorcery_memory res_sorcery_astdb res_pjsip res_pjsip_session
res_pjsip_pubsub res_pjsip_sdp_rtp res_pjsip_t38 res_pjsip_caller_id res_pjsip_header_funcs
res_pjsip_endpoint_identifier_ip res_rtp_asterisk res_timing_timerfd res_curl chan_pjsip pbx_config
bridge_simple codec_ulaw codec_alaw cdr_csv app_dial app_exec app_originate app_stack app_verbose app_while
func_callerid func_cdr func_curl func_cut func_db func_global func_logic func_strings func_uri
"""
_ON_LOOPBACK = """
media_address = 127.0.0.1
bind_rtp_to_media_address = yes
t38_bind_udptl_to_media_address = yes
"""
_DIALPLAN = """
[from-trunk]
exten => _[+*0-9a-zA-Z]!,1,Set(_GOT_TO=${PJSIP_HEADER(read,To)})
 same => n,Dial(PJSIP/${EXTEN}@desk,,b(got^s^1))
 same => n,Hangup()
exten => h,1,Hangup()

[got]
exten => s,1,Set(PJSIP_HEADER(add,X-Got-To)=${GOT_TO})
 same => n,Return()

[from-desk]
exten => _[+0-9].,1,Gosub(spitguard-outbound,s,1(${EXTEN}))
 same => n,GotoIf(${LOOK_UP_PORT}?:dial)
 same => n,Set(LOOKED_UP=${CURL(http://127.0.0.1:${LOOK_UP_PORT}/)})
 same => n(dial),Dial(PJSIP/${EXTEN}@trunk)
 same => n,Hangup()
"""


def binary():
    """Debian 12 has no package of it, so CI skips too."""
    return shutil.which("asterisk") or pytest.skip("there is no asterisk on PATH; see docs/pbx.md")


@dataclass
class Asterisk:
    folder: Path

    def command(self, text):
        words = [binary(), "-C", self.folder / "asterisk.conf", "-rx", text]
        return subprocess.run(words, capture_output=True, text=True, timeout=30).stdout

    def untold(self):
        """The outgoing calls that the service has yet to hear of."""
        lines = self.command("database show spitguard").splitlines()
        return [line.partition(":")[2].strip() for line in lines if line.startswith("/")]

    def wait_for_the_service(self):
        def is_reachable():
            self.command("pjsip qualify spitguard")
            return " Avail " in self.command("pjsip show contacts like spitguard")

        wait_for(is_reachable, "Asterisk to reach the service")


def _peer(name, phone):
    return f"""
[{name}]
type = aor
contact = sip:{phone.address}
[{name}]
type = identify
endpoint = {name}
match = {phone.address}
[{name}]
type = endpoint
aors = {name}
context = {"spitguard-screen" if name == "trunk" else "from-desk"}
allow = !all,ulaw
direct_media = no
t38_udptl = yes
{_ON_LOOPBACK}"""


@contextmanager
def asterisk(folder, port, service_port, service, trunk, desk):
    """The recipe is changed only in its ports, its token and where it binds media."""
    program = binary()
    spitguard("recipe", "asterisk", folder, "--overwrite")
    own = {
        ":5070": f":{service_port}",
        ":8060": f":{service.http}",
        "paste-the-token-here": service.token,
    }
    for path in folder.glob("*_spitguard.conf"):
        text = path.read_text()
        for usual, here in own.items():
            text = text.replace(usual, here)
        path.write_text(text)
    places = ("astetcdir", "astdbdir", "astkeydir", "astspooldir", "astrundir", "astlogdir", "astcachedir")
    files = {
        "asterisk": "[directories]\n" + "".join(f"{place} = {folder}\n" for place in places),
        "modules": "[modules]\nautoload = no\n" + "".join(f"load = {name}.so\n" for name in _MODULES.split()),
        "logger": "[logfiles]\nmessages = warning,error,verbose(3)\n",
        "cdr": "[general]\nunanswered = yes\n[csv]\nusegmtime = yes\n",
        "stasis": "[declined_message_types]\n",
        "extensions": f"#include {folder}/extensions_spitguard.conf\n{_DIALPLAN}",
        "pjsip": f"[udp]\ntype = transport\nbind = 127.0.0.1:{port}\n{_peer('trunk', trunk)}"
        f"{_peer('desk', desk)}\n#include {folder}/pjsip_spitguard.conf\n"
        f"[spitguard](+type=endpoint){_ON_LOOPBACK}",
    }
    for name, text in files.items():
        (folder / f"{name}.conf").write_text(text)
    (folder / "cdr-csv").mkdir(exist_ok=True)
    with running([program, "-f", "-C", folder / "asterisk.conf"], folder / "console.log") as process:
        started = Asterisk(folder)
        wait_for(
            lambda: process.poll() is not None or "fully booted" in started.command("core waitfullybooted"),
            "Asterisk",
        )
        assert process.poll() is None, (folder / "console.log").read_text()
        yield started
