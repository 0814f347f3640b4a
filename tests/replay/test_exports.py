"""Call lists of PBXs, routers and phones. The rows are made up, and translated headings are model-written."""

import csv
import gzip
import io
import json
from contextlib import closing
from random import Random

import pytest

from spitguard.replay.records import Hints
from spitguard.replay.timeline import Timeline
from spitguard.replay.words import way_of
from tests.replay.test_records import START, read
from tests.rig.service import spitguard

TALKED, MISSED, DIALLED = "+12025550143", "+12025550144", "+12025550145"
T = [f"2026-12-14T09:3{n}:00" for n in range(3)]
MS = [f"{(START + 60 * n) * 1000:.0f}" for n in range(3)]


def three_cx(header, answered="Answered", unanswered="Unanswered", totals="Totals"):
    return f"""{header}
{T[0]},Jo ({TALKED}),ScreeningService (810),12025550100,{answered},0:00:04,0:02:00,0:02:04,
{T[1]},2025550144,ScreeningService (810),12025550100,{unanswered},0:00:20,0:00:00,0:00:20,
{T[2]},ScreeningService (810),2025550145,,{answered},0:00:02,1:02:00,1:02:02,
{totals},3,,,,0:00:26,1:04:00,1:04:26,"""


def fritz(header, out=4):
    area = "Washington," * (header.count(",") == 7)
    return f"""{header}
1,14.12.26 09:30,Jo,2025550143,{area}Hall,Internet: 2025550100,0:02
2,14.12.26 09:31,,2025550144,{area},Internet: 2025550100,0:00
{out},14.12.26 09:32,,2025550145,{area}Hall,Internet: 2025550100,1:02"""


def android(header, *ways):
    rows = zip((TALKED, MISSED, DIALLED), MS, (120, 9, 3720), ways, strict=True)
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)])


def yeastar(header, incoming="Inbound", outgoing="Outbound", talk=("00:02:00,", "00:00:00,", "01:02:00,")):
    return f"""{header}
12/14/2026 09:30:00,2025550143,Pat<1001>,00:02:05,00:00:05,{talk[0]}ANSWERED,{incoming}
12/14/2026 09:31:00,2025550144,Pat<1001>,00:00:20,00:00:20,{talk[1]}NO ANSWER,{incoming}
12/14/2026 09:32:00,Pat<1001>,2025550145,01:02:06,00:00:06,{talk[2]}ANSWERED,{outgoing}"""


HEADED = {
    "3CX 18": three_cx("Call Time,Caller ID,Destination,Did,Status,Ringing,Talking,Total Duration,Call Type"),
    "3CX in German": three_cx(
        "Anrufzeit,Anrufer-ID,Ziel,DID,Status,Klingeln,Gespräch,Gesamtdauer,Anruftyp",
        *("Beantwortet", "Nicht beantwortet", "Gesamt"),
    ),
    "3CX 20": f"""Call Time,Call ID,From,To,Direction,Status,Ringing,Talking
2026-12-14T09:29:50,a-1,{TALKED},Menu (800),Inbound,Answered,00:00:00,00:00:10
{T[0]},a-1,{TALKED},"Doe, Pat (810)",Inbound Queue,Answered,00:00:04,00:02:00
{T[1]},a-2,{MISSED},"Doe, Pat (810)",Inbound,Unanswered,00:00:20,00:00:00
{T[2]},a-3,"Doe, Pat (810)",{DIALLED},Outbound,Answered,00:00:02,01:02:00""",
    "FRITZ!OS 7": fritz(
        "Typ,Datum,Name,Rufnummer,Landes-/Ortsnetzbereich,Nebenstelle,Eigene Rufnummer,Dauer"
    ),
    "FRITZ!OS 4": fritz("Typ,Datum,Name,Rufnummer,Nebenstelle,Eigene Rufnummer,Dauer", out=3),
    "FRITZ!Box in English": fritz("Type,Date,Name,Number,Extension,Outgoing Caller ID,Duration"),
    "Android": android(
        "number,timestamp,duration,call_type", "CallType.incoming", "CallType.missed", "CallType.wifiOutgoing"
    ),
    "Android's own codes": android("number,date,duration,type", 1, 3, 2),
    "Android's codes as decimals": android("number,date,duration,type", 1.0, 3.0, 2.0),
    "Android in French": android("Numéro,Date,Durée,Type d'appel", "Entrant", "Manqué", "Sortant"),
    "Android, any heading": android("Phone,Date,Duration,Kind", "INCOMING_TYPE", "Rejected", "Dialed"),
    "Yeastar": yeastar(
        "Time,Call From,Call To,Call Duration,Ring Duration,Talk Duration,Status,Communication Type"
    ),
    "Yeastar with no talk column": yeastar(
        "Time,Call From,Call To,Call Duration,Ring Duration,Last Status,Communication Type", talk=[""] * 3
    ),
    "Yeastar with units": yeastar("Time,From,To,Duration,Ring Time(s),Talk Time (hh:mm:ss),Status,Type"),
    "Yeastar, talk heading unknown": yeastar("Zeit,Von,An,Anrufdauer,Klingeldauer,Redezeit,Status,Typ"),
    "Yeastar in German": yeastar(
        "Zeit,Anruf von,Anruf an,Anrufdauer,Klingeldauer,Gesprächsdauer,Status,Kommunikationstyp",
        *("Eingehend", "Ausgehend"),
    ),
    "times of answer and end": f"""start,from,to,answer time,end time
{T[0]},{TALKED},810,2026-12-14 09:30:05,2026-12-14 09:32:05
{T[1]},{MISSED},810,,2026-12-14 09:31:20
{T[2]},810,{DIALLED},2026-12-14 09:32:05,2026-12-14 10:34:05""",
}
IN_FIXED_ORDER = {
    "FRITZ!Box, one heading twice": fritz(
        "Type,Date,Name,Telephone number,Extension,Telephone number,Duration"
    ),
    "FRITZ!Box, unknown language": fritz("Tyyppi,Päivä,Nimi,Puhelin,Alue,Laite,Oma,Kesto"),
    "3CX's cdr.log": f"""Call 1,0A_1,00:02:00,2026/12/14 09:30:00,2026/12/14 09:30:04,,Ended,{TALKED},Ext.810
Call 2,0A_2,,2026/12/14 09:31:00,,,Ended,{MISSED},Ext.810
Call 3,0A_3,01:02:00,2026/12/14 09:32:00,2026/12/14 09:32:04,,Ended,Ext.810,{DIALLED}""",
}


