"""A user's own TOML file, and the audit that it must pass."""

import pandas as pd
import pytest

import gaitbench
from gaitbench import GaitbenchError
from gaitbench.harness.data.store.dataset import open_dataset
from gaitbench.protocols.protocol import all_protocols, one_protocol
from tests.driving import submit

pytestmark = pytest.mark.usefixtures("walkers")

SOUND = """dataset = "walkers"

[protocols.mine]
kind = "identification"
per = "view"
train = { subject = "001..009" }
test = { subject = "010..015" }
gallery = { condition = "nm", run = "1..4" }
probes.cl = { condition = "cl" }
"""


@pytest.fixture
def file(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "mine.toml").write_bytes(text.encode(encoding))
        return str(tmp_path / "mine.toml")

    return write


def test_a_file_scores_as_the_built_in_protocol_that_it_copies(file):
    own, shipped = submit("gei", file(SOUND)), submit("gei")
    assert own.loc["rank1/cl", "value"] == shipped.loc["rank1/cl", "value"]
    assert own["board"].iloc[0] != shipped["board"].iloc[0]


def test_a_file_from_a_windows_editor_is_the_same_or_says_why_not(file):
    clean = one_protocol(file(SOUND)).kind
    assert one_protocol(file(SOUND.replace("\n", "\r\n"), "utf-8-sig")).kind == clean
    with pytest.raises(GaitbenchError, match="Save it as UTF-8"):
        one_protocol(file(SOUND, "utf-16"))
    with pytest.raises(GaitbenchError, match=r"line 4.*straight quotes"):
        one_protocol(file(SOUND.replace('"identification"', "\u201cidentification\u201d")))


def test_every_problem_is_reported_at_once(file):
    text = SOUND.replace("gallery =", "galery =").replace('"001..009"', "7") + "[protocols.b]"
    with pytest.raises(GaitbenchError) as raised:
        one_protocol(file("colour = 1\n" + text))
    for words in ("4 problems", "colour", "nearest is `gallery`", "in quotes", "protocols.b.kind"):
        assert words in str(raised.value)


def test_labels_and_columns_that_the_data_lacks_are_reported_at_once(file):
    text = SOUND.replace('"cl" }', '["cl", "coat"] }').replace('"view"', '"camera"')
    with pytest.raises(GaitbenchError, match=r'(?s)no column `camera`.*"coat" \(there are: bg'):
        submit("gei", file(text))


@pytest.mark.parametrize(
    ("change", "leak", "finding"),
    [
        (("001..009", "001..010"), '"subjects", "walks"', "share 1 subject: 010"),
        (('condition = "cl"', 'run = "4"'), '"walks"', "gallery and the probes share 18 walks"),
    ],
)
def test_sharing_stops_the_run_unless_declared_and_is_then_marked(file, change, leak, finding):
    with pytest.raises(GaitbenchError, match=finding):
        submit("gei", file(SOUND.replace(*change)))
    assert gaitbench.results().empty
    assert submit("gei", file(SOUND.replace(*change) + f"shares = [{leak}]"))["leaky"].all()


def test_a_duplicate_stops_a_users_split_is_dropped_from_ours_and_stays_in_a_published_one(file):
    walks = open_dataset("walkers").walks
    (gallery,), (probe,) = (
        walks.query(
            f"subject == '015' and condition == '{c}' and run == '01' and view == '090'"
        ).index
        for c in ("nm", "cl")
    )
    duplicates = pd.DataFrame({"first": [probe], "second": [gallery], "shared": [20]})
    with pytest.raises(GaitbenchError, match=r"015/cl-01/090 .* and 015/nm-01/090 .* duplicates"):
        one_protocol(file(SOUND)).over(walks, duplicates).refuse_leaks()
    ours = one_protocol("walkers/per-view").over(walks, duplicates)
    assert probe not in ours.split.probes
    assert gallery in ours.split.gallery
    assert "the test copy is dropped" in ours.audit.findings[0]
    walks["subject"] = (walks["subject"].astype(int) + 65).map("{:03}".format)
    published = one_protocol("casia-b/lt").over(walks, duplicates)
    published.refuse_leaks()
    assert probe in published.split.probes
    assert any("duplicates" in line and "across" in line for line in published.audit.findings)


def test_only_the_protocols_that_say_so_leak():
    walks = open_dataset("walkers").walks
    for protocol in [p for p in all_protocols() if p.dataset == "walkers"]:
        audit = protocol.over(walks, None).audit
        assert not audit.undeclared
        assert audit.leaky == protocol.key.endswith("-paper")
