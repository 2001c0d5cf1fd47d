"""The three points at which the role needs a decision. Each reads what the tasks before it registered."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ...module_utils._model.canary import Canary
from ...module_utils._model.data import from_data
from ...module_utils._model.guest import Access, GuestView, plain
from ...module_utils._model.hardware import HostFacts
from .._fleet.snapshot import Snapshot
from .._report_dir import write_report
from .batches import CanaryPlan, plan_canaries
from .canaries import canary_outcomes
from .outcome import Outcome
from .report import Report
from .servers import Named, domains_to_ask, outcomes, readable_hosts, verifiable

Data = Mapping[str, Any]


def plan(snapshot: Snapshot, settings: Data, variables: Data) -> Data:
    # A run that stops before its report must not leave an older one to be taken for its own.
    write_report(settings["gpu_report_dir"], {"verify.json": None})
    fleet = verifiable(snapshot)
    canaries = (
        plan_canaries(fleet, settings["gpu_verify_canary_flavors"])
        if settings["gpu_verify_canaries"]
        else CanaryPlan([], [])
    )
    names = {host.root.name: host.name for host in readable_hosts(fleet)[0]}
    batches = [
        {
            "canaries": [canary.as_argument for canary in batch],
            "hosts": sorted({names[canary.hypervisor] for canary in batch}),
        }
        for batch in canaries.batches
    ]
    return {
        "agents": domains_to_ask(fleet, settings["gpu_verify_agent_servers"]),
        "batches": batches,
        "left_out": canaries.skipped,
    }


def judge_batch(snapshot: Snapshot, settings: Data, variables: Data) -> Data:
    canaries = [from_data(Canary, each) for each in variables["gpu_verify_booted"]["canaries"]]
    probes = {name: variables["hostvars"][name]["gpu_verify_probe"] for name in variables["gpu_verify_batch"]["hosts"]}
    facts = {
        name: from_data(HostFacts, found)
        for name, probe in probes.items()
        if (found := probe.get("ansible_facts", {}).get("ansible_gpu"))
    }
    return {"outcomes": list(canary_outcomes(snapshot, canaries, facts))}


def report(snapshot: Snapshot, settings: Data, variables: Data) -> Data:
    hostvars = variables["hostvars"]
    named = [
        *_asked_over_ssh(settings["guests"], hostvars),
        *_asked_through_agents(snapshot, settings["gpu_verify_agent_servers"], variables),
    ]
    canaries = [from_data(Outcome, each) for each in variables["gpu_verify_canary_outcomes"]]
    _, unread_hosts = readable_hosts(verifiable(snapshot))
    result = Report(snapshot.taken, [*outcomes(snapshot, named), *canaries], unread_hosts)
    folder = write_report(settings["gpu_report_dir"], {"verify.json": result.json()})
    if result.passed:
        return {"lines": [*result.lines(), f"Report: {folder}/verify.json", "Next: there is nothing to do."]}
    lines = [*result.lines(), "Next: apply the fixes above, and run gpufleet.compute.verify again."]
    return {"lines": lines, "failure": f"{result.summary} See {folder}/verify.json."}


def _asked_over_ssh(guests: list[str], hostvars: Data) -> Iterator[Named]:
    # A guest outside --limit has no answer.
    for answer in filter(None, (hostvars[name].get("gpu_verify_answer") for name in guests)):
        view = from_data(GuestView, answer["guest"]) if answer["guest"] else _failed(Access.SSH, answer["error"])
        yield Named(str(answer["server"]), view)


def _asked_through_agents(snapshot: Snapshot, servers: list[str], variables: Data) -> Iterator[Named]:
    views = {}
    for host, domains in variables["gpu_verify_plan"]["agents"].items():
        result = variables["hostvars"][host].get("gpu_verify_agents", {})
        for domain in domains:
            answer = result.get("guests", {}).get(domain)
            views[domain] = from_data(GuestView, answer) if answer else _failed(Access.AGENT, result.get("msg"))
    ids = {server.name: server.id for server in verifiable(snapshot).cloud.servers.values()}
    return (Named(server, views.get(server) or views.get(ids.get(server, ""))) for server in servers)


def _failed(access: Access, message: object) -> GuestView:
    return GuestView(access, error=plain(str(message or "The guest gave no answer.")))


STEPS: dict[str, Callable[[Snapshot, Data, Data], Data]] = {"plan": plan, "judge_batch": judge_batch, "report": report}
