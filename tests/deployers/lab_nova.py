"""Runs the lab's real Nova on the GPU settings of a deployer's files.

Their other settings name the ports and passwords of services that the lab does not have.
"""

import re

from integration.deployments import wait_for_api

_MARK = "\n# From the deployer\n"
_WHOLE_SECTIONS = re.compile(r"pci|devices|filter_scheduler|(mdev|vgpu)_.*")
_SINGLE_OPTIONS = re.compile(
    r"(?m)^(hw_machine_type|max_allocation_candidates|allocation_candidates_generation_strategy"
    r"|optimize_for_wide_provider_trees)\b.*\n"
)


def gpu_sections(text):
    kept = ""
    for name, body in re.findall(r"(?ms)^\[(.+?)\][ \t]*\n(.*?)(?=^\[|\Z)", text + "\n"):
        lines = body if _WHOLE_SECTIONS.fullmatch(name) else "".join(m[0] for m in _SINGLE_OPTIONS.finditer(body))
        kept += f"[{name}]\n{lines.strip()}\n" if lines.strip() else ""
    return kept


def with_gpu_sections(lab_text, rendered):
    """The lab's file, with the rendered file's GPU settings in place of any that it was given before."""
    return lab_text.partition(_MARK)[0] + _MARK + gpu_sections(rendered)


def run_nova_on(site, name, rendered_by_program):
    """Give each program, such as nova-api or placement-api, a file of its own, and restart those whose file changed."""
    host, units = site.host(name), []
    for program, rendered in rendered_by_program.items():
        is_nova = program.startswith("nova-")
        path = f"/etc/nova/{program}.conf" if is_nova else "/etc/placement/placement.conf"
        before = host.run(["cat", path], check=False).stdout
        if (after := with_gpu_sections(before, rendered)) != before:
            host.write(path, after)
            units.append(unit_of(site, name, program))
            if is_nova:
                host.write(f"/etc/systemd/system/{units[-1]}.service.d/own-file.conf", _reading_own_file(program))
    restart(site, name, units)


def unit_of(site, name, program):
    is_rdo = site.spec.hosts[name].packaging == "rdo" and program.startswith("nova-")
    return f"openstack-{program}" if is_rdo else program


def restart(site, name, units):
    if not units:
        return
    host = site.host(name)
    host.run(["systemctl", "restart", *units])
    if site.spec.hosts[name].compute:
        host.wait_for_nova()
    wait_for_api(site)


def _reading_own_file(program):
    """Without arguments a program reads nova.conf, and then the file of its own name. The API must be told."""
    return (
        f"[Service]\nExecStart=\nExecStart=/usr/bin/{program}\n"
        f"Environment=OS_NOVA_CONFIG_FILES=api-paste.ini;nova.conf;{program}.conf\n"
    )
