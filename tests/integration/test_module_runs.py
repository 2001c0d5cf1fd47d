"""The count of `make bench` that needs no cloud. Unlike a time, it is the same on a busy machine."""

from benchmarks.reruns import host_with, module_runs, play


def test_an_unchanged_gpu_host_runs_no_module_for_a_card_or_a_vgpu(make_site):
    site, pools = make_site(gpu1=host_with(2, "a100", vfs=True)), [{"name": "a100-10c", "profile": "A100-10C"}]
    assert play(site, "gpu_host", pools).changed["gpu1"]

    runs = module_runs(play(site, "gpu_host", pools))

    assert runs == {"_survey": 1}
