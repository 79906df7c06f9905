"""Time every feature, on small inputs and on awkward ones, and print the tables as Markdown.

    python -m benchmarks [GROUP ...] [--long]

It makes its own data, in a temporary home. A case that fails is reported, and the rest go on.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.features import GROUPS
from benchmarks.features.bench import Bench


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    parser.add_argument("--long", action="store_true", help="add cases of minutes: all of OU-MVLP")
    options = parser.parse_args()
    if unknown := set(options.groups) - GROUPS.keys():
        parser.error(f"there is no group {min(unknown)}. Choose among: {', '.join(GROUPS)}")
    with tempfile.TemporaryDirectory(prefix="gaitbench-") as scratch:
        bench = Bench(Path(scratch), long=options.long)
        bench.run({name: GROUPS[name] for name in options.groups or GROUPS})
    sys.exit(bool(bench.failures))


if __name__ == "__main__":
    main()
