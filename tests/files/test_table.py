import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spitguard.files.report import Note, Plot, Section, Stats, Table, render_report
from spitguard.files.table import read_rows, write_table


def rows(text):
    return list(read_rows(io.StringIO(text)))


@pytest.mark.parametrize(
    "clid",
    ['"""Smith, Jo"" <101>"', '""Smith, Jo" <101>"', '"Smith, Jo" <101>', r'"\"Smith, Jo\" <101>"'],
)
def test_a_caller_id_is_one_cell_however_its_quotes_are_written(clid):
    assert rows(f'1,{clid},"a,b",,2\n') == [(1, ["1", '"Smith, Jo" <101>', "a,b", "", "2"])]


def test_a_quote_that_never_closes_spoils_only_its_row():
    assert rows('a,"b\nc,d\n\n"e","f\ng"\nh,i\n') == [
        (1, ["a", "b"]),
        (2, ["c", "d"]),
        (4, ["e", "f\ng"]),
        (6, ["h", "i"]),
    ]


@given(st.text(alphabet='ab",;\t\n\\ \0'))
def test_any_text_gives_rows_in_line_order(text):
    lines = [line for line, _ in rows(text)]
    assert lines == sorted(set(lines))


@given(st.text(alphabet=' \t\r\n=+-@";,a1\x1b'))
def test_no_text_becomes_a_formula(text):
    out = io.StringIO()
    write_table(out, ["a", "b"], [[text, -1.5]])
    [_, [cell, number]] = csv.reader(io.StringIO(out.getvalue()))
    assert not any(part.strip(' "').startswith(tuple("=+-@")) for part in cell.split(";"))
    assert cell.isprintable()
    assert number == "-1.5"


def test_a_report_keeps_text_as_text_and_loads_nothing():
    text = "<script>$x^$\udcff"
    plot = Plot(lambda axes: axes.plot([1, 2], label=text[:-1]), text)
    page = render_report(
        text, text, [Section(text, [text, Note(text), Stats([(text, text)]), Table([text], [[text]]), plot])]
    )
    assert "<script" not in page
    assert "http:" not in page
    assert page.count("&lt;script&gt;$x^$") == 12
    assert b"<svg" in page.encode()
