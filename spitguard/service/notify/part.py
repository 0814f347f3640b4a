"""Notifications as a part of the service."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from spitguard.service.config import Config
from spitguard.service.core import ScreeningService
from spitguard.service.notify.notifier import Notifier


@asynccontextmanager
async def serving(config: Config, core: ScreeningService) -> AsyncIterator[Notifier]:
    notifier = core.notifier = Notifier(config.notify, core.health)
    async with core.health.supervised("sending alerts", notifier.run):
        yield notifier
