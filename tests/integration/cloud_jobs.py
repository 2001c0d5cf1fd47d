"""What the collection does in a cloud, each with a way to start afresh and an independent look at the outcome."""

import uuid

from ansible_collections.gpufleet.compute.plugins.module_utils._cloud.flavors import ensure_flavors
from ansible_collections.gpufleet.compute.plugins.module_utils._cloud.orphans import release_orphans
from ansible_collections.gpufleet.compute.plugins.module_utils._cloud.pause import pause, resume
from ansible_collections.gpufleet.compute.plugins.module_utils._cloud.provider_changes import ensure_providers
from ansible_collections.gpufleet.compute.plugins.module_utils._cloud.provider_spec import ProviderSpec
from ansible_collections.gpufleet.compute.plugins.module_utils._cloud.services import wait_for_services
from ansible_collections.gpufleet.compute.plugins.module_utils._model.cloud import (
    NOVA_PCI_TRAIT,
    PAUSE_REASON,
    fence_consumer,
)

# No nova-compute owns this tree, so nothing but the job changes it.
ROOT, MDEV, PCI = "spare", "spare_pci_0000_3b_00_0", "spare_0000:04:00.0"
GUEST = "7d0c1f5a-0d0e-4b8e-9c43-6f1c7a522e90"
HOST = {"names": ["gpu1"]}
SIZES = {"vcpus": 1, "ram": 512, "disk": 1}


class Job:
    outlasts_conflicts = True

    def __init__(self, site, cloud):
        """`cloud` serves to set the scene, and has no faults."""
        self.site, self.cloud = site, cloud

    def call(self, service, method, path, body=None):
        version = {"compute": "2.61", "placement": "1.27"}[service]
        reply = getattr(self.site.cloud, service).request(path, method, json=body, microversion=version)
        assert reply.ok or reply.status_code == 404, reply.text
        return reply.json() if reply.ok and reply.content else None


class ProviderJob(Job):
    def id_of(self, name):
        return str(uuid.uuid5(uuid.NAMESPACE_DNS, name))

    def make(self, name, inventories, traits=()):
        path, parent = f"/resource_providers/{self.id_of(name)}", None if name == ROOT else self.id_of(ROOT)
        body = {"name": name, "uuid": self.id_of(name), "parent_provider_uuid": parent}
        self.call("placement", "POST", "/resource_providers", body)
        for generation, (part, value) in enumerate({"inventories": inventories, "traits": traits}.items()):
            if value:
                self.call(
                    "placement", "PUT", f"{path}/{part}", {part: value, "resource_provider_generation": generation}
                )

    def reset(self):
        for consumer in (GUEST, fence_consumer(self.id_of(MDEV))):
            self.call("placement", "DELETE", f"/allocations/{consumer}")
        for name in (MDEV, PCI):
            self.call("placement", "DELETE", f"/resource_providers/{self.id_of(name)}")
        if not self.call("placement", "GET", f"/resource_providers/{self.id_of(ROOT)}"):
            self.make(ROOT, {"MEMORY_MB": {"total": 64}})
        self.make(MDEV, {"VGPU": {"total": 4, "max_unit": 4}})
        self.make(PCI, {"PGPU": {"total": 3, "reserved": 1}}, [NOVA_PCI_TRAIT])

    def allocate(self, name, resources):
        body = {"allocations": {self.id_of(name): {"resources": resources}}, "project_id": "p", "user_id": "u"}
        self.call("placement", "PUT", f"/allocations/{GUEST}", body)

    def part(self, name, part):
        found = self.call("placement", "GET", f"/resource_providers/{self.id_of(name)}/{part}")
        return found and found[part]

    def state(self):
        held, stock = self.part(MDEV, "allocations"), self.part(PCI, "inventories")
        return {
            "mdev": held and {"guest" if key == GUEST else "fence": each["resources"] for key, each in held.items()},
            "reserved": stock and stock["PGPU"]["reserved"],
            "marked": bool(self.part(PCI, "aggregates")),
        }

    def set_state(self, cloud, state):
        ensure_providers(cloud, [ProviderSpec(name, state) for name in (MDEV, PCI)])


