"""What a service has logged since some moment, in its file or in the journal."""

from __future__ import annotations

import contextlib
import re
import time
from dataclasses import dataclass, field
from pathlib import Path

from .._system import Runner, find_tool
from .discovery import Installed
from .launch import WSGI_API
from .passwords import blanked, passwords_in
from .reader import Reader
from .state import LogMark

_EXCEPTION = re.compile(r"(?:^|\s)((?:(?:[a-z_]\w*\.)+[A-Z]\w+|\w*(?:Error|Exception)): .*)")
_ERROR_RECORD = re.compile(r"\b(?:ERROR|CRITICAL) \S+ (?:\[[^\]]*\] )?(\S.*)")
_ROUTINE_RECORD = re.compile(r"\b(?:DEBUG|INFO|WARNING) ")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_LAST_BYTES = 16 * 2**20
_LAST_RECORDS = 50_000
_LONGEST_ERROR = 500
_WSGI_LOGS = ("nova-api.log", "nova-api-wsgi.log")


@dataclass(frozen=True)
class Log:
    run: Runner
    unit: str
    files: tuple[str, ...]
    passwords: frozenset[str] = field(default=frozenset(), repr=False)

    def mark(self) -> LogMark:
        return LogMark(time.time(), {file: Path(file).stat().st_size for file in self.files if Path(file).is_file()})

    def since(self, mark: LogMark) -> str:
        parts = []
        if find_tool("journalctl"):
            command = ["journalctl", f"--unit={self.unit}", f"--since=@{mark.time:.6f}", "--output=cat", "--no-pager"]
            parts.append(self.run([*command, f"--lines={_LAST_RECORDS}"]).stdout)
        for file in self.files:
            with contextlib.suppress(OSError), Path(file).open("rb") as stream:
                start, size = mark.sizes.get(file, 0), Path(file).stat().st_size
                stream.seek(max(start if start <= size else 0, size - _LAST_BYTES))  # a shorter file was rotated
                parts.append(stream.read(_LAST_BYTES).decode(errors="replace"))
        return _COLOUR.sub("", "\n".join(parts))

    def last_error(self, mark: LogMark) -> str | None:
        """The last line that names an exception, else the last one logged as an error."""
        lines = [line for line in reversed(self.since(mark).splitlines()) if not _ROUTINE_RECORD.search(line)]
        found = (pattern.search(line) for pattern in (_EXCEPTION, _ERROR_RECORD) for line in lines)
        match = next(filter(None, found), None)
        return blanked(match[1], self.passwords).strip()[:_LONGEST_ERROR] if match else None


def log_of(run: Runner, installed: Installed, reader: Reader) -> Log:
    launch = installed.launch
    flags = dict(launch.arguments("--log-file", "--log-dir"))
    folder = flags.get("--log-dir") or reader.general("log_dir") or f"/var/log/{launch.project}"
    name = flags.get("--log-file") or reader.general("log_file")
    # Under a web server the file is named after the unit or the WSGI script.
    names = [name] if name else [f"{launch.program}.log", *(_WSGI_LOGS if launch.program == WSGI_API else ())]
    unit = installed.unit.name if installed.unit else launch.program
    return Log(run, unit, tuple(str(Path(folder, name)) for name in names), passwords_in(reader.documents))
