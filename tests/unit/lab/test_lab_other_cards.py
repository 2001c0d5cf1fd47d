import uuid

PF = "0000:41:00.0"


def test_gim_makes_its_own_vfs(make_bench):
    bench = make_bench([{"model": "mi300x", "address": PF}])

    assert (bench.read(f"{PF}/virtfn7/device"), bench.driver("0000:41:02.0")) == ("0x74b5", None)
    assert [bench.write(f"{PF}/sriov_numvfs", count) for count in (8, 0, 1)] == ["ok", "ENOENT", "ENOENT"]
    bench.write(f"{PF}/driver/unbind", PF)
    assert bench.read(f"{PF}/sriov_numvfs") == "0"


def test_i915_takes_the_vfs_that_it_enables(make_bench):
    bench = make_bench([{"model": "flex170", "address": PF}])

    assert bench.write(f"{PF}/sriov_numvfs", 2) == "ok"
    assert bench.driver("0000:41:00.2") == "i915"


def test_gvt_types_draw_on_one_gpu(make_bench):
    bench = make_bench([{"model": "uhd630", "address": "00:02.0", "mdevs": ["GVTg_V5_4"]}])
    small = "0000:00:02.0/mdev_supported_types/i915-GVTg_V5_8"

    assert bench.read(f"{small}/description").splitlines()[-1] == "weight: 2"
    assert [bench.write(f"{small}/create", uuid.uuid4()) for _ in range(3)] == ["ok", "ok", "ENOSPC"]
    assert "0000:00:02.0" in bench.node("/sys/class/mdev_bus")


def test_libvirt_leaves_a_variant_driver_in_place(make_bench):
    bench = make_bench([{"model": "h100-sxm", "address": PF, "driver": "nvgrace_gpu_vfio_pci"}])
    bench.start("guest", PF)

    assert bench.driver(PF) == "nvgrace_gpu_vfio_pci"


def test_an_hgx_board_has_large_bars_and_switches_that_are_no_gpus(make_bench, smi):
    bench = make_bench(
        [{"model": "h100-sxm", "address": PF}, {"model": "nvswitch", "address": "05:00.0"}], vgpu_driver=True
    )
    start, end, _ = (int(word, 16) for word in bench.read(f"{PF}/resource").splitlines()[1].split())

    assert end - start + 1 == 128 << 30
    assert (bench.read("0000:05:00.0/class"), bench.driver("0000:05:00.0")) == ("0x068000", "nvidia-nvswitch")
    assert len(smi(bench, "-L")[1].splitlines()) == 1
