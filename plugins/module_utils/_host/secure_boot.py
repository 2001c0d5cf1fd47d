"""Signing NVIDIA's modules with the operator's key, so that a kernel under Secure Boot loads them."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from .._model.errors import GpuError
from .._system import Runner, find_tool, run_tool
from . import files, sysfs
from .kernel_modules import VGPU_MODULES, build_folder, module_field

DKMS_SETTINGS = Path("/etc/dkms/framework.conf.d/gpufleet.conf")

_ENFORCEMENT = sysfs.MODULES / "module/parameters/sig_enforce"
_IS_TRUSTED = re.compile(r"is already (enrolled|in db|in the built-in trusted keyring)")
_DER_START = b"\x30"


@dataclass(frozen=True)
class SigningKey:
    key: Path
    certificate: Path

    @property
    def installer_options(self) -> list[str]:
        return [f"--module-signing-secret-key={self.key}", f"--module-signing-public-key={self.certificate}"]

    @property
    def dkms_settings(self) -> files.Files:
        """With these, DKMS also signs what it builds for later kernels."""
        return {DKMS_SETTINGS: files.text(f"mok_signing_key={self.key}\nmok_certificate={self.certificate}\n")}


def signing_key(key: str | None, certificate: str | None) -> SigningKey | None:
    """Both are paths on the host. Raises if they could not sign."""
    if not (key and certificate):
        return None
    for path in (key, certificate):
        # DKMS reads its settings as a shell script.
        if not re.fullmatch(r"/[\w./+-]+", path, re.ASCII):
            raise GpuError(f"{path!r} cannot name a signing key. Give an absolute path without spaces or quotes.")
        if not files.read(Path(path)):
            raise GpuError(f"{path} is missing or empty. Put the signing key and its certificate on the host.")
    if not (files.read(Path(certificate)) or b"").startswith(_DER_START):
        raise GpuError(f"{certificate} is not in DER format. Convert it with `openssl x509 -outform der`.")
    return SigningKey(Path(key), Path(certificate))


def loads_only_signed_modules(run: Runner) -> bool:
    if sysfs.read(_ENFORCEMENT) == "Y":
        return True
    mokutil = find_tool("mokutil")
    state = run([mokutil, "--sb-state"]).stdout if mokutil else ""
    return "SecureBoot enabled" in state and "validation is disabled" not in state


def require_trust(key: SigningKey | None, run: Runner) -> None:
    """Raises unless the kernel would load what this key signs."""
    if not loads_only_signed_modules(run):
        return
    if key is None:
        raise GpuError(
            "Secure Boot is on, so the new driver would not load unsigned. "
            "Set gpu_host_driver_signing_key and gpu_host_driver_signing_cert."
        )
    mokutil = find_tool("mokutil")
    if mokutil is None:
        raise GpuError("Secure Boot is on, and only mokutil can tell whether the key is enrolled. Install mokutil.")
    if not _IS_TRUSTED.search(run([mokutil, "--test-key", str(key.certificate)]).stdout):
        raise GpuError(
            f"Secure Boot does not trust {key.certificate}. Run `mokutil --import {key.certificate}`, reboot, "
            "and confirm the key at the console."
        )


def unsigned_modules(key: SigningKey, release: str, run: Runner) -> list[str]:
    """Those of that kernel that have no signature of this key."""
    certificate = files.read(key.certificate) or b""

    def is_signed(module: str) -> bool:
        # modinfo prints the serial number of the signer's certificate.
        serial = re.findall(r"[0-9A-F]{2}", (module_field(run, release, module, "sig_key") or "").upper())
        return bool(serial) and bytes.fromhex("".join(serial)) in certificate

    return [each for each in VGPU_MODULES if module_field(run, release, each, "filename") and not is_signed(each)]


def sign_modules(key: SigningKey, release: str, run: Runner) -> None:
    """The .run installer and DKMS sign what they build. A package's ready-made modules are signed here."""
    sign_file = build_folder(release) / "scripts/sign-file"
    for module in unsigned_modules(key, release, run):
        path = module_field(run, release, module, "filename") or ""
        if not path.endswith(".ko"):
            raise GpuError(f"{path} is compressed, and not signed with {key.key}. Build it again with DKMS 3 or later.")
        if not sign_file.exists():
            raise GpuError(f"Signing {path} needs {sign_file}. Install the headers of the kernel {release}.")
        run_tool(run, str(sign_file), "sha256", str(key.key), str(key.certificate), path)
    for module in unsigned_modules(key, release, run):
        raise GpuError(f"sign-file reported success, but the module {module} has no signature of {key.key}.")
