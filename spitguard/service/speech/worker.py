"""The speech worker's process: `prepare CONVERTED [CHECKPOINT]`, or `serve` with the arguments of `_serve`.

Each socket is a lane with its own thread, so that digits do not wait for a message to be transcribed.
A request is a line of JSON and then the audio; a reply is a line of JSON. A lane first replies when ready.
"""

import json
import os
import socket
import sys
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

_NICENESS = 10


def main(job: str, *words: str) -> None:
    os.nice(_NICENESS)
    os.umask(0o077)
    threading.excepthook = lambda failure: _fail(failure.exc_value)
    threading.Thread(target=_end_with_the_service, daemon=True).start()
    try:
        if job == "prepare":
            from spitguard.speech.model import prepare

            prepare(Path(words[1]) if words[1:] else None, Path(words[0]))
        else:
            _serve(*words)
    except Exception as error:
        _fail(error)


def _end_with_the_service() -> None:
    """Only the service holds the other end of our input, and it never writes."""
    os.read(0, 1)
    os._exit(0)


def _fail(error: BaseException | None) -> NoReturn:
    """The service reads the last line of our output as the cause."""
    print(type(error).__name__ + ":", " ".join(str(error).split())[:300], flush=True)
    os._exit(1)


def _serve(model: str, fingerprints: str, voice: str, language: str, messages: str, answers: str) -> None:
    from spitguard.media.g711 import Law
    from spitguard.media.prompts import NAMES, Prompts
    from spitguard.speech.digits import hear_digits
    from spitguard.speech.listener import Listener
    from spitguard.speech.whisper import Whisper

    whisper, prompts = Whisper(Path(model)), Prompts(Path(voice) if voice else None, language)
    listener = Listener(whisper, Path(fingerprints), (prompts[name].encoded(Law.PCMU) for name in NAMES))
    threading.Thread(target=_answer, args=(int(answers), partial(hear_digits, whisper)), daemon=True).start()
    _answer(int(messages), listener.hear)


def _answer(descriptor: int, work: Callable[..., Any]) -> None:
    with socket.socket(fileno=descriptor) as lane, lane.makefile("rb") as requests:
        lane.sendall(b"null\n")
        for line in requests:
            size, *arguments = json.loads(line)
            lane.sendall(json.dumps(work(requests.read(size), *arguments)).encode() + b"\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
