"""Real Placement on loopback, behind a tap that records requests and lets a test act between two of them."""

import threading
import uuid
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

import pytest
import requests
from oslo_config import cfg
from placement import conf, db_api, deploy

from ansible_collections.gpufleet.compute.plugins.module_utils._cloud import api, provider_changes
from ansible_collections.gpufleet.compute.plugins.module_utils._cloud.connection import connect
from ansible_collections.gpufleet.compute.plugins.module_utils._cloud.provider_spec import ProviderSpec
from ansible_collections.gpufleet.compute.plugins.module_utils._model.cloud import NOVA_PCI_TRAIT

TABLES = ("allocations", "consumers", "inventories", "resource_provider_aggregates", "resource_provider_traits")


class ThreadedServer(ThreadingMixIn, WSGIServer):
    daemon_threads = True
    request_queue_size = 64


class SilentHandler(WSGIRequestHandler):
    def log_message(self, *_):
        pass


class Placement:
    """The server, and a client that shares no code with the collection and plays Nova's part."""

    def __init__(self, database):
        self.config = cfg.ConfigOpts()
        conf.register_opts(self.config)
        self.config.set_override("auth_strategy", "noauth2", "api")
        for option, value in {"connection": f"sqlite:///{database}", "sync_on_startup": True}.items():
            self.config.set_override(option, value, "placement_database")
        self.config.set_override("sqlite_synchronous", False, "placement_database")
        self.config([], default_config_files=[], default_config_dirs=[])
        db_api.configure(self.config)
        self.app = deploy.loadapp(self.config)
        self.server = make_server("127.0.0.1", 0, self.tap, ThreadedServer, SilentHandler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        self.settings = {"auth_type": "admin_token", "auth": {"endpoint": self.url, "token": "admin"}}
        self.reset()

    def reset(self):
        self.requests, self.hooks, self.uuids = [], [], {}
        with db_api.get_placement_engine().begin() as database:
            database.exec_driver_sql("UPDATE resource_providers SET root_provider_id = NULL, parent_provider_id = NULL")
            for table in (*TABLES, "resource_providers"):
                database.exec_driver_sql(f"DELETE FROM {table}")
            for table in ("traits", "resource_classes"):
                database.exec_driver_sql(f"DELETE FROM {table} WHERE name LIKE 'CUSTOM_%'")

    def tap(self, environ, start_response):
        if "HTTP_X_TEST" not in environ:
            request = f"{environ['REQUEST_METHOD']} {environ['PATH_INFO']}"
            self.requests.append(request)
            for hook in self.hooks:
                if hook["times"] and request.startswith(hook["method"]) and request.endswith(hook["ending"]):
                    hook["times"] -= 1
                    hook["action"]()
                    if hook["status"]:
                        start_response(hook["status"], [])
                        return [b""]
        return self.app(environ, start_response)

    def before(self, method, ending, action=lambda: None, status=None, times=1):
        """Run `action` just before such a request of the collection. With `status`, a proxy then turns it away."""
        self.hooks.append({"method": method, "ending": ending, "action": action, "status": status, "times": times})

    @property
    def writes(self):
        return [request for request in self.requests if not request.startswith("GET")]

    def call(self, method, path, body=None):
        headers = {"X-Auth-Token": "admin", "OpenStack-API-Version": "placement 1.27", "X-Test": "1"}
        return requests.request(method, self.url + path, json=body, headers=headers, timeout=30)

    def get(self, name, part):
        return self.call("GET", f"/resource_providers/{self.uuids[name]}/{part}").json()[part]

    def put(self, name, part, value):
        path = f"/resource_providers/{self.uuids[name]}"
        body = {part: value, "resource_provider_generation": self.call("GET", path).json()["generation"]}
        self.call("PUT", f"{path}/{part}", body).raise_for_status()

    def add(self, name, parent, inventories, traits=()):
        body = {"name": name, "parent_provider_uuid": self.uuids.get(parent)}
        self.uuids[name] = self.call("POST", "/resource_providers", body).json()["uuid"]
        self.put(name, "inventories", inventories)
        if traits:
            self.put(name, "traits", list(traits))
        return name

    def add_host(self, name="gpu1"):
        return self.add(name, None, {"MEMORY_MB": {"total": 64, "reserved": 4}, "VCPU": {"total": 8}}, ["COMPUTE_NODE"])

    def add_mdev(self, bus=1, host="gpu1", total=1, **fields):
        inventory = {"total": total, "max_unit": total, **fields}
        return self.add(f"{host}_pci_0000_{bus:02x}_00_0", host, {"VGPU": inventory})

    def add_pci(self, bus=1, host="gpu1", total=1, **fields):
        inventory = {"total": total, "max_unit": total, **fields}
        return self.add(f"{host}_0000:{bus:02X}:00.0", host, {"PGPU": inventory}, [NOVA_PCI_TRAIT])

    def boot(self, name, **resources):
        """Claim as the scheduler does, by default one of what the provider has. Returns the consumer, or None."""
        consumer = str(uuid.uuid4())
        resources = resources or dict.fromkeys(self.get(name, "inventories"), 1)
        body = {"allocations": {self.uuids[name]: {"resources": resources}}, "project_id": "p", "user_id": "u"}
        return consumer if self.call("PUT", f"/allocations/{consumer}", body).ok else None

    def names(self):
        return {row["name"] for row in self.call("GET", "/resource_providers").json()["resource_providers"]}


@pytest.fixture(scope="session")
def placement_server(tmp_path_factory):
    placement = Placement(tmp_path_factory.mktemp("placement") / "placement.db")
    threading.Thread(target=placement.server.serve_forever, daemon=True).start()
    yield placement
    placement.server.shutdown()
    placement.server.server_close()


@pytest.fixture
def placement(placement_server, monkeypatch):
    monkeypatch.setattr(api, "_RETRY_PAUSES", (0, 0))
    monkeypatch.setattr(provider_changes, "_POLL_SECONDS", 0)
    placement_server.reset()
    placement_server.add_host()
    return placement_server


@pytest.fixture
def cloud(placement):
    return connect(placement.settings, timeout=30)


@pytest.fixture
def ensure(cloud):
    def run(*entries, **options):
        return provider_changes.ensure_providers(cloud, [ProviderSpec.parse(entry) for entry in entries], **options)

    return run
