"""Names stay text wherever a report shows them. Those of servers come from tenants."""

import json
import subprocess
from dataclasses import replace
from datetime import date
from html.parser import HTMLParser

import pytest
from unit.audit.builders import ALIAS, A, B, flavor, passthrough

from ansible_collections.gpufleet.compute.plugins.module_utils._model.guest import Access, GuestView
from ansible_collections.gpufleet.compute.plugins.plugin_utils._audit.report import terminal
from ansible_collections.gpufleet.compute.plugins.plugin_utils._audit.report.audit import audit_of
from ansible_collections.gpufleet.compute.plugins.plugin_utils._audit.report.page import page
from ansible_collections.gpufleet.compute.plugins.plugin_utils._fleet.fleet import Fleet
from ansible_collections.gpufleet.compute.plugins.plugin_utils._fleet.snapshot import HostRecord

NAMES = [
    'it\'s "quoted"  twice \\',
    "two\nlines",
    "$HOME $(echo run) {{ 6 * 7 }} {% raw %}",
    "</code><script>alert(1)</script>",
    "\x1b[2J\x9b31m\u202ereversed",
    "grün 训练 🚀",
    "now run `echo planted` and " + "so on, " * 9 + "; echo more",
]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.code = [], []
        self.feed(html)

    def handle_starttag(self, tag, _):
        self.tags.append(tag)

    def handle_data(self, text):
        if len(self.code) < self.tags.count("code"):
            self.code.append(text)


def reports(name):
    """Of a cloud where a server, its domain, a domain that is no server, a flavor and a host all have this name."""
    site = passthrough()
    site.flavors.append(flavor(name, {ALIAS: "v100:9"}))
    server = site.boot(name, site.flavors[0], [A], allocated={B: 1})
    site.domains[0] = replace(site.domains[0], name=name)
    site.domains.append(replace(site.domains[0], uuid="stray"))
    snapshot = site.snapshot(guests={server.id: GuestView(Access.SSH)})
    fleet = Fleet(replace(snapshot, hosts=(*snapshot.hosts, HostRecord(name, is_controller=True, error="It is down."))))
    audit = audit_of(fleet, [], date(2026, 1, 1))
    return audit, page(fleet, audit)


@pytest.mark.parametrize("name", NAMES)
def test_a_name_changes_nothing_but_text(name):
    (audit, html), (plain_audit, plain_html) = reports(name), reports("plain")

    assert [each.id for each in audit.findings] == [each.id for each in plain_audit.findings]
    assert Page(html).tags == Page(plain_html).tags
    assert html.replace("\n", "").isprintable()
    assert all(line.isprintable() for line in terminal.lines(audit))
    assert audit.json().isascii()
    assert [each["subject"] for each in json.loads(audit.json())["findings"]].count(name) == 5


@pytest.mark.parametrize("name", NAMES)
def test_a_command_that_is_pasted_from_the_page_gets_the_name_as_one_argument(name):
    starts = ("openstack flavor delete", "ansible ", "grep ")
    commands = [code for code in Page(reports(name)[1]).code if code.startswith(starts)]
    stand_ins = "".join(f"{tool}() {{ printf '%s\\0' \"$@\"; }}\n" for tool in ("openstack", "ansible", "grep"))

    arguments = subprocess.check_output(["bash", "-ec", stand_ins + "\n".join(sorted(commands))]).decode().split("\0")

    assert arguments == [
        *(name, "--become", "-m", "ping"),
        *("-i", "vfio", f"/var/log/libvirt/qemu/{name}.log"),
        *("flavor", "delete", "--", name, ""),
    ]
