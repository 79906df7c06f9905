"""The commands that look after an installation."""

import textwrap
from collections.abc import Callable
from typing import Annotated

import typer

import gaitbench

from ...harness.plurals import counted
from ..options import Address


def cache(
    clear: Annotated[
        bool,
        typer.Option(
            "--clear", help="Remove all that no run is using, even long fits. Results are kept."
        ),
    ] = False,
) -> None:
    """Show the size of the cache of fits and outputs, or clear it.

    \b
    Example:
      gaitbench cache --clear
    """
    from rich.filesize import decimal

    table = gaitbench.cache(clear=clear)
    if clear:
        print(f"Freed {decimal(table.attrs['freed'])}.")
    in_use = ", which is in use" if clear and len(table) else ""
    print(
        f"{table.attrs['folder']} holds {decimal(int(table['bytes'].sum()))}{in_use}. "
        f"Its limit is {table.attrs['limit'] / 1e9:g} GB (GAITBENCH_CACHE_GB)."
    )
    for sort, sizes in table.groupby("sort")["bytes"]:
        print(f"  {sort!s}: {len(sizes):,}, in {decimal(int(sizes.sum()))}")
    if len(kept := table.loc[table["kept"].astype(bool), "bytes"]):
        print(
            f"The limit doesn't apply to {counted(len(kept), 'long fit')}, in "
            f"{decimal(int(kept.sum()))}. Before you --clear, save a model with: "
            "gaitbench weights ID FOLDER"
        )


def doctor(address: Address = None) -> None:
    """Check the installation, and say how to fix each problem.

    It checks the libraries, the devices, the stored data and the connections.

    \b
    Example:
      gaitbench doctor
    """
    groups: set[str] = set()

    def show(finding: gaitbench.Finding) -> None:
        # Plain `print`, since any library may be broken.
        if finding.group not in groups:
            groups.add(finding.group)
            print(finding.group)
        label = f"  {finding.name:<11}"
        if finding.problem:  # On one line, so that its command can be copied.
            print(f"{label}PROBLEM: {finding.text}", flush=True)
        else:
            lines = textwrap.wrap(finding.text, 66, break_long_words=False, break_on_hyphens=False)
            print(label + f"\n{' ' * len(label)}".join(lines), flush=True)

    findings = gaitbench.doctor(address=address, on_finding=show)
    if problems := sum(finding.problem for finding in findings):
        raise gaitbench.GaitbenchError(f"Found {counted(problems, 'problem')}.")
    print("Found no problem.")


COMMANDS: list[Callable[..., None]] = [cache, doctor]
