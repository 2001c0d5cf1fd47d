"""Whether Nova would hold a pool against its quota. A quota that nobody enforces is refused."""

from __future__ import annotations

from ....module_utils._model.errors import GpuError
from ....module_utils._model.nova import OPENSTACK_HELM, PUPPET, Service
from ....module_utils._model.wording import listing
from ..._deployers.change import ATMOSPHERE, EDPM, KAYOBE, KOLLA, OPENSTACK_ANSIBLE, OSISM
from ..._deployers.tools import Setting
from ..._fleet.survey import Survey
from ..._nova import features
from ..._nova.limits import UNIFIED_DRIVER, Enforcement
from ..._nova.names import AttachmentType
from .scope import FleetPool, PlanScope, about

_PLACES = {
    KOLLA: "nova.conf of Kolla's custom config",
    KAYOBE: "kolla/config/nova.conf of Kayobe's configuration",
    OSISM: "environments/kolla/files/overlays/nova.conf of OSISM's configuration",
    OPENSTACK_ANSIBLE: "nova_nova_conf_overrides",
    EDPM: "their customServiceConfig",
    OPENSTACK_HELM: "conf.nova of the nova chart's values",
    ATMOSPHERE: "conf.nova of nova_helm_values",
    PUPPET: "the classes nova::quota and nova::limit",
}
_HOW_TO_SWITCH = f"""\
That changes the quotas of every project and every resource, so no run does it for you. To do it:
1. Copy today's quotas to Keystone: `nova-manage limits migrate_to_unified_limits --region-id REGION` (from Nova 28).
   Before Nova 31, also register a limit for each other class that flavors use, such as class:DISK_GB.
2. Let Nova read them: `openstack role add --user nova --user-domain DOMAIN --system all reader`.
3. Set this for nova-api and nova-conductor, in {{place}}, and restart them:
   [quota]
   driver = {UNIFIED_DRIVER}
   [oslo_limit]
   endpoint_id = (an id from `openstack endpoint list --service compute`)
   system_scope = all
   (and auth_type, auth_url, username, password and user_domain_name, as in [keystone_authtoken])
Otherwise take `quota` out of the pool."""


def enforcements(scope: PlanScope) -> dict[str, Enforcement]:
    """By controller."""
    return {
        survey.name: Enforcement(survey.release, config)
        for survey in scope.controllers
        for config in survey.configs(Service.API)
        if not config.error
    }


def require_enforcement(scope: PlanScope, entry: FleetPool, pci_stays_off: str | None) -> None:
    name, apis = entry.pool.name, enforcements(scope)
    if scope.cloud is None:
        raise GpuError(f"pool {name} has a quota, which is kept in Keystone. Set gpu_cloud.")
    unlimited = (each.tool for each in scope.controllers if each.name in apis and not apis[each.name].is_on)
    for tool in (scope.tool_of_control_plane, *unlimited):
        if tool and Setting.QUOTA_DRIVER in tool.cannot_set:
            raise GpuError(
                f"pool {name} has a quota, which needs Keystone's unified limits, and {tool.title} cannot set Nova's "
                "quota driver. Take `quota` out of the pool, and give its flavors `projects`."
            )
    if scope.unseen_controllers or not apis:
        unread = listing(scope.unseen_controllers) if scope.unseen_controllers else "the settings of nova-api"
        raise GpuError(
            f"pool {name} has a quota, but {unread} could not be read, so it is not known whether Nova would enforce "
            "it. Put each host with nova-api in gpu_controllers."
        )
    # Until a vGPU card shows its types, it is not known whether its pool has an alias.
    has_alias = entry.shares[0].attachment is AttachmentType.PCI if entry.shares else not entry.pool.is_vgpu
    advice = f"Upgrade Nova, or take `quota` out of pool {name} and give its flavors `projects`."
    for host, api in apis.items():
        with about(host):
            (features.LIMITS_ON_ALIASES if has_alias else features.UNIFIED_LIMITS).require(api.release, advice)
    if has_alias and entry.shares and pci_stays_off:
        raise GpuError(f"The quota of pool {name} needs PCI in Placement, which stays off because {pci_stays_off}.")
    if legacy := [survey for survey in scope.controllers if survey.name in apis and not apis[survey.name].is_on]:
        hosts = listing(survey.name for survey in legacy)
        raise GpuError(
            f"pool {name} has a quota, but nova-api on {hosts} does not use Keystone's unified limits.\n"
            + _HOW_TO_SWITCH.format(place=_place(legacy[0]))
        )


def _place(survey: Survey) -> str:
    return _PLACES.get(survey.named_deployer or survey.nova.deployer or "", "nova.conf")