class Fence(ProviderJob):
    def goal(self):
        return {"mdev": {"fence": {"VGPU": 4}}, "reserved": 3, "marked": True}

    def run(self, cloud):
        self.set_state(cloud, "fenced")


class Drain(ProviderJob):
    def goal(self):
        return {"mdev": {"guest": {"VGPU": 1}, "fence": {"VGPU": 3}}, "reserved": 1, "marked": False}

    def reset(self):
        super().reset()
        self.allocate(MDEV, {"VGPU": 1})

    def run(self, cloud):
        ensure_providers(cloud, [ProviderSpec(MDEV, "draining")])


class Retire(ProviderJob):
    def goal(self):
        return {"mdev": None, "reserved": None, "marked": False}

    def reset(self):
        super().reset()
        self.set_state(self.cloud, "fenced")

    def run(self, cloud):
        self.set_state(cloud, "absent")


class Await(Retire):
    def goal(self):
        return {"mdev": {}, "reserved": 1, "marked": False, "traits": ["CUSTOM_AWAITED"]}

    def state(self):
        return {**super().state(), "traits": self.part(MDEV, "traits")}

    def reset(self):
        super().reset()
        self.call("placement", "DELETE", "/traits/CUSTOM_AWAITED")

    def run(self, cloud):
        tagged = ProviderSpec(MDEV, "reported", traits=frozenset({"CUSTOM_AWAITED"}))
        ensure_providers(cloud, [tagged, ProviderSpec(PCI, "reported")], timeout=0)


class Restart(Job):
    """All that is asked of Nova around a restart."""

    def __init__(self, site, cloud):
        super().__init__(site, cloud)
        site.host("gpu1").update_resources()  # with its cache filled, Nova answers each run alike

    def goal(self):
        return ("enabled", None)

    def state(self):
        (service,) = self.call("compute", "GET", "/os-services?binary=nova-compute")["services"]
        return service["status"], service["disabled_reason"]

    def reset(self):
        """It ends as it starts."""

    def run(self, cloud):
        pause(cloud, HOST, timeout=0, check_mode=False)
        assert self.state() == ("disabled", PAUSE_REASON)
        wait_for_services(cloud, [HOST], fresh=False, timeout=0)
        resume(cloud, HOST, check_mode=False)


class MakeFlavor(Job):
    def goal(self):
        return [(512, {"resources:VGPU": "1"}, 1)]

    def found(self):
        flavors = self.call("compute", "GET", "/flavors/detail?is_public=None")["flavors"]
        return [flavor for flavor in flavors if flavor["name"] == "swept"]

    def state(self):
        def projects(flavor):
            return self.call("compute", "GET", f"/flavors/{flavor['id']}/os-flavor-access")["flavor_access"]

        return [(flavor["ram"], flavor["extra_specs"], len(projects(flavor))) for flavor in self.found()]

    def reset(self):
        for flavor in self.found():
            self.call("compute", "DELETE", f"/flavors/{flavor['id']}")

    def run(self, cloud):
        flavor = {"name": "swept", **SIZES, "extra_specs": {"resources:VGPU": 1}, "projects": ["research"]}
        ensure_flavors(cloud, [flavor], recreate=True)


class RecreateFlavor(MakeFlavor):
    def reset(self):
        super().reset()
        self.call("compute", "POST", "/flavors", {"flavor": {"name": "swept", **SIZES, "ram": 256}})


class ReleaseOrphan(Drain):
    outlasts_conflicts = False  # a conflict means that the consumer is alive

    def goal(self):
        return {"mdev": {}, "reserved": 1, "marked": False}

    def run(self, cloud):
        assert not release_orphans(cloud, [(GUEST, self.id_of(ROOT))]).kept


JOBS = (Fence, Retire, Await, Restart, MakeFlavor, RecreateFlavor)
OTHER_JOBS = (Drain, ReleaseOrphan)
