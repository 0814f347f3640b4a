"""Notifications as a part of the service."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from spitguard.service.config import Config
from spitguard.service.core import ScreeningService
from spitguard.service.notify.courier import Courier
from spitguard.service.notify.notifier import Notifier
from spitguard.service.notify.outbox import Outbox


@asynccontextmanager
async def serving(config: Config, core: ScreeningService) -> AsyncIterator[Notifier]:
    notifier = core.notifier = Notifier(config.notify, core.health)
    outbox = Outbox(core.store, (one.key for one in notifier.destinations))
    couriers = [Courier(one, config.notify, outbox, core.store) for one in notifier.destinations]

    async def wake_couriers() -> None:
        while core.inbox:  # None if recording is off, when only earlier messages can be waiting
            await core.inbox.changed.wait()
            core.inbox.changed.clear()
            for courier in couriers:
                courier.wake()

    async with AsyncExitStack() as stack:
        for work in (notifier.run, wake_couriers, *(courier.run for courier in couriers)):
            await stack.enter_async_context(core.health.supervised("notifying", work))
        yield notifier
