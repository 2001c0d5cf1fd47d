"""The users of a site. Their passwords all end in `-secret`, so a test can look for leaks."""

from dataclasses import dataclass

from gpulab.cloud.endpoints import Endpoints

REGION = "RegionOne"


@dataclass(frozen=True)
class Account:
    user: str
    project: str
    roles: tuple[str, ...]

    @property
    def password(self) -> str:
        return f"{self.user}-secret"

    def auth(self, endpoints: Endpoints) -> dict[str, str]:
        return {
            "auth_url": endpoints.urls["identity"],
            "username": self.user,
            "password": self.password,
            "project_name": self.project,
            "user_domain_id": "default",
            "project_domain_id": "default",
        }


ADMIN = Account("admin", "admin", ("admin",))
SERVICE = Account("nova", "service", ("admin", "service"))
RESEARCHER = Account("researcher", "research", ("member",))

CLOUDS = {"lab": ADMIN, "lab-research": RESEARCHER}
