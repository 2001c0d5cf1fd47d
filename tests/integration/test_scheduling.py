"""The model of scheduling against real Nova: boot until it refuses, and compare the count and the cause.

SITES=4 COMBINATIONS=50 tries more, and SITE_SEED others.
"""

import os
from collections import Counter
from dataclasses import replace
from random import Random

import pytest
import yaml
from integration import generated_boots as generated
from integration.plays import run_module

from ansible_collections.gpufleet.compute.plugins.module_utils._cloud.connection import connect
from ansible_collections.gpufleet.compute.plugins.module_utils._cloud.facts import gather_facts
from ansible_collections.gpufleet.compute.plugins.module_utils._model.data import from_data
from ansible_collections.gpufleet.compute.plugins.module_utils._model.hardware import HostFacts
from ansible_collections.gpufleet.compute.plugins.plugin_utils._explain.cases import Question, read_cases
from ansible_collections.gpufleet.compute.plugins.plugin_utils._explain.diagnosis import Diagnosis
from ansible_collections.gpufleet.compute.plugins.plugin_utils._explain.evidence import Evidence
from ansible_collections.gpufleet.compute.plugins.plugin_utils._fleet.fleet import Fleet
from ansible_collections.gpufleet.compute.plugins.plugin_utils._fleet.snapshot_file import load_merged
from gpulab import Site
from gpulab.folder import LIBVIRT_URI

FIRST_SEED, SITES = int(os.environ.get("SITE_SEED", "0")), int(os.environ.get("SITES", "1"))
COMBINATIONS = int(os.environ.get("COMBINATIONS", "8"))


class Trials:
    def __init__(self, site, random):
        self.site, self.random, self.servers = site, random, []
        self.cloud = connect(yaml.safe_load(site.folder.clouds.read_text())["clouds"]["lab"], 60)
        self.hosts = load_merged([str(site.folder.report / "snapshot.json")])
        self.project_id = site.cloud.identity.find_project(generated.PROJECT).id
        self.aggregates = {name: site.cloud.compute.create_aggregate(name=name) for name in generated.COMPUTES}
        self.metadata = {name: {} for name in generated.COMPUTES}
        for name, aggregate in self.aggregates.items():
            site.cloud.compute.add_host_to_aggregate(aggregate, name)
        root = next(each for each in site.cloud.placement.resource_providers() if each.name == "gpu1.lab.test")
        path = f"/resource_providers/{root.id}/traits"
        traits = self.cloud.placement.get(path)
        self.cloud.placement.request("PUT", f"/traits/{generated.TRAIT}")
        self.cloud.placement.request("PUT", path, {**traits, "traits": [*traits["traits"], generated.TRAIT]})

    def rearrange(self):
        """Some servers stay, so that the next flavor meets hosts that are partly used."""
        compute, random = self.site.cloud.compute, self.random
        staying = [each for each in self.servers if each.status == "ACTIVE" and random.random() < 0.25]
        self.site.delete(*(each for each in self.servers if each not in staying))
        self.servers = staying
        for name, aggregate in self.aggregates.items():
            new = generated.metadata_of(random, self.project_id)
            compute.set_aggregate_metadata(aggregate, dict.fromkeys(self.metadata[name]) | new)
            self.metadata[name] = new
        for service in self.cloud.nova.get("/os-services", binary="nova-compute")["services"]:
            if (status := "disabled" if random.random() < 0.12 else "enabled") != service["status"]:
                self.cloud.nova.request("PUT", f"/os-services/{service['id']}", {"status": status})

    def probe(self):
        arguments = {name: {"libvirt_uri": LIBVIRT_URI} for name in generated.COMPUTES}
        results = run_module(self.site, "gpu_facts", **arguments)
        facts = {name: from_data(HostFacts, each["ansible_facts"]["ansible_gpu"]) for name, each in results.items()}
        self._set_facts(lambda record: facts[record.name])

    def diagnosis(self, **question):
        (case,) = read_cases(self.cloud, Question(**question), bool)
        cloud = gather_facts(lambda: self.cloud, ["providers", "hypervisors", "aggregates", "servers", "migrations"])
        alive = {each.id for each in cloud.servers}

        def without_deleted(record):
            libvirt = record.facts.libvirt
            domains = tuple(each for each in libvirt.domains if each.uuid in alive)
            return replace(record.facts, libvirt=replace(libvirt, domains=domains))

        self._set_facts(without_deleted)
        fleet = Fleet(replace(self.hosts, cloud=replace(cloud, flavors=(case.request.flavor,))))
        return Diagnosis(fleet, Evidence(fleet, case.request.flavor), case)

    def _set_facts(self, facts_of):
        records = (replace(each, facts=facts_of(each)) if each.facts else each for each in self.hosts.hosts)
        self.hosts = replace(self.hosts, hosts=tuple(records))

    def try_flavor(self, name):
        """Returns the predicted cause, and words for a disagreement."""
        size, specs, *gpus = generated.flavor_of(self.random)
        compute = self.site.cloud.compute
        compute.create_flavor_extra_specs(compute.create_flavor(name=name, **size), specs)
        predicted = sum(each.count for each in self.diagnosis(flavor=name, project=generated.PROJECT).verdicts)
        booted = -1
        while booted < 0 or self.servers[-1].status == "ACTIVE":
            self.servers.append(self.site.boot(name, cloud="lab-research"))
            booted += 1
        if booted:
            self.probe()
        answer = self.diagnosis(server=self.servers[-1].id).answer()
        causes = generated.causes_of_refusal(self.site, size, specs, *gpus)
        if predicted == booted and answer.cause.value in causes:
            return answer.cause.value, None
        story = f"{size} {specs} {self.metadata}: {predicted} predicted, {booted} booted, {causes} against {answer}"
        return answer.cause.value, story


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + SITES))
def test_as_many_boot_as_predicted_and_the_next_fails_for_the_predicted_cause(seed, tmp_path):
    random, outcomes = Random(seed), []
    with Site.up(generated.site_of(random), tmp_path / "site") as site:
        variables = {"gpu_pools": generated.POOLS, "gpu_nova_pci_in_placement": seed % 2 == 0}
        run = site.playbook("gpufleet.compute.provision", variables=variables)
        assert run.rc == 0, run.output
        trials = Trials(site, random)
        for number in range(COMBINATIONS):
            trials.rearrange()
            outcomes.append(trials.try_flavor(f"f{number}"))
            print(number, *outcomes[-1], flush=True)

    print(Counter(cause for cause, _ in outcomes))
    assert [story for _, story in outcomes if story] == []
    assert len({cause for cause, _ in outcomes}) >= 3
