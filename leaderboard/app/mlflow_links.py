"""Links to an entry's runs in MLflow."""

import re
from urllib.parse import quote

from markupsafe import Markup
from sqlmodel import col, select

from ...harness.hashing import fingerprint
from ...harness.results import mirror
from ...harness.results.database import transaction
from ...harness.results.entries import Entry
from ...harness.results.tables import Mirrored
from ..views.markup import join, link, tag

LOCAL_SERVER = "http://127.0.0.1:5000"


def mlflow_links(entry: Entry) -> Markup:
    uri = mirror.tracking_uri()
    store = "local" if uri == mirror.local_uri() else fingerprint(mirror.redacted(uri))
    seeds = {result.id: result.seed for result in entry.results}
    copied = select(Mirrored).where(col(Mirrored.result_id).in_(seeds), Mirrored.store == store)
    with transaction() as session:
        runs = {seeds[row.result_id]: row.run_id for row in session.exec(copied)}
    command = tag("code", "gaitbench mlflow")
    if not runs:
        return join("Not copied yet. To copy it, run ", command)
    served = uri.startswith(("http://", "https://"))
    server = re.sub(r"(?<=://).*@", "", uri).rstrip("/") if served else LOCAL_SERVER
    found = (link(f"seed {s}", f"{server}/#/runs/{quote(run)}") for s, run in sorted(runs.items()))
    return join(Markup(", ").join(found), None if served else join(", while ", command, " runs"))
