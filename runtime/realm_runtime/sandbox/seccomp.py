"""The system calls that a confined program is refused, as a filter for the kernel."""

import errno
import socket
import struct
from typing import NamedTuple


class _Machine(NamedTuple):
    id: int
    socket: int
    socketpair: int
    refused: dict[str, int]


# A key ring and a traced process lead outside. The others hold memory that no process is
# charged with. From 424 up, all machines have the same numbers.
_SHARED = {"io_uring_setup": 425, "fsopen": 430, "pidfd_getfd": 438}
MACHINES = {
    "x86_64": _Machine(0xC000003E, 41, 53, _SHARED | {
        "add_key": 248, "request_key": 249, "keyctl": 250, "ptrace": 101, "process_vm_writev": 311,
        "mount": 165, "memfd_create": 319, "shmget": 29,
    }),
    "aarch64": _Machine(0xC00000B7, 198, 199, _SHARED | {
        "add_key": 217, "request_key": 218, "keyctl": 219, "ptrace": 117, "process_vm_writev": 271,
        "mount": 40, "memfd_create": 279, "shmget": 194,
    }),
}  # fmt: skip

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_NUMBER, _MACHINE, _FIRST_ARGUMENT, _SECOND_ARGUMENT = 0, 4, 16, 24
_ALLOW, _ERROR = 0x7FFF0000, 0x00050000
_X32_CALLS, _SOCKET_TYPE = 0x40000000, 0xF


def program_for(machine: str) -> bytes:
    """Refuse Unix sockets too, as one in a visible folder may be a way to any service."""
    known, missing = MACHINES[machine], _ERROR | errno.ENOSYS
    families = socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK
    # One end of a pair of datagram sockets could send to any path.
    pairs = socket.SOCK_STREAM, socket.SOCK_SEQPACKET
    code = [
        _step(_LOAD, _MACHINE),
        _step(_IF_EQUAL, known.id, if_so=1),
        _step(_RETURN, missing),
        _step(_LOAD, _NUMBER),
        _step(_IF_AT_LEAST, _X32_CALLS, if_not=1),
        _step(_RETURN, missing),
        *(_returning(missing, number) for number in known.refused.values()),
        _only(known.socket, _step(_LOAD, _FIRST_ARGUMENT), families),
        _only(known.socketpair, _step(_LOAD, _SECOND_ARGUMENT) + _step(_AND, _SOCKET_TYPE), pairs),
        _step(_RETURN, _ALLOW),
    ]
    return b"".join(code)


def _step(operation: int, value: int, if_so: int = 0, if_not: int = 0) -> bytes:
    """A test skips `if_so` or `if_not` of the steps that follow."""
    return struct.pack("HBBI", operation, if_so, if_not, value)


def _returning(result: int, if_equal: int) -> bytes:
    return _step(_IF_EQUAL, if_equal, if_not=1) + _step(_RETURN, result)


def _only(call: int, load: bytes, allowed: tuple[int, ...]) -> bytes:
    body = load + b"".join(_returning(_ALLOW, value) for value in allowed)
    body += _step(_RETURN, _ERROR | errno.EAFNOSUPPORT)
    return _step(_IF_EQUAL, call, if_not=len(body) // 8) + body
