"""What makes a section of the settings start a part of the service, such as a front end."""

from typing import ClassVar

from spitguard.strict import StrictModel


class PartSettings(StrictModel):
    module: ClassVar[str]
    """Has `serving(config, core)`, an async context manager. It is imported only if the part is enabled."""

    @property
    def enabled(self) -> bool:
        return True
