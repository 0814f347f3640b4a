"""The settings of a test's audio."""

from pathlib import Path

from pydantic import Field, IPvAnyAddress, IPvAnyNetwork, field_validator

from spitguard.media.prompt_texts import language_code
from spitguard.strict import StrictModel


class AudioSettings(StrictModel):
    rtp_ports: tuple[int, int] = Field(
        (20002, 29999),
        description="The first and last UDP port for audio. A test takes one even port, a passed call two.",
    )
    media_peers: list[IPvAnyNetwork] = Field(
        [],
        description="Networks of your carriers' media servers, which are sent audio before they send any.",
    )
    media_address: IPvAnyAddress | None = Field(
        None, description="The address that callers send audio to, if this machine is behind NAT."
    )
    prompts: Path | None = Field(None, description="A folder of WAV files that replace the built-in prompts.")
    language: str = Field("en", description="The language that callers are spoken to in, and say digits in.")

    @field_validator("language")
    @classmethod
    def _is_a_language(cls, text: str) -> str:
        return language_code(text)

    @field_validator("rtp_ports")
    @classmethod
    def _is_a_range(cls, ports: tuple[int, int]) -> tuple[int, int]:
        if not (ports[0] >= 1024 and ports[0] + 3 <= ports[1] <= 65535):
            raise ValueError("expected [first, last] between 1024 and 65535, at least four ports in all")
        return ports
