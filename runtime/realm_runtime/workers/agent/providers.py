"""The providers of one drive, each opened when it is first needed."""

import asyncio

from realm_runtime.models import ModelChoice
from realm_runtime.models.conversation import Provider
from realm_runtime.projects.variables import Variables
from realm_runtime.system.threads import loaded
from realm_runtime.workers.agent.aliases import Model


class Providers:
    """A run that reaches no agent step needs no key."""

    def __init__(self, variables: Variables) -> None:
        self.variables = variables
        self._open: dict[ModelChoice, Provider] = {}
        self._opening = asyncio.Lock()

    async def of(self, model: Model) -> Provider:
        """Raises RealmError."""
        async with self._opening:
            if model.choice not in self._open:
                self._open[model.choice] = await loaded(model.opener(self.variables))
        return self._open[model.choice]

    def require(self, model: Model) -> None:
        """Raise RealmError if it could not be opened, without the slow import of its SDK."""
        if model.choice not in self._open:
            model.opener(self.variables)

    async def aclose(self) -> None:
        for provider in self._open.values():
            await provider.aclose()