def assert_the_three_calls(calls, account):
    assert (account.problems, account.notes) == ([], [])
    assert [(call.start - START, call.direction, call.answered, call.talk_seconds) for call in calls] == [
        (0, "in", True, 120),
        (60, "in", False, None),
        (120, "out", True, 3720),
    ]
    assert [calls[0].caller, calls[1].caller, calls[2].callee] == [TALKED, MISSED, DIALLED]


@pytest.mark.parametrize("name", HEADED | IN_FIXED_ORDER)
def test_each_export_gives_the_same_three_calls(tmp_path, name):
    assert_the_three_calls(*read(tmp_path, (HEADED | IN_FIXED_ORDER)[name]))


@pytest.mark.parametrize("name", HEADED)
def test_so_it_does_with_its_columns_shuffled_and_saved_on_windows(tmp_path, name):
    rows = list(csv.reader(io.StringIO(HEADED[name])))
    order = Random(1).sample(range(len(rows[0])), len(rows[0]))
    text = "sep=;\r\n" + "".join(";".join(cells[at] for at in order) + "\r\n" for cells in rows)
    assert_the_three_calls(*read(tmp_path, text.encode("cp1252").decode(errors="replace")))


@pytest.mark.parametrize("name", [name for name in HEADED | IN_FIXED_ORDER if "FRITZ" in name])
def test_a_fritz_box_s_own_number_is_the_line(tmp_path, name):
    calls, _ = read(tmp_path, (HEADED | IN_FIXED_ORDER)[name])
    assert calls[0].callee == calls[2].caller == "+12025550100"


def test_a_call_that_a_fritz_box_rejected_is_not_a_dialled_number(tmp_path):
    calls, _ = read(tmp_path, HEADED["FRITZ!OS 7"].replace("\n2,", "\n3,"))
    assert (calls[1].direction, calls[1].answered) == ("in", False)


def test_a_call_between_extensions_is_not_screened(tmp_path):
    calls, _ = read(tmp_path, HEADED["3CX 18"].replace("2025550145", "Sales (811)"))
    assert calls[2].direction == "internal"


@pytest.mark.parametrize(
    ("cell", "way"),
    [
        ("In uscita", "out"),
        ("Outgoing (unanswered)", "out"),
        ("Incoming missed", "missed"),
        ("Nicht angenommen", "missed"),
        ("CallType.answeredExternally", "missed"),
        ("International", "unsaid"),
        ("Inbound/Outbound", None),
        ("Inactive", None),
        ("CallType.unknown", None),
    ],
)
def test_a_direction_is_read_by_whole_words(cell, way):
    assert way_of(cell) == way


def test_an_unknown_direction_is_named_and_can_be_explained(tmp_path):
    path = tmp_path / "calls.csv"
    path.write_text(android("number,date,duration,type", "incoming", "missed", "Lähtevä"))
    found = json.loads(spitguard("replay", path, "--json").stdout)
    assert (found["screened"], found["skipped"]) == (2, 1)
    assert "line 4: the direction 'Lähtevä' is not known" in found["problems"][0]
    found = json.loads(spitguard("replay", path, "--json", "--directions", "Lähtevä=out").stdout)
    assert (found["screened"], found["outgoing"], found["skipped"]) == (2, 1, 0)


def test_digits_of_an_unknown_maker_are_not_taken_for_a_direction(tmp_path):
    text = f"start,caller,callee,talk_seconds,type\n{T[0]},{TALKED},810,5,2\n"
    with pytest.raises(ValueError, match="the direction '2' is not known"):
        read(tmp_path, text)
    [call], _ = read(tmp_path, text, columns={"direction": "none"})
    assert call.direction == "in"


def test_a_missing_column_is_said(tmp_path):
    calls, account = read(tmp_path, HEADED["3CX 18"].replace("Talking,Total Duration", "Puhe,Kesto"))
    assert "no column gives talk time" in account.notes[0]
    assert (calls[0].answered, calls[0].talk_seconds) == (True, None)
    with pytest.raises(ValueError, match="no column gives talk time"):
        read(tmp_path, f"start,caller,Puhe\n{T[0]},{TALKED},5\n")
    _, account = read(tmp_path, android("number,date,duration,Suunta", "a", "b", "c"))
    assert "no column gives the direction" in account.notes[0]


def test_a_short_file_that_is_cut_off_keeps_its_rows(tmp_path):
    rows = "".join(f"{START + n:.0f},{TALKED},{Random(n).randbytes(60).hex()},5\n" for n in range(800))
    path = tmp_path / "calls.csv.gz"
    path.write_bytes(gzip.compress(f"start,caller,name,talk_seconds\n{rows}".encode())[:-3000])
    with closing(Timeline()) as timeline:
        timeline.read([path], Hints(), lambda *_: None)
        assert timeline.records > 500 and "cut off" in timeline.account.problems[0]
