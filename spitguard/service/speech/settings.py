"""The [speech] section of the settings."""

from pathlib import Path

from pydantic import Field, field_validator

from spitguard.service.part import PartSettings


class SpeechSettings(PartSettings):
    module = "spitguard.service.speech.client"

    transcribe: bool = Field(
        True,
        description="Transcribe messages and hear spoken digits, if the `speech` extra is installed "
        "and `sip.listen` is set.",
    )
    model: Path | None = Field(
        None,
        description="A folder with a multilingual Whisper model, as OpenAI publishes it or in CTranslate2's "
        "format. When not set, openai/whisper-base is fetched from Hugging Face, once.",
    )

    @property
    def enabled(self) -> bool:
        return self.transcribe

    @field_validator("model")
    @classmethod
    def _holds_a_model(cls, folder: Path | None) -> Path | None:
        if folder and not (folder / "tokenizer.json").is_file():
            raise ValueError(f"{folder} is not a Whisper model's folder: it has no tokenizer.json")
        if folder and not any((folder / name).is_file() for name in ("model.bin", "model.safetensors")):
            raise ValueError(f"{folder} has neither model.safetensors nor model.bin")
        return folder
