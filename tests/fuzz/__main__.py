"""`python -m tests.fuzz TARGET FOLDER [libFuzzer's options]` runs atheris, with its corpus in FOLDER."""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["spitguard"]):
    from tests.fuzz.targets import TARGETS

target, seed = TARGETS[sys.argv.pop(1)]
corpus = Path(sys.argv[1])
corpus.mkdir(exist_ok=True)
(corpus / "seed").write_bytes(seed)
atheris.Setup([*sys.argv, f"-artifact_prefix={corpus}/"], target)
atheris.Fuzz()
