"""The two routes. They are private to the extension, and do their work on threads and in other processes."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

from jupyter_server.auth.decorator import authorized
from jupyter_server.base.handlers import APIHandler, JupyterHandler
from tornado import web

from paddlemem.core.errors import PaddlememError, message_of
from paddlemem.server.listing import Listing

# Their own threads, so that a slow disk takes none from the server, and a report does not hold up the list.
_LISTING_THREAD, _REPORT_THREAD = (ThreadPoolExecutor(1, f"paddlemem-{job}") for job in ("listing", "report"))


class RunsHandler(APIHandler):
    auth_resource = "contents"
    # Polling must not keep an idle server from being culled.
    _track_activity = False

    def initialize(self, listing: Listing) -> None:
        self._listing = listing

    @web.authenticated
    @authorized
    async def get(self) -> None:
        sessions = await self.session_manager.list_sessions()  # type: ignore[no-untyped-call]
        notebooks = {each["kernel"]["id"]: each["path"] for each in sessions if each["type"] == "notebook"}
        work = _LISTING_THREAD.submit(self._listing.runs, self.get_argument("lang", None), notebooks)
        self.finish(json.dumps(await asyncio.wrap_future(work)))


class ReportHandler(JupyterHandler):
    """Renders the report afresh. The folder's own report.html may be anyone's, and is never served."""

    auth_resource = "contents"

    def initialize(self, listing: Listing) -> None:
        self._listing = listing

    @property
    def content_security_policy(self) -> str:
        return f"{super().content_security_policy}; sandbox allow-scripts allow-downloads"

    @web.authenticated
    @authorized
    async def get(self) -> None:
        path, lang = self.get_argument("path", strip=False), self.get_argument("lang", None)
        self.set_header("Cache-Control", "no-store")
        try:
            self.finish(await asyncio.wrap_future(_REPORT_THREAD.submit(self._listing.report, path, lang)))
        except PaddlememError as error:
            self.set_status(404)
            self.set_header("Content-Type", "text/plain; charset=UTF-8")
            self.finish(message_of(error, lang).encode(errors="replace"))
