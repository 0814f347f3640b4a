import csv
import json
from contextlib import closing
from datetime import UTC, datetime
from random import Random

import pytest

from spitguard.replay.records import Hints
from spitguard.replay.timeline import Timeline
from tests.rig.service import spitguard

START = datetime(2026, 12, 14, 9, 30, tzinfo=UTC).timestamp()
_TIMES = '"2026-12-14 09:30:00","2026-12-14 09:30:05","2026-12-14 09:31:19"'
_CLID, _DIAL = '"""Jo"" <2025550143>"', '"SIP/a-1","SIP/b-2","Dial","SIP/101,30"'
_ROUTE = '"2025550143","2025550100","from-trunk"'
FORMATS = {
    "cdr_csv": f'"",{_ROUTE},{_CLID},{_DIAL},{_TIMES},79,74,"ANSWERED","DOCUMENTATION"\n',
    "cdr_custom": f'{_CLID},{_ROUTE},{_DIAL},{_TIMES},"79","74","ANSWERED","DOCUMENTATION","","17.1","",3\n',
    "FreePBX dump": f'"14/12/2026 09:30:00",""Jo, A" <2025550143>",{_ROUTE},{_DIAL},'
    '79,74,ANSWERED,3,"","17.1",""\r',
    "FreePBX export": "calldate,clid,src,dst,dcontext,duration,billsec,disposition\n"
    f"2026-12-14 09:30:00,{_CLID},{_ROUTE},79,74,ANSWERED\n",
    "FreeSWITCH": f'"Jo","2025550143","2025550100","public",{_TIMES},"79","74",'
    '"NORMAL_CLEARING","a-b","","","PCMU","PCMU"\n',
    "CUCM": '"cdrRecordType","dateTimeOrigination","callingPartyNumber","finalCalledPartyNumber",'
    '"dateTimeConnect","duration"\nINTEGER,INTEGER,VARCHAR(50),VARCHAR(50),INTEGER,INTEGER\n'
    f'1,{START:.0f},"2025550143","2025550100",{START + 5:.0f},74\n',
    "plain": "start,caller,callee,talk_seconds\n2026-12-14T10:30:00+01:00,+12025550143,2025550100,74\n",
    "spreadsheet": "\ufeffCalls in December;;;\r\n\r\nStart;CALLER;Callee;Talk Seconds\r\n"
    "14.12.2026 09:30;(202) 555-0143;2025550100;0:01:14\r\n;;;\r\n",
}


def read(path, text, **hints):
    path = path / "calls.csv"
    path.write_bytes(text.encode())
    with closing(Timeline()) as timeline:
        timeline.read([path], Hints(**hints), lambda *_: None)
        return [call for _, call in timeline.in_order()], timeline.account


def ordinary_log(path, calls=3000):
    """People only: a few regulars and many strangers, with half of the answered calls under 30 s."""
    rng, rows = Random(3), ["start,caller,callee,talk_seconds"]
    for n in range(calls):
        who = Random(int(rng.paretovariate(0.4)) % 900)
        number = f"+1{who.choice([202, 301, 703])}{who.randrange(200, 999)}{who.randrange(10_000):04}"
        talk = round(rng.lognormvariate(who.gauss(3.4, 0.8), 1.1)) * (rng.random() < 0.7)
        rows.append(f"{START + 900 * n:.0f},{number},2025550100,{talk}")
    path.write_text("\n".join(rows))
    return path


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_is_recognised_without_a_flag(tmp_path, name):
    [call], account = read(tmp_path, FORMATS[name])
    assert (call.start, call.caller, call.callee) == (START, "+12025550143", "+12025550100")
    assert (call.direction, call.talk_seconds, account.skipped) == ("in", 74, 0)


def test_day_and_month_are_never_guessed_when_it_matters(tmp_path):
    text = "start,caller,talk_seconds\n01/02/2026 09:00,2025550143,5\n03/02/2026 09:00,2025550143,5\n"
    with pytest.raises(ValueError, match="--dates"):
        read(tmp_path, text)
    for calls, _ in (
        read(tmp_path, text, order="dmy"),
        read(tmp_path, text + "13/02/2026 09:00,2025550143,5\n"),
    ):
        assert calls[1].start - calls[0].start == 2 * 86_400


