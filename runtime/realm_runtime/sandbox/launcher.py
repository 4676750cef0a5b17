"""The first process inside a sandbox. It starts the program, and all end when it does.

It is given to a bare Python as text, and imports only what costs no time.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import posix
import resource
import sys
import time

_STRAGGLER_SECONDS = 1


def main(channel_fd: int, order_fd: int) -> int:
    order = marshal.loads(posix.pread(order_fd, posix.fstat(order_fd).st_size, 0))
    channel = _socket.socket(fileno=channel_fd)
    handed = [posix.open("/proc", posix.O_RDONLY)]
    if order["proxy_port"]:
        listener = _socket.socket()
        listener.bind(("127.0.0.1", order["proxy_port"]))
        listener.listen(256)
        handed.append(listener.detach())
    # If Realm has died meanwhile this fails, and so the program never starts.
    rights = b"".join(fd.to_bytes(4, sys.byteorder) for fd in handed)
    channel.sendmsg([b"up"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, rights)])
    # Some builds of Python close a range one number at a time, so it ends at the last in use.
    posix.closerange(3, channel_fd)
    posix.closerange(channel_fd + 1, max(map(int, posix.listdir("/proc/self/fd"))) + 1)
    posix.set_inheritable(channel_fd, False)
    for limit, most in ((resource.RLIMIT_NPROC, order["threads"]), (resource.RLIMIT_CORE, 0)):
        hard = resource.getrlimit(limit)[1]
        resource.setrlimit(limit, (most if hard < 0 else min(most, hard),) * 2)
    # The kernel spares a first process every signal from within for which it has no handler.
    _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    try:
        program = _start(order["argv"], order["folder"], order["environment"])
    except OSError as error:
        channel.send(marshal.dumps((error.errno, error.filename)))
        return 127
    channel.send(marshal.dumps((0, None)))
    while (ended := posix.wait())[0] != program:
        pass
    code = posix.waitstatus_to_exitcode(ended[1])
    channel.send(marshal.dumps((code, _are_others_left())))
    return code if code >= 0 else 128 - code


def _start(argv: list[str], folder: str, environment: dict[str, str]) -> int:
    posix.chdir(folder)
    posix.putenv("PATH", environment.get("PATH", "/usr/bin:/bin"))
    ignored_by_python = _signal.SIGPIPE, _signal.SIGXFSZ
    # Realm has started bubblewrap in a session with no terminal, so a group of its own is enough.
    return posix.posix_spawnp(argv[0], argv, environment, setsigdef=ignored_by_python, setpgroup=0)


def _are_others_left() -> bool:
    deadline = time.monotonic() + _STRAGGLER_SECONDS
    try:
        while time.monotonic() < deadline:
            if not posix.waitpid(-1, posix.WNOHANG)[0]:
                time.sleep(0.005)
    except ChildProcessError:
        return False
    return True


if __name__ == "__main__":
    posix._exit(main(int(sys.argv[1]), int(sys.argv[2])))
