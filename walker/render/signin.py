"""Signing in through the browser, for a form that a script makes or submits."""

from __future__ import annotations

import json
from collections.abc import Mapping

from walker.errors import DownloadError
from walker.model.visit import Visit
from walker.policy.bounces import NoForm
from walker.render.chromium import script
from walker.render.loading import Loading
from walker.render.pages import Rendering
from walker.render.traffic import Traffic

_STORED = "[location.origin, {...localStorage}, {...sessionStorage}]"


class SigningIn(Loading):
    """A load of a page whose form is filled in once it is ready."""

    allowsForms = True
    #: The request with which the browser would have left the page, if it tried to.
    submission: Visit | None = None
    #: A script that gives a later tab what this one's storage came to hold, such as a token.
    restoration: str | None = None

    async def submit(self, values: Mapping[str, str]) -> None:
        self._values = values
        rendering = await self.run()
        if self.restoration is None:
            elsewhere = (rendering.destination or "").partition("?")[0]
            raise NoForm(f"the page went to {elsewhere} before it showed a form; give that address instead")

    async def _act(self, traffic: Traffic) -> None:
        if not await self._inTime(self._tab.evaluate(f"({script('signin.js')})({json.dumps(dict(self._values))})")):
            raise NoForm("the page has no form with any of the given fields")
        await self._ready(traffic)
        stored = json.dumps(await self._inTime(self._tab.evaluate(_STORED)))
        self.restoration = f"""((origin, local, session) => {{
            if (location.origin === origin) Object.assign(localStorage, local), Object.assign(sessionStorage, session);
        }})(...{stored})"""
        self.submission = traffic.submission
        asks = "window[Symbol.for('walker')].stillAsks()"
        if not self.submission and await self._inTime(self._tab.evaluate(asks)):
            raise DownloadError("protocol", "the site asked for the password again", lasting=True)

    def _isFinal(self, rendering: Rendering) -> bool:
        return self.restoration is not None or super()._isFinal(rendering)