def test_other_columns_can_be_named(tmp_path):
    [call], _ = read(
        tmp_path,
        "a,b,c\n9,2025550143,2026-12-14 09:30\n",
        columns={"start": "c", "caller": "b", "talk_seconds": "1"},
    )
    assert (call.start, call.caller, call.talk_seconds) == (START, "+12025550143", 9)


def test_a_bad_row_is_skipped_counted_and_located(tmp_path):
    calls, account = read(
        tmp_path, FORMATS["plain"] + "yesterday,2025550143,1,5\n2026-12-15,2.02556E+11,1,5\n"
    )
    assert (len(calls), account.skipped) == (1, 2)
    assert "line 3: 'yesterday'" in account.problems[0] and "rounded" in account.problems[1]


@pytest.mark.parametrize("data", [b"", b"Dear diary\n", bytes(range(256)) * 9])
def test_a_file_of_neither_kind_is_told_what_was_expected(tmp_path, data):
    (tmp_path / "file").write_bytes(data)
    done = spitguard("replay", tmp_path / "file", check=False)
    assert done.returncode == 2 and "expected a pcap" in done.stderr


def test_an_outgoing_call_is_a_dialled_number_and_callers_text_stays_text(tmp_path):
    outgoing = FORMATS["cdr_csv"].replace(_ROUTE, '"101","2025550143","from-internal"').replace("-14", "-13")
    hostile = FORMATS["cdr_csv"].replace("Jo", "=1+1 <script>")
    (tmp_path / "in.csv").write_text(outgoing + hostile)
    outputs = ["--csv", tmp_path / "out.csv", "--report", tmp_path / "out.html"]
    found = json.loads(spitguard("replay", tmp_path / "in.csv", "--json", *outputs).stdout)
    assert (found["records"], found["outgoing"], found["screened"]) == (2, 1, 1)
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        [row] = csv.DictReader(file)
    assert row["name"].startswith("'=") and "dialled" in row["reason"]
    page = (tmp_path / "out.html").read_text()
    assert "<svg" in page and "<script" not in page and "Nobody in these files took a test" in page


def test_ordinary_calls_are_left_alone_and_a_second_replay_counts_nothing(tmp_path):
    words = ["replay", ordinary_log(tmp_path / "log.csv"), "--json", "--state", tmp_path / "state"]
    first, second = (json.loads(spitguard(*words).stdout) for _ in range(2))
    assert first["screened"] == 3000 and first["would_test"] <= 30
    assert (second["screened"], second["replayed_before"]) == (0, 3000)


def test_simulated_traffic_replays_alike_as_a_capture_and_as_records(tmp_path):
    files = tmp_path / "a.pcap", tmp_path / "a.csv"
    spitguard("simulate", "source", "--calls", 600, "--capture", files[0], "--records", files[1])
    captured, recorded = (json.loads(spitguard("replay", file, "--json").stdout) for file in files)
    assert captured["screened"] == recorded["screened"] == captured["answered"] == 600
    assert captured["talk_seconds"] == pytest.approx(recorded["talk_seconds"], rel=0.01)


@pytest.mark.parametrize(
    ("cells", "last"),
    [
        ("74|1.250", 1250),
        ("74|1,250", 1250),
        ("74|1 250,5", 1250.5),
        ("74.031|1.250", 1.25),
        ("7,5|1,250", 1.25),
    ],
)
def test_a_mark_before_three_digits_is_read_as_the_column_suggests(tmp_path, cells, last):
    rows = [f"2026-12-14 09:3{n};#N/A;{cell}" for n, cell in enumerate(cells.split("|"))]
    calls, _ = read(tmp_path, "\n".join(["start;caller;talk_seconds", *rows]))
    assert (calls[-1].caller, calls[-1].talk_seconds) == (None, last)
