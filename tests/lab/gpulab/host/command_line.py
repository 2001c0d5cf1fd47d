"""Parsing the arguments of a command that a host's PID 1 carries out."""

import argparse
from typing import NoReturn

from gpulab.errors import LabError


class Parser(argparse.ArgumentParser):
    def __init__(self, program: str) -> None:
        super().__init__(prog=program, add_help=False)

    def error(self, message: str) -> NoReturn:
        raise LabError(f"{self.prog}: {message}")


def answer(code: int, lines: list[str], errors: str = "") -> str:
    """In the form that gpulab.tools.relay reads."""
    output = "".join(f"{line}\n" for line in lines).replace("\0", "")
    return f"{code} {output}\0{errors}"
