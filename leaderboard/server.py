"""Starting Streamlit so that it contacts no other machine: `python -m ...server HOST PORT URL`."""

import gc
import os
import sys
from pathlib import Path
from types import ModuleType
from urllib.parse import urlsplit

from streamlit import config, net_util
from streamlit.web import bootstrap

from ..harness.errors import GaitbenchError
from .app import main  # noqa: F401 (loaded now, so that the first visitor needn't wait for it)
from .privacy import LOCAL_NAMES, is_public


def serve(host: str, port: int, url: str) -> None:
    """Serve the leaderboard until the process ends. `url` is a proxy's address for it, or empty."""
    public = urlsplit(url)
    names = [*LOCAL_NAMES, public.hostname] if url else LOCAL_NAMES
    options = {
        "server.address": host,
        "server.port": port,
        "server.headless": True,
        "server.showEmailPrompt": False,
        "server.fileWatcherType": "none",
        # Against DNS rebinding. A team's server goes by names that we can't know.
        "server.allowedHosts": names if host in LOCAL_NAMES else ["*"],
        "server.corsAllowedOrigins": [url] if url else [],
        "server.baseUrlPath": public.path.strip("/"),
        "browser.gatherUsageStats": False,
        "client.toolbarMode": "viewer",
        "global.developmentMode": False,
        "global.disableWidgetStateDuplicationWarning": True,
        "logger.hideWelcomeMessage": True,
        "client.showErrorLinks": False,
        "client.showErrorDetails": "none" if is_public() else "full",
        "runner.magicEnabled": False,
        # A full collection after each click would walk every cached board.
        "runner.postScriptGC": False,
        # One colour for both themes would fix the page to the light one.
        "theme.light.primaryColor": "#0072B2",
        "theme.dark.primaryColor": "#1F87C2",
        # As in views/style.css.
        "theme.light.backgroundColor": "#FFFFFF",
        "theme.light.secondaryBackgroundColor": "#F5F7FA",
        "theme.dark.backgroundColor": "#0E1117",
        "theme.dark.secondaryBackgroundColor": "#1B202A",
    }
    script = Path(__file__).parent / "page" / "streamlit_app.py"
    # Loading a large board makes so many objects that collecting would be two fifths of the wait.
    gc.freeze()
    gc.set_threshold(100_000)
    # A config.toml of the user's other apps may let any web page read this one, or load a theme
    # from another host.
    _disable(config, "get_config_files", [])
    # A request from an unknown origin would make Streamlit look up this machine's addresses.
    _disable(net_util, "get_external_ip", None)
    _disable(net_util, "get_internal_ip", None)
    bootstrap.load_config_options(options)
    bootstrap.run(os.fspath(script), False, [], options)


def _disable(module: ModuleType, function: str, result: object) -> None:
    """Make a function of Streamlit's only return `result`. No setting turns these off."""
    if not hasattr(module, function):
        raise GaitbenchError(
            f"This Streamlit has no {module.__name__}.{function}, so gaitbench can't keep it "
            "private. Run `gaitbench doctor` to see which version to install."
        )
    setattr(module, function, lambda *_, **__: result)


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]), sys.argv[3])
