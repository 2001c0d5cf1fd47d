"""Reading no more than an answer needs: a sketch of Placement, a few hosts, and the others only if those do not do."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from ...module_utils._cloud import nova
from ...module_utils._cloud.api import in_parallel, is_stub
from ...module_utils._cloud.connection import Cloud
from ...module_utils._cloud.facts import gather_facts
from ...module_utils._cloud.placement import describe, sketch_providers
from ...module_utils._model.cloud import CloudFacts, Flavor, Server
from ...module_utils._model.errors import GpuError
from .._fleet.fleet import Fleet
from .._fleet.scheduling.request import Cause
from .._fleet.snapshot import HostRecord, Snapshot
from .cases import Case, Question, read_cases
from .diagnosis import Diagnosis
from .evidence import Evidence
from .hosts import NamedNode

_FIRST_HOSTS = 3
# Without any compute host, the audit's rules would take it that no host offers anything.
_UNLISTED_HOSTS = HostRecord("", is_compute=True, in_run=False)


@dataclass(kw_only=True)
class Inquiry:
    cases: list[Case]
    cloud: CloudFacts
    asked_hosts: set[str] = field(default_factory=set)
    whole_trees: set[str] = field(default_factory=set)  # the roots that are no sketches any more

    @classmethod
    def begin(cls, cloud: Cloud, question: Question, records: Sequence[HostRecord]) -> Inquiry:
        facts = gather_facts(lambda: cloud, ["hypervisors", "aggregates", "migrations"], strict=False)
        facts = replace(facts, providers=tuple(sketch_providers(cloud.placement)))
        fleet = Fleet(Snapshot(hosts=tuple(records), cloud=facts))

        def asks_for_gpus(flavor: Flavor) -> bool:
            return bool(fleet.wants(flavor)) or any("GPU" in key.upper() for key in flavor.extra_specs)

        cases = read_cases(cloud, question, asks_for_gpus)
        if any(case.server and case.action != "create" for case in cases):
            dates = gather_facts(lambda: cloud, ["history"], strict=False)
            facts = replace(facts, history=dates.history, unread=facts.unread | dates.unread)
        return cls(cases=cases, cloud=replace(facts, servers=tuple(case.server for case in cases if case.server)))

    def choose_first(self, cloud: Cloud, records: Sequence[HostRecord]) -> list[str]:
        """Returns the hosts to read: the server's own, and those that come closest by Placement."""
        nodes: list[NamedNode] = []
        for diagnosis in self.diagnoses(records):
            with_gpus = (each.at for each in diagnosis.verdicts if each.reason.cause is not Cause.NO_GPU)
            nodes += [*diagnosis.involved, *sorted(with_gpus, key=lambda each: not each.is_listed)[:_FIRST_HOSTS]]
        self._complete(cloud, {each.node.root.uuid for each in nodes})
        return self._ask([each.name for each in nodes if each.is_listed])

    def choose_rest(self, cloud: Cloud, records: Sequence[HostRecord]) -> list[str]:
        """Returns all other hosts that could still change an answer."""
        self.complete_hosts(cloud, records)
        nodes: list[NamedNode] = []
        names: list[str] = []
        for diagnosis in self.diagnoses(records):
            matched = {each.name for each in diagnosis.nodes if each.is_listed}
            unmatched = [each.name for each in records if each.is_compute and each.name not in matched]
            is_lost = not all(each.is_listed for each in diagnosis.involved)
            if _is_settled(diagnosis, self.whole_trees):
                names += unmatched if is_lost else []
                continue
            has_gpus = any(each.reason.cause is not Cause.NO_GPU for each in diagnosis.verdicts)
            nodes += [each.at for each in diagnosis.verdicts if each.count or not has_gpus]
            names += unmatched
        self._complete(cloud, {each.node.root.uuid for each in nodes})
        return self._ask([*names, *(each.name for each in nodes if each.is_listed)])

    def complete_hosts(self, cloud: Cloud, records: Sequence[HostRecord]) -> None:
        """A host may turn out to be another node than its name suggested."""
        fleet = Fleet(Snapshot(hosts=tuple(records), cloud=self.cloud))
        self._complete(cloud, {host.root.uuid for host in fleet.seen_computes if host.is_in_placement})

    def diagnoses(self, records: Sequence[HostRecord]) -> Iterator[Diagnosis]:
        hosts = [replace(each, in_run=bool(each.facts or each.nova), pools=None) for each in records]
        hosts += [] if any(each.is_compute for each in hosts) else [_UNLISTED_HOSTS]
        judged: list[tuple[Flavor, Fleet, Evidence]] = []  # a flavor cannot be the key of a dictionary

        def judge_once(flavor: Flavor) -> tuple[Fleet, Evidence]:
            for known, fleet, evidence in judged:
                if known == flavor:
                    return fleet, evidence
            fleet = Fleet(Snapshot(hosts=tuple(hosts), cloud=replace(self.cloud, flavors=(flavor,))))
            evidence = Evidence(fleet, flavor)
            judged.append((flavor, fleet, evidence))
            return fleet, evidence

        for case in self.cases:
            yield Diagnosis(*judge_once(case.request.flavor), case)

    def _ask(self, names: Sequence[str]) -> list[str]:
        new = [name for name in dict.fromkeys(names) if name not in self.asked_hosts]
        self.asked_hosts.update(new)
        return new

    def _complete(self, cloud: Cloud, roots: set[str]) -> None:
        """Read these nodes' providers and servers as the audit does."""
        facts, roots = self.cloud, roots - self.whole_trees
        if not roots:
            return
        self.whole_trees |= roots
        whole = describe(cloud.placement, [each for each in facts.providers if each.root_uuid in roots])
        kept = (each for each in facts.providers if each.root_uuid not in roots)
        services = {node.service_host for node in facts.hypervisors if node.uuid in roots}
        servers, unread = {each.id: each for each in facts.servers}, facts.unread
        try:
            for found in in_parallel(lambda host: _servers_on(cloud, host), services):
                servers = {each.id: each for each in found} | servers
        except GpuError as error:
            unread = unread | {"servers": str(error)}
        self.cloud = replace(facts, providers=(*kept, *whole), servers=tuple(servers.values()), unread=unread)


def _servers_on(cloud: Cloud, service_host: str) -> list[Server]:
    return [nova.to_server(row) for row in nova.list_servers(cloud.nova, host=service_host) if not is_stub(row)]


def _is_settled(diagnosis: Diagnosis, whole_trees: set[str]) -> bool:
    fitting = (each for each in diagnosis.verdicts if each.reason.cause is Cause.FITS_NOW)
    return bool(diagnosis.regardless_of_room) or any(each.at.node.root.uuid in whole_trees for each in fitting)
