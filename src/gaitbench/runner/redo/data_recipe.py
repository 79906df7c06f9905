"""Describing a protocol and its data in a recipe: which walks it used, and how they were added."""

import re
from collections.abc import Collection

from ...harness.data import forms
from ...harness.data.modalities.skeletons.joints import CUSTOM
from ...harness.data.store.dataset import dataset_info, edition_folder
from ...harness.data.store.info import Info, InputInfo
from ...harness.data.walk_names import walk_names
from ...harness.hashing import fingerprint
from ...harness.plurals import counted
from ...harness.results.redo.recipe import DataRecipe, ProtocolRecipe
from ...protocols.datasets import generated
from ...protocols.datasets.spec import dataset_of
from ...protocols.protocol import AppliedProtocol, Protocol
from ..boards import used_rows


def protocol_recipe(protocol: Protocol, data: DataRecipe | None = None) -> ProtocolRecipe:
    """Describe a protocol. With no `data`, its data set is only named."""
    data = data or DataRecipe(name=protocol.dataset, catalog=protocol.entry.dataset)
    if protocol.file is None:
        return ProtocolRecipe(key=protocol.key, data=data)
    table = protocol.kind.model_dump(mode="json", exclude_unset=True)
    file = re.sub(r"^\W|[^\w.-]", "_", protocol.file.name)
    return ProtocolRecipe(key=protocol.key, data=data, table=table, file=file)


def applied_recipe(
    applied: AppliedProtocol, inputs: Collection[str] = (), *, training: bool = False
) -> ProtocolRecipe:
    """Describe a protocol and its walks, or only its `training` walks, for a model's `inputs`."""
    protocol, info = applied.protocol, dataset_info(applied.protocol.dataset)
    walks = applied.walks.iloc[applied.split.train if training else used_rows(applied)]
    form = forms.form_of(info, edition_folder(protocol.dataset, info))
    summary = counted(len(walks), protocol.kind.unit)
    if subjects := set(walks["subject"]) - {""}:
        summary += f" of {counted(len(subjects), 'subject')}"
    data = DataRecipe(
        name=protocol.dataset,
        catalog=protocol.entry.dataset,
        summary=summary,
        digest=fingerprint(sorted(zip(walk_names(walks), walks["frames"].tolist(), strict=True))),
        intensity=float(walks["intensity"].fillna(0).mean()),
        form=form,
        generator=info.recipe["spec"] if info.layout == generated.NAME else None,
        options=_add_options(info, form),
        joined={
            name: _joints(stored)
            for name, stored in info.inputs.items()
            if name in inputs and stored.source != info.source
        },
    )
    return protocol_recipe(protocol, data)


def _add_options(info: Info, form: str) -> list[str]:
    options = ["--layout", info.layout]
    if (spec := dataset_of(info.layout)) and spec.split:
        options += ["--split", "SPLIT_FILE"]
    if segmenter := forms.segmenter_of(form):
        options += ["--segmenter", segmenter]
    if info.masks.person:
        options += ["--person", info.masks.person]
    if info.masks.align is not None:
        options.append("--align" if info.masks.align else "--no-align")
    if info.left_out:
        options.append("--skip-bad")
    own = [_joints(stored) for stored in info.inputs.values() if stored.source == info.source]
    return options + max(own, default=[])


def _joints(stored: InputInfo) -> list[str]:
    layout = stored.constants.get("joint_layout")
    if layout is None:
        return []
    return ["--joints", ",".join(stored.constants["joints"]) if layout == CUSTOM else layout]
