"""How a service is started, and from that the files that oslo.config reads for it."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from .._model.nova import Service
from .environment import variables
from .ini import LARGEST_FILE
from .processes import process_strings, root_of
from .systemd import Unit

WSGI_API = "nova-api-os-compute"
_WSGI_SERVER = re.compile(r"uwsgi|apache|httpd|gunicorn")
# setproctitle turns the command line into "nova-scheduler: master process [the original]".
_PROCESS_TITLE = re.compile(r"\S+: [^[]*\[(.*)\]\s*")


@dataclass(frozen=True)
class Launch:
    service: Service
    argv: tuple[str, ...] = ()
    environment: dict[str, str] = field(default_factory=dict)
    directory: str = "/"
    wsgi: bool = False
    root: str = ""  # where the host sees the root folder of its container

    @property
    def project(self) -> str:
        return "placement" if self.service is Service.PLACEMENT else "nova"

    @property
    def program(self) -> str:
        """The name after which oslo.config looks for files."""
        if self.wsgi and self.service is Service.API:
            return WSGI_API
        names = (Path(argument).name for argument in self.argv if not argument.startswith("-"))
        default = "placement-api" if self.service is Service.PLACEMENT else f"nova-{self.service.value}"
        return next((name for name in names if re.fullmatch(r"nova-[a-z-]+", name)), default)

    def arguments(self, *flags: str) -> Iterator[tuple[str, str]]:
        for argument, following in zip(self.argv, (*self.argv[1:], "")):
            flag, equals, value = argument.partition("=")
            if flag in flags:
                path = re.sub(r"^~(?=/|$)", lambda _: self._home, value if equals else following)
                yield flag, self.root + os.path.normpath(Path(self.directory, path))

    def files(self) -> tuple[str, ...]:
        """Each flag turns off the defaults of its own kind, and all flags come after the defaults that remain."""
        given = list(self.arguments("--config-file", "--config-dir"))
        flags = {flag for flag, _ in given}
        files = [] if "--config-file" in flags else self._default_files()
        if "--config-dir" not in flags:
            files += [file for folder in self._search(".conf.d") for file in files_in(folder)]
        for flag, path in given:
            files += [path] if flag == "--config-file" else files_in(path)
        return tuple(files)

    def folders(self) -> tuple[str, ...]:
        """Those of which it reads every file."""
        return tuple(path for _, path in self.arguments("--config-dir")) or tuple(self._search(".conf.d"))

    @property
    def _home(self) -> str:
        return self.environment.get("HOME", "/")

    def _default_files(self) -> list[str]:
        if self.service is Service.PLACEMENT and (folder := self.environment.get("OS_PLACEMENT_CONFIG_DIR")):
            return [str(Path(self.root + folder.strip(), "placement.conf"))]
        if self.service is Service.API and self.wsgi:
            folder = self.environment.get("OS_NOVA_CONFIG_DIR", "/etc/nova").strip()
            names = (self.environment.get("OS_NOVA_CONFIG_FILES") or "api-paste.ini;nova.conf").split(";")
            # The first is the WSGI pipeline, which is no place for options.
            return [self.root + str(Path(folder, name)) for name in names if not name.endswith("paste.ini")]
        return self._search(".conf")

    def _search(self, extension: str) -> list[str]:
        project, names = self.project, (self.project, self.program)
        folders = (f"{self._home}/.{project}", self._home, f"/etc/{project}", "/etc")
        places = ([str(Path(self.root + folder, name + extension)) for folder in folders] for name in names)
        return [found for paths in places if (found := next(filter(os.path.exists, paths), None))]


def launch_of(service: Service, unit: Unit, site: str | None = None) -> Launch:
    """From the process where there is one, since a wrapper may have added arguments."""
    argv = _command_line(unit.pid) or list(unit.exec_start)
    if script := next((argument for argument in argv[:2] if argument.startswith("/etc/init.d/")), None):
        argv = _init_script_command(script)
    home = os.path.expanduser(f"~{unit.user}")  # noqa: PTH111 - Path raises for a user that does not exist
    environment = {"HOME": home, **unit.environment, **variables(process_strings(unit.pid, "environ"))}
    wsgi = bool(_WSGI_SERVER.search(" ".join([unit.name, *(Path(argument).name for argument in argv[:2])])))
    if wsgi:
        ini = "".join(text_or_nothing(argument) for argument in (*argv, site or "") if argument.endswith(".ini"))
        environment.update(variables(re.findall(r"(?m)^env\s*=\s*(\S+)", ini)))
        passed_on = [*argv, *re.findall(r"(?m)^pyargv\s*=(.*)", ini)]
        argv = [word.strip('"') for argument in passed_on for word in argument.removeprefix("--pyargv=").split()]
    return Launch(service, tuple(argv), environment, home if unit.directory == "~" else unit.directory, wsgi)


def launch_of_process(service: Service, pid: int) -> Launch:
    try:
        directory = str(Path(f"/proc/{pid}/cwd").readlink())
    except OSError:
        directory = "/"
    environment = variables(process_strings(pid, "environ"))
    return Launch(service, tuple(_command_line(pid)), environment, directory, root=root_of(pid))


def files_in(folder: str, pattern: str = "*.conf") -> list[str]:
    return sorted(glob.glob(str(Path(glob.escape(folder), pattern))))  # noqa: PTH207 - Path raises for a long name


def text_or_nothing(path: str) -> str:
    """For files that only give a hint, and may be missing."""
    try:
        with Path(path).open(errors="replace") as file:
            return file.read(LARGEST_FILE).replace("\0", "")
    except OSError:
        return ""


def _command_line(pid: int) -> list[str]:
    argv = process_strings(pid, "cmdline")
    if argv and ": " in argv[0]:
        title = _PROCESS_TITLE.fullmatch(argv[0])
        return title[1].split() if title else []
    return argv


def _init_script_command(path: str) -> list[str]:
    """What a script from Debian's openstack-pkg-tools runs. It is read, since running it writes to the host."""
    script = re.sub(r"(?m)^[ \t]*#.*", "", text_or_nothing(path))
    if ini := re.search(r"(?m)^UWSGI_INI_PATH=\"?(/[^\s\"]+)", script):
        return ["/usr/bin/uwsgi", "--ini", ini[1]]
    name = Path(path).name
    project = name.partition("-")[0]
    main = re.search(r"(?m)^CONFIG_FILE=\"?(/[^\s\"$]+)\"?$", script)
    extra = re.findall(r"--config-(?:file|dir)=/[^\s\"'$]+", script)
    return [f"/usr/bin/{name}", f"--config-file={main[1] if main else f'/etc/{project}/{project}.conf'}", *extra]
