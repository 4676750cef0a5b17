"""Stands in for a program that is slow to start: `relay.py ADDRESS MODULE ARGUMENT...`.

A fork takes over its streams, folder and variables, and it exits as that fork does.
"""

import json
import os
import socket
import sys
from pathlib import Path

if __name__ == "__main__":
    address, module, *arguments = sys.argv[1:]
    with socket.socket(socket.AF_UNIX) as line:
        line.connect(address)
        socket.send_fds(line, [b"."], [0, 1, 2])
        line.sendall(json.dumps([module, arguments, str(Path.cwd()), dict(os.environ)]).encode())
        line.sendall(b"\n")
        sys.exit(line.recv(1)[0])
