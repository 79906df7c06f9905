"""The seccomp filter of a sandbox: the system calls that its processes are refused."""

import errno
import platform
import socket
import struct

ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
"""Each processor's number in the kernel's `audit.h`."""

_REFUSED = {  # Each call's number on those processors.
    # In a namespace of its own, a process could mount a disk with no limit.
    "unshare": (272, 97),
    "setns": (308, 268),
    "clone3": (435, 435),  # A filter can't read its flags. The C library then uses `clone`.
    # Memory that belongs to no process, and so would not be counted.
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    "shmget": (29, 194),
    "msgget": (68, 186),
    "semget": (64, 190),
    # The owner's keys, which no namespace hides.
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    # Parts of the kernel that no model needs, and that have often had security bugs.
    "bpf": (321, 280),
    "io_uring_setup": (425, 425),
    "perf_event_open": (298, 241),
    "ptrace": (101, 117),
    "syslog": (103, 116),
    "userfaultfd": (323, 282),
}
_CLONE, _SOCKET = (56, 220), (41, 198)
_NEW_USER_NAMESPACE = 0x10000000
_X32_CALLS = 0x40000000

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16  # Places in `struct seccomp_data`.
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000

Instruction = tuple[int, int, int, int]
"""A classic BPF operation, how many to skip if its test is true or false, and its value."""


def seccomp_filter() -> bytes:
    """Return the compiled filter for this processor."""
    column = list(ARCHITECTURES).index(platform.machine())
    allow, absent = (_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _FAIL | errno.ENOSYS)
    argument = (_LOAD, 0, 0, _FIRST_ARGUMENT)
    program = [
        (_LOAD, 0, 0, _ARCHITECTURE),
        (_IF_EQUAL, 1, 0, ARCHITECTURES[platform.machine()]),
        absent,  # 32-bit code has other numbers.
        (_LOAD, 0, 0, _NUMBER),
        *_when(_IF_AT_LEAST, _X32_CALLS, absent),
    ]
    for numbers in _REFUSED.values():
        program += _when(_IF_EQUAL, numbers[column], absent)
    new_namespace = _when(_IF_ANY_BIT, _NEW_USER_NAMESPACE, absent)
    program += _when(_IF_EQUAL, _CLONE[column], argument, *new_namespace, allow)
    # A network namespace confines these. It doesn't confine others, such as a virtual machine's.
    families = socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK
    confined = [step for family in families for step in _when(_IF_EQUAL, family, allow)]
    unsupported = (_RETURN, 0, 0, _FAIL | errno.EAFNOSUPPORT)
    program += _when(_IF_EQUAL, _SOCKET[column], argument, *confined, unsupported)
    return b"".join(struct.pack("=HBBI", *step) for step in [*program, allow])


def _when(test: int, value: int, *body: Instruction) -> list[Instruction]:
    return [(test, 0, len(body), value), *body]
