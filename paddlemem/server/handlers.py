"""The routes. They are private to the extension, and do their work on threads and in other processes."""

import asyncio
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from jupyter_server.auth.decorator import authorized
from jupyter_server.base.handlers import APIHandler, JupyterHandler
from tornado import web

from paddlemem.core.errors import PaddlememError, message_of
from paddlemem.server import changing
from paddlemem.server.listing import Listing

# Their own threads, so that a slow disk takes none from the server, and a report does not hold up the list.
_LISTING_THREAD, _REPORT_THREAD = (ThreadPoolExecutor(1, f"paddlemem-{job}") for job in ("listing", "report"))


class _Handler(JupyterHandler):
    auth_resource = "contents"

    def initialize(self, listing: Listing) -> None:
        self._listing = listing

    def _text(self, name: str) -> str:
        return self.get_argument(name, strip=False)

    async def _answer(self, thread: ThreadPoolExecutor, work: Callable[[], bytes | None], refusal: int) -> None:
        self.set_header("Cache-Control", "no-store")
        try:
            self.finish(await asyncio.wrap_future(thread.submit(work)))
        except PaddlememError as error:
            self.set_status(refusal)
            self.set_header("Content-Type", "text/plain; charset=UTF-8")
            self.finish(message_of(error, self.get_argument("lang", None)).encode(errors="replace"))


class RunsHandler(_Handler, APIHandler):
    # Polling must not keep an idle server from being culled.
    _track_activity = False

    @web.authenticated
    @authorized
    async def get(self) -> None:
        sessions = await self.session_manager.list_sessions()  # type: ignore[no-untyped-call]
        notebooks = {each["kernel"]["id"]: each["path"] for each in sessions if each["type"] == "notebook"}
        lang, search = self.get_argument("lang", None), self.get_argument("search", "")
        work = _LISTING_THREAD.submit(self._listing.runs, lang, search, notebooks)
        self.finish(json.dumps(await asyncio.wrap_future(work)))


class RunHandler(_Handler):
    """Changes one run. Jupyter checks the right to write, and that the request is not another site's."""

    @web.authenticated
    @authorized
    async def patch(self) -> None:
        path, name = self._text("path"), self.get_argument("name", None)

        def change() -> None:
            folder = self._listing.open(path)
            changing.mark_death_seen(folder) if name is None else changing.rename(folder, name)

        await self._answer(_LISTING_THREAD, change, refusal=409)

    @web.authenticated
    @authorized
    async def delete(self) -> None:
        path = self._text("path")
        await self._answer(_LISTING_THREAD, lambda: self._listing.delete(path), refusal=409)


class PageHandler(_Handler):
    """Renders a report, a diff or a cell's output afresh. A folder's own report.html may be anyone's."""

    @property
    def content_security_policy(self) -> str:
        return f"{super().content_security_policy}; sandbox allow-scripts allow-downloads"

    @web.authenticated
    @authorized
    async def get(self, what: str) -> None:
        paths = [self._text(name) for name in (("before", "after") if what == "diff" else ("path",))]
        lang = self.get_argument("lang", None)
        if what == "cell":
            self.set_header("Content-Type", "application/json")
        await self._answer(_REPORT_THREAD, lambda: self._listing.page(what, paths, lang), refusal=404)
