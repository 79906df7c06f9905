"""The files beside cached fits that say which result they made, and what they were trained on.

They are written with the result, since its data set may be gone when its weights are wanted.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...harness.execution.cache.lookup import TracedFolder
from ...harness.execution.cache.size_limit import owned
from ...harness.execution.fit import Fit, stored_fit
from ...harness.home import home
from ...harness.identity.trace import Trace
from .cards import FrameHashSets, WeightsCard
from .folder import HASHES, hashes_file, parse_hashes


@dataclass(frozen=True)
class FitRecord:
    """One seed's fits: an unfinished card, and each role's folder and digest.

    `hashes` are those that came with the weights which the fits started from.
    """

    card: WeightsCard
    folders: Mapping[str, Path]
    digests: Mapping[str, str]
    hashes: FrameHashSets

    def write(self, result: str) -> None:
        """Put the record into each fit's folder, unless that has been trimmed meanwhile."""
        content = json.dumps({"digests": self.digests, "card": self.card.model_dump(mode="json")})
        for folder in self.folders.values():
            if (folder / "fit.pickle").exists():
                if self.hashes and not (folder / HASHES).exists():
                    owned(folder).write(HASHES, hashes_file(self.hashes))
                owned(folder).write(_name(result), content.encode())


def find_fits(result: str) -> tuple[FitRecord, dict[str, Fit]] | None:
    """Return the record and the fits of a result, if the cache has them all."""
    found = (home() / "cache" / "fits").glob(f"*/{_name(result)}") if result.isalnum() else ()
    paths = sorted(found, key=lambda path: path.stat().st_mtime)
    fits = [stored_fit(TracedFolder(path.parent, Trace())) for path in paths]
    by_digest = {fit.digest: fit for fit in fits if fit}
    for path in paths:
        with suppress(OSError, ValueError, KeyError):  # It is damaged, or a fit is gone.
            fields = json.loads(path.read_bytes())
            own = {role: by_digest[digest] for role, digest in fields["digests"].items()}
            inherited = path.with_name(HASHES)
            hashes = parse_hashes(inherited.read_bytes()) if inherited.exists() else {}
            folders = {role: fit.folder.path for role, fit in own.items()}
            card = WeightsCard.model_validate(fields["card"])
            return FitRecord(card, folders, fields["digests"], hashes), own
    return None


def _name(result: str) -> str:
    return f"result-{result}.json"
