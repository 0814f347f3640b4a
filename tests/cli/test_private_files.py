import grp
import os
import shlex
import subprocess

import pytest

from spitguard.cli import setup
from spitguard.files.private import open_private
from tests.rig.service import spitguard

OUR_GROUP = grp.getgrgid(os.getegid()).gr_name


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode(path):
    return path.stat().st_mode & 0o777


def recipe(name, folder, monkeypatch, group, **options):
    monkeypatch.setattr(setup, "_READ_BY", dict.fromkeys(setup._READ_BY, group))
    setup.recipe(setup.Recipe(name), folder, **options)
    return {path.name: mode(path) for path in folder.iterdir()}


def test_replay_s_files_are_their_owner_s_alone_even_over_older_ones(tmp_path):
    calls, csv, report = tmp_path / "calls.csv", tmp_path / "decisions.csv", tmp_path / "report.html"
    calls.write_text("start,caller,callee,talk_seconds\n2026-01-02 10:00:00,2025550143,2025550100,30\n")
    csv.write_text("older\n" * 1000)
    spitguard("replay", calls, "--csv", csv, "--report", report)
    assert (mode(csv), mode(report)) == (0o600, 0o600)
    assert "2025550143" in csv.read_text() and "older" not in csv.read_text()


def test_a_pipe_is_written_to_and_keeps_its_mode(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        with open_private(pipe) as stream:
            stream.write("text")
        assert (reader.read(), mode(pipe)) == ("text", 0o644)


def test_a_file_that_cannot_be_closed_to_others_is_refused_and_left_whole(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    (path := tmp_path / "theirs").write_text("theirs")
    monkeypatch.setattr(os, "fchmod", refuse)
    with pytest.raises(ValueError, match="cannot be closed to other users"):
        open_private(path)
    assert path.read_text() == "theirs"


@pytest.mark.parametrize(("group", "settings"), [(OUR_GROUP, 0o640), ("no such group", 0o600)])
def test_the_settings_are_closed_to_others_and_kamailio_s_files_are_not(
    tmp_path, monkeypatch, group, settings
):
    assert recipe("kamailio", tmp_path, monkeypatch, group) == {
        "spitguard.toml": settings,
        "spitguard.cfg": 0o644,
        "spitguard_hook.py": 0o644,
    }


@pytest.mark.parametrize(("group", "dialplan"), [(OUR_GROUP, 0o640), ("no such group", 0o644)])
def test_the_file_for_the_token_is_closed_only_if_asterisk_keeps_it(tmp_path, monkeypatch, group, dialplan):
    assert recipe("asterisk", tmp_path, monkeypatch, group)["extensions_spitguard.conf"] == dialplan


@pytest.mark.parametrize("before", [0o600, 0o644])
def test_the_unit_hands_the_settings_to_the_service(tmp_path, before):
    setup.recipe(setup.Recipe.SYSTEMD, tmp_path)
    (settings := tmp_path / "spitguard.toml").touch(before)
    unit = (tmp_path / "spitguard.service").read_text()
    command = unit.partition("\nExecStartPre=-+")[2].splitlines()[0].replace("/etc/spitguard/", "")
    subprocess.run(shlex.split(command.replace(" spitguard ", f" {OUR_GROUP} ")), cwd=tmp_path, check=True)
    assert mode(settings) == 0o640


def test_overwriting_a_recipe_spares_the_settings(tmp_path, monkeypatch, capsys):
    for name in ("spitguard.toml", "spitguard.cfg"):
        (tmp_path / name).write_text("mine")
    recipe("kamailio", tmp_path, monkeypatch, OUR_GROUP, overwrite=True)
    assert (tmp_path / "spitguard.toml").read_text() == "mine"
    assert "route[SPITGUARD]" in (tmp_path / "spitguard.cfg").read_text()
    assert "spitguard.toml is kept" in capsys.readouterr().out
