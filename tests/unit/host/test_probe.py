from unit.plan.cards import Gpu

from ansible_collections.gpufleet.compute.plugins.module_utils._host import mig, nvidia, probe
from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError

A, B = "0000:41:00.0", "0000:c1:00.0"


def test_a_card_that_does_not_answer_hides_only_its_own_modes(monkeypatch):
    def fail(*_):
        raise GpuError("Unknown Error")

    modes = {A: nvidia.Modes(True, True, None), B: nvidia.Modes(None, None, True)}
    monkeypatch.setattr(nvidia, "read_all_modes", lambda _: modes)
    monkeypatch.setattr(probe, "find_tool", lambda name: name)
    monkeypatch.setattr(mig, "read_mig", fail)
    cards = probe._with_modes([Gpu("a100", A).card(False), Gpu("a40", B).card(False)], fail)
    assert [(card.mig, card.mixed_sizes, card.smi_error) for card in cards] == [
        (None, None, "Unknown Error"),
        (None, True, None),
    ]
