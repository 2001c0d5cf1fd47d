"""Nova's answers are given here, since they need two faults at once. test_cloud_faults.py asks real Nova."""

from types import SimpleNamespace

import pytest

from ansible_collections.gpufleet.compute.plugins.module_utils._cloud import api
from ansible_collections.gpufleet.compute.plugins.module_utils._cloud.flavors import ensure_flavors
from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError

OLD = {"id": "1", "name": "g", "vcpus": 1, "ram": 256, "disk": 1, "os-flavor-access:is_public": True}


def test_a_half_made_flavor_is_not_taken_for_the_old_one_that_had_its_id(monkeypatch):
    stored = dict(OLD)

    def send(_api, method, path, body, _query):
        if method == "GET":
            return {"flavors": [{**stored, "extra_specs": {}}], "flavor": stored}
        if (method, path) == ("POST", "/flavors"):
            if stored:
                raise api.ConflictError("It exists.")
            return stored.update(body["flavor"])
        if stored == OLD:
            return stored.clear()
        raise api.UnavailableError("Nova is busy.")

    monkeypatch.setattr(api, "_RETRY_PAUSES", ())
    monkeypatch.setattr(api.Api, "_send", send)
    cloud = SimpleNamespace(nova=api.Api("Nova", "compute", None, ""))

    with pytest.raises(GpuError, match=r"The old flavor could not be put back\. It was .*'ram': 256"):
        ensure_flavors(cloud, [{"name": "g", "ram": 512, "extra_specs": {"resources:VGPU": 1}}], recreate=True)
