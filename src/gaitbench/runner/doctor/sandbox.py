"""The check of the sandbox in which other people's models run."""

from collections.abc import Iterator


def sandbox() -> Iterator[str]:
    from ...harness.sandbox.bubblewrap import find_bubblewrap
    from ...harness.sandbox.errors import NoSandboxError

    try:
        program = find_bubblewrap()
    except NoSandboxError as error:
        yield f"Only --sandbox and an intake need one. {error}"  # So it is no problem.
        return
    from ...harness.sandbox.probe import check_sandbox
    from ...harness.sandbox.settings import Sandbox

    check_sandbox(Sandbox(seconds=300))
    yield f"{program} works. A model in it could not reach a private file or a socket"
