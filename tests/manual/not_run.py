"""The blocks of the README, the tutorial and the guides that the lab cannot run.

tests/unit/manual gives each of them the lesser check that is named here.
"""

import shlex
from collections.abc import Callable
from dataclasses import dataclass

import yaml
from manual import lesser_checks
from manual.pages import blocks_of


@dataclass(frozen=True)
class NotRun:
    section: str
    text: str  # tells the block from the others of its section
    reason: str
    lesser_check: Callable = lesser_checks.check

    def names(self, block):
        return block.section == self.section and self.text in block.text


def _keystoneauth_takes_the_login(block):
    from keystoneauth1.loading import get_plugin_loader

    get_plugin_loader("password").load_from_options(**yaml.safe_load(block.text)["clouds"]["production"]["auth"])


def _is_hourly_and_runs_a_command_that_the_suite_runs(block):
    schedule, command = block.text.split("&& ~/gpufleet-venv/bin/")
    assert schedule.split() == ["0", "*", "*", "*", "*", "cd", "~/gpufleet"]
    assert [shlex.split(command)] in [each.commands for each in blocks_of(block.section) if each.language == "sh"]


NOT_RUN = (
    NotRun("README.md#gpufleetcompute", "make test", "They start sites and suites of their own."),
    NotRun("docs/tutorial.md#install-the-tools", "sudo -s", "It waits for a person, and the suite is root already."),
    NotRun(
        "docs/guides/install.md#describe-your-cloud",
        "auth_url",
        "It names the reader's own Keystone. The suite writes the same entry for the lab's.",
        _keystoneauth_takes_the_login,
    ),
    NotRun(
        "docs/guides/hosts.md#sign-the-driver-for-secure-boot",
        "gpu_host_driver_signing_key",
        "No kernel of the lab checks a signature. The integration tests sign with stand-ins for the tools.",
    ),
    NotRun(
        "docs/guides/metrics.md#steps",
        "0 * * * *",
        "It would change the crontab of the machine that runs the tests.",
        _is_hourly_and_runs_a_command_that_the_suite_runs,
    ),
)


def reason_not_to_run(block):
    return next((each.reason for each in NOT_RUN if each.names(block)), None)
