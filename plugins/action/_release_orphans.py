# Copyright: the gpufleet.compute contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..modules import _release_orphans
from ..plugin_utils._ansible.cloud_action import CloudAction


class ActionModule(CloudAction):
    MODULE = _release_orphans
