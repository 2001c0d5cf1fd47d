"""Someone who reads the manual, and types what it says."""

import contextlib
import dataclasses
import json
import os
import re
import subprocess
from pathlib import Path

import yaml
from manual import pages, quotes
from manual.not_run import reason_not_to_run

from gpulab import playbook

_NEEDS_A_SHELL = re.compile(r"[$~|<>&;*]")
_KEEP_STATE = """trap '{ printf "%s\\0" "$PWD"; env -0; } >"$SHELL_STATE"' EXIT\n"""
_SETTINGS_OF_THE_LAB = ("gpu_cloud", "gpu_report_dir")


class Reader:
    """Has a home folder and one shell, whose folder and exported variables last from block to block."""

    def __init__(self, home):
        self.home, self.folder, self.site = home, home / "gpufleet", None
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("OS_", "ANSIBLE_"))}
        self.environment = {**inherited, "HOME": str(home), "SHELL_STATE": str(home / ".shell-state")}
        # What the manual tells its readers to replace with names of their own.
        self.own_names = {"debian-12": "lab"}
        self.unfinished, self.misquoted = {}, []
        self._printed = ""

    def connect(self, site):
        """Leave the folder as docs/guides/install.md does, with the site as the cloud `production`."""
        self.site = site
        lab = yaml.safe_load(site.folder.inventory.read_text())["all"]
        shared = {name: value for name, value in lab["vars"].items() if name not in _SETTINGS_OF_THE_LAB}
        self.save("inventory.yml", yaml.safe_dump(lab["children"]))
        for name, variables in lab["hosts"].items():
            self.save(f"host_vars/{name}/lab.yml", yaml.safe_dump(shared | variables))
        if site.spec.cloud:
            self.save("clouds.yaml", yaml.safe_dump({"clouds": {"production": lab["vars"]["gpu_cloud"]}}))
            self.save("group_vars/all/cloud.yml", "gpu_cloud: production\n")
            self.environment |= {"OS_CLIENT_CONFIG_FILE": str(self.folder / "clouds.yaml"), "OS_CLOUD": "production"}

    def follow(self, section, *, until=None, fails=()):
        """Save the section's files, run its commands and compare its quotes. Returns all that was printed.

        `until` stops before the next block with that text, and a later call goes on from there.
        The commands of a block must fail if it has one of the texts in `fails`, and must succeed otherwise.
        """
        waiting = self.unfinished.pop(section, None) or pages.blocks_of(section)
        printed = ""
        for number, block in enumerate(waiting):
            if until and number and until in block.text:
                self.unfinished[section] = waiting[number:]
                return printed
            if not reason_not_to_run(block):
                printed += self._take(block, must_fail=any(text in block.text for text in fails))
        assert not until, f"{section} has no later block with {until}."
        return printed

    def type(self, commands, *, must_fail=False):
        return self._take(pages.Block("the test", "sh", commands), must_fail)

    def save(self, name, text):
        path = self.home / name[2:] if name.startswith("~/") else self.folder / name
        assert path.is_relative_to(self.home), f"{name} is outside the reader's home."
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def report(self, name="gpu-report/audit.json"):
        return json.loads((self.folder / name).read_text())

    def findings(self, name="gpu-report/audit.json"):
        return {each["id"] for each in self.report(name)["findings"] if each["severity"] in ("error", "warning")}

    def _take(self, block, must_fail):
        if block.language == "text":
            self.misquoted += [f"{block.section}: {part}" for part in quotes.not_printed(block.text, self._printed)]
            return ""
        text = block.text
        for example, own in self.own_names.items():
            text = text.replace(example, own)
        assert "example.org" not in text, f"{block.section} names a machine that is not the lab's."
        block = dataclasses.replace(block, text=text)
        if block.language != "sh":
            self.save(block.file_name, text)
            return ""
        print(f"\n=== {block.section}\n{text}", flush=True)
        exit_code, self._printed = self._run(block)
        print(self._printed, flush=True)
        assert bool(exit_code) == must_fail, f"{block.section}: the commands above ended with {exit_code}."
        assert "Traceback" not in self._printed
        return self._printed

    def _run(self, block):
        if block.host:
            ran = self.site.host(block.host).run(f"set -e; exec 2>&1\n{block.text}", check=False, timeout=600)
            return ran.returncode, ran.stdout
        (program, *arguments), *others = block.commands
        if program == "ansible-playbook" and not others and not _NEEDS_A_SHELL.search(block.text):
            return self._play(arguments)
        ran = subprocess.run(
            ["bash", "-e", "-c", _KEEP_STATE + block.text],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        folder, *variables = Path(self.environment["SHELL_STATE"]).read_text().removesuffix("\0").split("\0")
        self.folder, self.environment = Path(folder), dict(each.split("=", 1) for each in variables)
        return ran.returncode, ran.stdout

    def _play(self, arguments):
        """The lab starts the same program in a fraction of the time."""
        with contextlib.chdir(self.folder):
            ran = playbook.run(arguments, self.environment, echo=False)
        return ran.rc, ran.output
