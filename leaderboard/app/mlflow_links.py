"""Links to an entry's runs in MLflow."""

import re
from urllib.parse import quote

from markupsafe import Markup
from sqlmodel import col, select

from ...harness.results.db.database import transaction
from ...harness.results.db.tables import Mirrored
from ...harness.results.entries import Entry
from ...harness.results.mlflow.tracking_store import is_server, store_name, tracking_uri
from ..views.markup import join, link, tag

LOCAL_SERVER = "http://127.0.0.1:5000"


def mlflow_links(entry: Entry) -> Markup:
    uri = tracking_uri()
    store = store_name(uri)
    seeds = {result.id: result.seed for result in entry.results}
    copied = select(Mirrored).where(col(Mirrored.result_id).in_(seeds), Mirrored.store == store)
    with transaction() as session:
        runs = {seeds[row.result_id]: row.run_id for row in session.exec(copied)}
    command = tag("code", "gaitbench mlflow")
    if not runs:
        return join("Not copied yet. To copy it, run ", command)
    served = is_server(uri)
    server = re.sub(r"(?<=://).*@", "", uri).rstrip("/") if served else LOCAL_SERVER
    found = (link(f"seed {s}", f"{server}/#/runs/{quote(run)}") for s, run in sorted(runs.items()))
    return join(Markup(", ").join(found), None if served else join(", while ", command, " runs"))
