import pytest

from spitguard.files import table
from spitguard.strict import MAX_TOML_BYTES, parse_toml
from spitsim.scenario import parse_changes
from tests.rig.machine import program
from tests.rig.service import COMMAND, spitguard

HEADER, CALL = "start,caller,callee,talk_seconds\n", "2026-01-02 10:00:00,2025550143,2025550100,30"
DEEP = {
    "arrays": "a = " + "[" * 5000 + "]" * 5000,
    "tables": "a = " + "{a = " * 100 + "1" + "}" * 100,
    "key": "a" + ".a" * 100_000 + " = 1",
    "quoted key": "a" + " . 'a'.\"a\"" * 50_000 + " = 1",
    "heading and key": f"[a{'.a' * 50}]\na{'.a' * 50} = 1",
}


@pytest.fixture
def in_a_gigabyte(monkeypatch):
    monkeypatch.setattr("tests.rig.service.COMMAND", [program("prlimit"), f"--as={10**9}", *COMMAND])


@pytest.mark.parametrize(
    ("command", "piece", "cause"),
    [
        ("replay", "ab,", "line 1 is longer than the limit of 65,536 characters"),
        ("replay", "ab," * 8000 + "\n", "line 1 has more than the limit of 1,000 columns"),
        ("block --state state --file", "ab,", "line 1 is longer than the limit of 1,048,575 characters"),
    ],
    ids=["one line", "many columns", "one line of a list"],
)
def test_24_mb_of_csv_in_an_odd_shape_is_refused_with_the_cause(
    tmp_path, in_a_gigabyte, command, piece, cause
):
    (tmp_path / "big.csv").write_text(piece * (24_000_000 // len(piece)))
    done = spitguard(*command.split(), "big.csv", cwd=tmp_path, check=False)
    assert (done.returncode, done.stderr) == (2, f"spitguard: big.csv: {cause}\n")


def test_padding_and_a_crash_s_zeros_count_against_no_limit(tmp_path):
    (tmp_path / "calls.csv").write_text(HEADER + CALL + "," * 16_000 + "\n" + "\0" * 2_000_000 + CALL + "\n")
    assert "Read 2 records" in spitguard("replay", tmp_path / "calls.csv").stdout


@pytest.mark.parametrize("longest", [100, 1_000_000])
def test_quotes_that_reopen_on_every_line_cost_two_readings_at_most(monkeypatch, longest):
    readings, take = [], table._Feed.__next__
    monkeypatch.setattr(table._Feed, "__next__", lambda feed: readings.append(1) or take(feed))
    rows = list(table.read_rows(["x,y\n"] + ['a","b\n'] * 1000, longest))[1:]
    assert rows == [(line, ['a"', "b"]) for line in range(2, 1002)]
    assert len(readings) < 2200


def test_a_row_that_never_ends_is_not_gathered_whole():
    lines = iter(['a,b","c\n'] * 10_000)
    assert next(table.read_rows(lines, 1000)) == (1, ["a", 'b"', "c"])
    assert len(list(lines)) > 9000


@pytest.mark.parametrize("shape", DEEP)
def test_deeply_nested_toml_is_refused(shape):
    with pytest.raises(ValueError, match="limit of 64 levels"):
        parse_changes([DEEP[shape]])


def test_dots_in_comments_and_values_are_not_nesting():
    text = f"# {'.' * 200}\na.b.c = {[1.5] * 200}\nd = {['192.0.2.1'] * 200}"
    assert len(parse_toml(text)["d"]) == 200


@pytest.mark.parametrize(
    ("command", "text", "cause"),
    [
        ("config check", DEEP["arrays"], "nested deeper than the limit of 64 levels"),
        ("simulate", DEEP["key"], "nested deeper than the limit of 64 levels"),
        ("config check", "#" * (MAX_TOML_BYTES + 1), "larger than the limit of 16 MB"),
    ],
    ids=["deep settings", "deep scenario", "large settings"],
)
def test_a_toml_file_past_a_limit_is_named(tmp_path, in_a_gigabyte, command, text, cause):
    (tmp_path / "odd.toml").write_text(text)
    done = spitguard(*command.split(), "odd.toml", cwd=tmp_path, check=False)
    assert (done.returncode, done.stderr) == (2, f"spitguard: odd.toml: {cause}\n")
