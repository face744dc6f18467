"""The Jupyter server's side of the JupyterLab extension. It reads run folders, and never asks a kernel."""

from pathlib import Path
from typing import Any

from jupyter_server.utils import url_path_join

from paddlemem.core.i18n import Translator, default_language
from paddlemem.server.handlers import PageHandler, RunHandler, RunsHandler
from paddlemem.server.listing import Listing
from paddlemem.system.installation import LAB_EXTENSION_MISSING, is_lab_extension_on_path


def _load_jupyter_server_extension(server: Any) -> None:
    settings, lang = server.web_app.settings, default_language()
    settings.setdefault("page_config_data", {})["paddlememLang"] = lang
    given = {"listing": Listing(Path(server.root_dir))}
    routes = {"runs": RunsHandler, "run": RunHandler, "(report|diff|cell)": PageHandler}
    server.web_app.add_handlers(
        ".*$",
        [(url_path_join(settings["base_url"], "paddlemem", name), handler, given) for name, handler in routes.items()],
    )
    if not is_lab_extension_on_path():
        server.log.warning("paddlemem: %s", Translator(lang)(LAB_EXTENSION_MISSING))
