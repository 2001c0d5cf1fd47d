"""What a service has logged since some moment, in its file or in the journal."""

from __future__ import annotations

import contextlib
import re
import time
from dataclasses import dataclass
from pathlib import Path

from .._system import Runner, find_tool
from .discovery import Installed
from .launch import WSGI_API
from .reader import Reader
from .state import LogMark

_EXCEPTION = re.compile(r"(?:^|\s)((?:(?:[a-z_]\w*\.)+[A-Z]\w+|\w*(?:Error|Exception)): .*)")
_ERROR_RECORD = re.compile(r"\b(?:ERROR|CRITICAL) \S+ (?:\[[^\]]*\] )?(\S.*)")
_ROUTINE_RECORD = re.compile(r"\b(?:DEBUG|INFO|WARNING) ")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_URL_PASSWORD = re.compile(r"://\S*@")  # to the last @, since a transport_url lists several hosts
_LONGEST_ERROR = 500
_WSGI_LOGS = ("nova-api.log", "nova-api-wsgi.log")


@dataclass(frozen=True)
class Log:
    run: Runner
    unit: str
    files: tuple[str, ...]

    def mark(self) -> LogMark:
        return LogMark(time.time(), {file: Path(file).stat().st_size for file in self.files if Path(file).is_file()})

    def since(self, mark: LogMark) -> str:
        parts = []
        if find_tool("journalctl"):
            command = ["journalctl", f"--unit={self.unit}", f"--since=@{mark.time:.6f}", "--output=cat", "--no-pager"]
            parts.append(self.run(command).stdout)
        for file in self.files:
            with contextlib.suppress(OSError), Path(file).open("rb") as stream:
                start = mark.sizes.get(file, 0)
                stream.seek(start if start <= Path(file).stat().st_size else 0)  # a shorter file was rotated
                parts.append(stream.read().decode(errors="replace"))
        return _COLOUR.sub("", "\n".join(parts))


def log_of(run: Runner, installed: Installed, reader: Reader) -> Log:
    launch = installed.launch
    flags = dict(launch.arguments("--log-file", "--log-dir"))
    folder = flags.get("--log-dir") or reader.general("log_dir") or f"/var/log/{launch.project}"
    name = flags.get("--log-file") or reader.general("log_file")
    # Under a web server the file is named after the unit or the WSGI script.
    names = [name] if name else [f"{launch.program}.log", *(_WSGI_LOGS if launch.program == WSGI_API else ())]
    unit = installed.unit.name if installed.unit else launch.program
    return Log(run, unit, tuple(str(Path(folder, name)) for name in names))


def last_error(log: str) -> str | None:
    """The last line that names an exception, else the last one logged as an error."""
    lines = [line for line in reversed(log.splitlines()) if not _ROUTINE_RECORD.search(line)]
    found = (pattern.search(line) for pattern in (_EXCEPTION, _ERROR_RECORD) for line in lines)
    match = next(filter(None, found), None)
    return _URL_PASSWORD.sub("://***@", match[1]).strip()[:_LONGEST_ERROR] if match else None
