#!/usr/bin/env python3
"""Says each line of $COMMANDS to the HAProxy at $SOCKET, and prints the first answer that is not empty, as JSON.

A change that is accepted has an empty answer, so nothing is said after one that is refused.
"""

import json
import os
import socket
import sys

PATIENCE_SECONDS = 10


def connect(address: str) -> socket.socket:
    if not address.startswith("/"):
        host, _, port = address.rpartition(":")
        return socket.create_connection((host.strip("[]"), int(port)), PATIENCE_SECONDS)
    link = socket.socket(socket.AF_UNIX)
    link.settimeout(PATIENCE_SECONDS)
    link.connect(address)
    return link


def say(address: str, line: str) -> str:
    with connect(address) as link, link.makefile("rb") as answers:
        link.sendall(line.encode() + b"\n")
        answer = answers.read().decode(errors="replace")
    # Even an empty answer has its newline. Without one, the line may not have been heard.
    if not answer.endswith("\n"):
        raise ConnectionError("the connection was closed before the answer was complete")
    return answer


def main() -> None:
    address = os.environ["SOCKET"]
    try:
        answers = (say(address, line) for line in os.environ["COMMANDS"].splitlines())
        print(json.dumps({"answer": next((answer for answer in answers if answer.strip()), "")}))
    except OSError as error:
        sys.exit(str(error))


main()
