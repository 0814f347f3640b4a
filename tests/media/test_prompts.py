import os
import subprocess
import sys

import pytest
import soundfile

from spitguard.bandit.actions import Action
from spitguard.media.g711 import FRAME, RATE
from spitguard.media.prompt_texts import languages
from spitguard.media.prompts import NAMES, Prompts
from spitguard.media.tones import chord
from spitguard.service.calls.audio_settings import AudioSettings

DIGIT_TESTS = (Action.PRESS_DIGIT, Action.ENTER_CODE)


def record(folder, *names):
    for name in names:
        soundfile.write(folder / f"{name}.wav", chord([500], 0.3, 3000), RATE)


def longest_greeting(prompts):
    requests = [prompts.ask(test, by_voice) for test in DIGIT_TESTS for by_voice in (False, True)]
    return (len(prompts["recorded"].frames) + max(len(clip.frames) for clip in requests)) * FRAME / RATE


def command(*words, before=""):
    program = [sys.executable, "-c", f"{before}from spitguard.cli import main; main()", "prompts"]
    return subprocess.run([*program, *map(os.fspath, words)], capture_output=True, text=True)


def test_each_language_and_the_shipped_voice_have_every_prompt():
    assert {code: tuple(language.script) for code, language in languages().items()} == dict.fromkeys(
        ["en", "de", "fr", "es", "it"], NAMES
    )
    prompts = Prompts()
    assert all(prompts[name].frames for name in NAMES)
    assert longest_greeting(prompts) <= 3.6


def test_an_operators_own_request_is_also_the_one_that_offers_speech(tmp_path):
    record(tmp_path, "press_digit")
    prompts, shipped = Prompts(tmp_path), Prompts()
    assert prompts.ask(Action.PRESS_DIGIT, True).frames == prompts["press_digit"].frames
    assert prompts.ask(Action.ENTER_CODE, True).frames == shipped["enter_code_or_say"].frames
    assert prompts.ask(Action.ENTER_CODE, False).frames == shipped["enter_code"].frames


def test_another_language_needs_every_prompt_and_the_error_says_how_to_make_them(tmp_path):
    for folder in (None, tmp_path, tmp_path / "absent"):
        with pytest.raises(ValueError, match="spitguard prompts --language de"):
            Prompts(folder, "de")
    record(tmp_path, *set(NAMES) - {"goodbye", "press_digit_or_say"})
    with pytest.raises(ValueError, match=r"lacks goodbye; .* record them"):
        Prompts(tmp_path, "nl")
    record(tmp_path, "goodbye")
    assert Prompts(tmp_path, "nl")["goodbye"].frames != Prompts()["goodbye"].frames


def test_a_language_is_given_by_its_code():
    assert {AudioSettings(language=text).language for text in ("de", "DE", "de-AT", "de_DE")} == {"de"}
    with pytest.raises(ValueError, match="two-letter code"):
        AudioSettings(language="German")


def test_the_command_makes_a_folder_of_prompts_and_replaces_none_unasked(tmp_path):
    made = command(tmp_path / "new")
    assert f'prompts = "{tmp_path / "new"}"' in made.stdout, made.stderr
    assert {path.stem for path in (tmp_path / "new").iterdir()} == set(NAMES)
    assert longest_greeting(Prompts(tmp_path / "new")) <= 3.6
    assert "--overwrite" in command(tmp_path / "new").stderr


def test_without_piper_the_command_says_what_to_install(tmp_path):
    done = command(tmp_path, before="import sys; sys.modules['piper'] = None; ")
    assert done.returncode == 2
    assert "pip install 'spitguard[voices]'" in done.stderr
