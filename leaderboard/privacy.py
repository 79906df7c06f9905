"""What a visitor may see. Silhouettes are biometric data, and most are licensed."""

import os
from collections.abc import Iterable

FRAMES = "GAITBENCH_LEADERBOARD_FRAMES"
"""How the command tells the server: "on", "off" or "local"."""

PUBLIC = "GAITBENCH_LEADERBOARD_PUBLIC"
"""An intake sets it to 1 for the leaderboard that it shows to outside teams."""
PRIVATE_PAGES = ("failures", "runs")
"""They name test walks with their labels, or show the owner's commands and logs."""

LOCAL_NAMES = ["localhost", "127.0.0.1"]
_PROXIED = {"forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-real-ip"}


def is_public() -> bool:
    """Tell whether the visitors are outsiders, who see only what the static site would show."""
    return os.environ.get(PUBLIC) == "1"


def has_page(name: str) -> bool:
    return not (is_public() and name in PRIVATE_PAGES)


def frames_setting(host: str, asked: bool | None, url: str | None = None) -> str:
    """Return the value of `FRAMES` for `--host`, `--frames` or `--no-frames`, and `--url`."""
    if asked is None and host in LOCAL_NAMES and not url:
        return "local"
    return "on" if asked else "off"


def shows_frames(headers: Iterable[str]) -> bool:
    """Tell whether a visitor gets pictures. One who comes through a proxy is not on loopback."""
    setting = os.environ.get(FRAMES)
    return setting == "on" or (setting == "local" and not _PROXIED & set(map(str.lower, headers)))
