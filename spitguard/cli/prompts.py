"""The command `prompts`."""

import json
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def prompts(
    folder: Annotated[Path, typer.Argument(help="Where the WAV files go.")],
    language: Annotated[
        str | None, typer.Option(metavar="CODE", help="en, de, fr, es or it. By default, the voice's.")
    ] = None,
    voice: Annotated[
        str | None, typer.Option(metavar="NAME", help="A Piper voice's name, or its .onnx file.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace prompts that are there.")] = False,
) -> None:
    """Speak the prompts with a Piper voice, into a folder for audio.prompts."""
    import soundfile

    from spitguard.media.g711 import RATE
    from spitguard.media.prompt_texts import language_code, languages
    from spitguard.media.prompts import GREETING_SECONDS, recordings

    def known(code: str) -> str:
        if code not in languages():
            raise ValueError(f"there are no texts in {code!r}, only in {', '.join(languages())}")
        return code

    asked = known(language_code(language)) if language else None
    present = recordings(folder) if folder.exists() else {}
    if present and not overwrite:
        raise ValueError(f"{folder} holds prompts already; --overwrite replaces them")
    try:
        from spitguard.media.synthesis import Voice, greeting_seconds
    except ModuleNotFoundError as error:
        raise ValueError(
            f"this command needs Piper ({error.name} is missing), which is under the GPL and so "
            "comes apart: pip install 'spitguard[voices]'"
        ) from None
    speaker = Voice(voice or languages()[asked or "en"].voice)
    if asked and speaker.language != asked:
        raise ValueError(f"this voice speaks {speaker.language!r}; try --voice {languages()[asked].voice}")
    sounds = speaker.speak(languages()[known(speaker.language)].script)
    folder.mkdir(parents=True, exist_ok=True)
    for name, samples in sounds.items():
        soundfile.write(present.get(name, folder / f"{name}.wav"), samples, RATE, "ULAW", format="WAV")
    if (seconds := greeting_seconds(sounds)) > GREETING_SECONDS:
        print(f"This voice is slow: callers wait up to {seconds:.1f} s for the first digit.")
    print(f"{len(sounds)} prompts are in {folder}. Listen to them, then set:\n\n[audio]")
    print(f'language = "{speaker.language}"')
    print(f"prompts = {json.dumps(str(folder.absolute()), ensure_ascii=False)}")
