"""The bubblewrap command of a sandbox: its namespaces, its folders and its environment."""

import os
import platform
import secrets
import shutil
import site
import sys
import sysconfig
from collections.abc import Iterator
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path

from .errors import NoSandboxError
from .model_files import private_paths
from .seccomp import ARCHITECTURES
from .settings import Sandbox, in_bytes, memory_bytes

GIVEN = Path("/sandbox")
"""Inside, the read-only folder with all that the driver gives to this job."""
SCRATCH = Path("/tmp/sandbox")
ADVICE = (
    "It needs Linux, and bubblewrap 0.8 or newer (apt install bubblewrap, or dnf install "
    "bubblewrap). An ordinary user must be allowed to make user namespaces: Ubuntu 24.04 needs an "
    "AppArmor profile for that, and Docker forbids it by default. Then run: gaitbench doctor"
)

_PACKAGE = Path(__file__).parents[2]
_PLUGINS = Path("/plugins")
_SYSTEM = [
    *(f"{top}/{name}" for top in ("/usr", "") for name in ("bin", "lib", "lib64")),
    *("/usr/libexec", "/usr/include", "/usr/local/lib", "/usr/share/zoneinfo"),
    *("/etc/ld.so.cache", "/etc/alternatives", "/sys/devices/system/cpu"),
]
_THREADS = ["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"]
_GPU_FOLDERS = ["/sys", "/usr/local/cuda", "/usr/local/nvidia", "/opt/rocm"]
_GPU_DEVICES = ["nvidia*", "kfd", "dri"]
_GPU_CHOICE = ["CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"]


def find_bubblewrap() -> str:
    """Return the program's path, or raise if it can't run here."""
    if sys.platform != "linux" or platform.machine() not in ARCHITECTURES:
        cause = f"this is {platform.system()} on {platform.machine()}"
    elif program := shutil.which("bwrap"):
        return program
    else:
        cause = "the program bwrap was not found"
    raise NoSandboxError(f"There is no sandbox, since {cause}. {ADVICE}")


def other_user() -> int | None:
    """Return an unused user id if we are root, to whom the limits would not apply."""
    if os.geteuid() or Path("/proc/self/uid_map").read_text().split()[:2] != ["0", "0"]:
        return None
    return 2**30 + secrets.randbelow(2**29)


def arguments(sandbox: Sandbox, given: Path, user: int | None) -> list[str]:
    """Return bubblewrap's options. `given` appears as `GIVEN`. `user` is from `other_user`."""
    words = [f"--unshare-{name}" for name in ("ipc", "pid", "net", "uts", "cgroup-try")]
    words += ["--hostname", "sandbox", "--new-session", "--as-pid-1", "--cap-drop", "ALL"]
    if user is None:
        words += ["--unshare-user", "--uid", "1000", "--gid", "1000"]
    else:  # The supervisor loses these when it becomes that user.
        words += ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]
    words += ["--proc", "/proc", "--dev", "/dev"]
    for folder, size in (("/tmp", in_bytes(sandbox.disk_gb)), ("/dev/shm", memory_bytes(sandbox))):
        words += ["--perms", "1777", "--size", str(size), "--tmpfs", folder]
    folders = [*map(Path, _SYSTEM), *_python_folders()]
    if sandbox.gpu:
        folders += map(Path, _GPU_FOLDERS)
        for device in (path for name in _GPU_DEVICES for path in Path("/dev").glob(name)):
            words += ["--dev-bind", str(device), str(device)]
    words += _read_only(folders)
    for path in _plugins():
        words += ["--ro-bind", str(path), str(_PLUGINS / path.name)]
    words += ["--ro-bind", str(given), str(GIVEN), "--remount-ro", "/dev", "--remount-ro", "/"]
    return [*words, "--chdir", "/tmp"]


def environment(sandbox: Sandbox) -> dict[str, str]:
    """Return all of a sandbox's environment variables."""
    is_editable = _PACKAGE.parent not in map(Path, site.getsitepackages())
    search_path = [_PACKAGE.parent] if is_editable else []
    variables = {
        "HOME": str(SCRATCH / "home"),
        "USER": "model",
        "LANG": "C.UTF-8",
        "PATH": "/usr/bin:/bin",
        "PYTHONPATH": os.pathsep.join(map(str, [*search_path, _PLUGINS, *_user_packages()])),
        "PYTHONDONTWRITEBYTECODE": "1",
        "GOMP_SPINCOUNT": "10000",
        "HF_HUB_OFFLINE": "1",  # Otherwise a download is tried again for a long time.
    }
    # The number of threads decides how sums are rounded, and so can change a fit.
    variables |= {name: os.environ[name] for name in _THREADS if os.getenv(name, "").isdigit()}
    chosen = {name: os.environ[name] for name in _GPU_CHOICE if name in os.environ}
    return variables | (chosen if sandbox.gpu else {"CUDA_VISIBLE_DEVICES": ""})


def _python_folders() -> Iterator[Path]:
    """Yield the parts of Python's installation. Its top folder may be the owner's project."""
    yield from (Path(sys.prefix, "pyvenv.cfg"), Path(os.__file__).parent)
    yield from (Path(sys.base_prefix, name) for name in ("lib", "lib64"))
    yield Path(sysconfig.get_path("include"))
    yield from (*map(Path, site.getsitepackages()), *_user_packages())
    # An editable installation links to its other folders. The rest of that checkout stays hidden.
    yield _PACKAGE
    yield from (path.resolve() for path in _PACKAGE.iterdir() if path.is_symlink())


def _read_only(paths: list[Path]) -> list[str]:
    """Return the options that show some paths and the interpreter, and nothing private in them."""
    interpreter = Path(sys.executable)
    present = [path for path in paths if path.exists()]
    shown: list[Path] = []
    for path in sorted({*present, *(path.resolve() for path in [*present, interpreter])}):
        if not any(map(path.is_relative_to, shown)):
            shown.append(path)
    words = [word for path in shown for word in _with_parents("--ro-bind", path, path)]
    if not any(map(interpreter.is_relative_to, shown)):
        words += _with_parents("--symlink", interpreter.resolve(), interpreter)
    hidden: list[Path] = []
    for private in sorted(filter(Path.exists, private_paths())):
        for path in shown:
            if private.is_relative_to(real := path.resolve()):
                inside = path / private.relative_to(real)
                if not any(map(inside.is_relative_to, hidden)):
                    hidden.append(inside)
    for name in map(str, hidden):
        folder = ["--tmpfs", name, "--remount-ro", name]
        words += folder if Path(name).is_dir() else ["--ro-bind", os.devnull, name]
    return words


def _with_parents(option: str, source: Path, target: Path) -> list[str]:
    """Return an option, after those that make its folders. bubblewrap's own may be private."""
    folders = [word for parent in target.parents[-2::-1] for word in ("--dir", str(parent))]
    return [*folders, option, str(source), str(target)]


def _user_packages() -> list[Path]:
    return [Path(site.getusersitepackages())] if site.ENABLE_USER_SITE else []


def _plugins() -> set[Path]:
    """Return the packages of plug-ins. A call may hold their objects, and they may be editable."""
    every = entry_points()
    groups = [group for group in every.groups if group.startswith("gaitbench.")]
    names = {point.module.partition(".")[0] for g in groups for point in every.select(group=g)}
    specs = filter(None, map(find_spec, names - {"gaitbench"}))
    found = ([*(spec.submodule_search_locations or ()), spec.origin][0] for spec in specs)
    return {Path(path) for path in found if path and "site-packages" not in path}
