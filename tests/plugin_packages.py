"""Small plug-in packages for tests, in the form that pip leaves on the disk."""

import sys
import textwrap


def write_package(folder, name, source, entry_points):
    """Write one module and its metadata. `entry_points` is `{group: {name: attribute}}`."""
    module = name.replace("-", "_")
    info = folder / f"{module}-1.0.dist-info"
    info.mkdir(parents=True, exist_ok=True)
    (folder / f"{module}.py").write_text(textwrap.dedent(source))
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    lines = []
    for group, entries in entry_points.items():
        lines.append(f"[{group}]")
        lines += [f"{entry} = {module}:{attribute}" for entry, attribute in entries.items()]
    (info / "entry_points.txt").write_text("\n".join(lines))
    sys.modules.pop(module, None)
