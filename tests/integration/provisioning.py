"""Running `provision` as an operator would, and seeing what it left behind."""

SIZES = {"vcpus": 1, "ram": 512, "disk": 1}


def pool(name, profile, cards, **more):
    """Its one flavor has the pool's name."""
    return {"name": name, "profile": profile, "cards": cards, "flavors": [{"name": name, **SIZES}], **more}


def provision(site, pools, *arguments, **variables):
    run = site.playbook("gpufleet.compute.provision", *arguments, variables={"gpu_pools": pools, **variables})
    assert "Traceback" not in run.output, run.output
    return run


def add_flavor(site, name, extra_specs=None):
    """As an operator would make one by hand."""
    flavor = site.cloud.compute.create_flavor(name=name, **SIZES)
    if extra_specs:
        site.cloud.compute.create_flavor_extra_specs(flavor, extra_specs)


def boot(site, flavor, host=None):
    """As a tenant, unless it is for one host, which only an administrator may ask for."""
    server = site.boot(flavor, name=f"on-{flavor}", host=host, cloud="lab" if host else "lab-research")
    assert server.status == "ACTIVE", server.fault
    return server


def footprint(site):
    """All that a run could disturb on the hosts and in the flavors."""
    hosts = {
        name: (host.starts(), host.changes(), host.run("cat /etc/nova/*.conf").stdout)
        for name, host in site.hosts.items()
    }
    return hosts, {flavor.name: flavor.extra_specs for flavor in site.cloud.compute.flavors()}


def losses(site):
    return [loss for host in site.hosts.values() for loss in host.losses()]


def assert_stops_for(run, server):
    """The run failed, and named the server as an operator can look it up."""
    assert run.rc, run.output
    assert server.id in run.output, run.output
    assert server.name in run.output
    assert "project research" in run.output
