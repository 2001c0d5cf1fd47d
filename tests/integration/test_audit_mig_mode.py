"""A card that is offered whole with MIG mode on."""

import json
import re

CARD = "0000:41:00.0"


def test_the_printed_commands_turn_mig_mode_off(make_site, tmp_path):
    cards = [{"model": "a100", "address": CARD, "vfs": True, "mig": ["3g.20gb"]}]
    settings = f'[pci]\ndevice_spec = {{"address": "{CARD}", "product_id": "20f1"}}\n'
    variables = {"gpu_nova_config_files": ["/etc/nova/nova.conf"], "gpu_nova_version": "2025.1"}
    site = make_site(gpu1={"cards": cards, "files": {"/etc/nova/nova.conf": settings}, "vars": variables})

    def fixes():
        site.playbook("gpufleet.compute.audit", variables={"gpu_report_dir": str(tmp_path)})
        findings = json.loads((tmp_path / "audit.json").read_text())["findings"]
        return [each["fix"] for each in findings if each["id"] == "card-mig-mode-on"]

    (fix,) = fixes()
    for command in re.findall("`(.+?)`", fix):
        site.host("gpu1").run(command)

    assert fixes() == []
    assert "Disabled" in site.host("gpu1").run("nvidia-smi --query-gpu=mig.mode.current --format=csv").stdout
