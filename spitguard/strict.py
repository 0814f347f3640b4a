"""Settings that refuse what they do not understand, and the TOML files they are read from."""

import difflib
import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator


class StrictModel(BaseModel):
    """A frozen group of settings in which a misspelt key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, given: Any) -> Any:
        known = cls.model_fields
        if isinstance(given, dict) and (unknown := [key for key in given if key not in known]):
            raise ValueError("; ".join(_unknown_key(str(key), list(known)) for key in unknown))
        return given


Model = TypeVar("Model", bound=BaseModel)


def _unknown_key(key: str, known: list[str]) -> str:
    close = difflib.get_close_matches(key.lower(), known, n=1)
    return f"unknown key {key!r}" + (f" (did you mean {close[0]!r}?)" if close else "")


def mistakes(error: ValidationError) -> list[str]:
    """One `key: mistake` line for each thing that is wrong."""
    lines = []
    for item in error.errors():
        key = ".".join(map(str, item["loc"]))
        lines.append(f"{key}: " * bool(key) + item["msg"].removeprefix("Value error, "))
    return lines


def load_toml(path: Path, model: type[Model]) -> Model:
    """Read a TOML file into `model`, or raise a ValueError that names the file, key and mistake."""
    try:
        return model.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        raise ValueError("\n".join(f"{path}: {line}" for line in mistakes(error))) from None
    except UnicodeDecodeError:
        raise ValueError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{path}: not valid TOML: {error}") from None
