"""nvidia-smi. The kernel's process does the work, in gpulab.kernel.smi.

Each probe calls it several times. Importing `gpulab.control` or even `json` would cost more than all the rest.
"""

import _json
import _socket
import sys


def main() -> int:
    arguments = ", ".join(map(_json.encode_basestring_ascii, sys.argv[1:]))
    connection = _socket.socket(_socket.AF_UNIX)
    connection.connect("/run/gpulab/kernel.sock")
    connection.sendall(f'["nvidia-smi", {{"arguments": [{arguments}]}}]\n'.encode())
    reply = b"".join(iter(lambda: connection.recv(65536), b"")).decode()
    text = _json.scanstring(reply, reply.index('": "') + 4)[0]
    if reply.startswith('{"error"'):
        print(text, file=sys.stderr)
        return 2
    status, _, output = text.partition(" ")
    sys.stdout.write(output)
    return int(status)
