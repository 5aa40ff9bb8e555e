"""Kits: for the coordinator and for each site, a folder with the study and its own keys."""

import ipaddress
import re
import shutil
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from pydantic import BaseModel

from heartread.errors import InputError
from heartread.federation.study import StudyConfig
from heartread.formats import blamed_on
from heartread.models.model import CARD, GRAPH, WEIGHTS, Model

COORDINATOR, BASE = "coordinator", "start"
KIT, KEY, CERTIFICATE, AUTHORITY = "kit.json", "key.pem", "certificate.pem", "authority.pem"
_VALID_FOR = timedelta(days=730)
_PEM = serialization.Encoding.PEM


class Kit(BaseModel):
    format_version: Literal[1] = 1
    name: str
    host: str
    port: int
    study: StudyConfig
    enrolled: dict[str, str] = {}
    """In the coordinator's: each site's public key."""


def read_kit(folder: Path, *, for_coordinator: bool) -> Kit:
    with blamed_on(folder):
        if not (folder / KIT).is_file():
            raise InputError("is not a kit. Give a folder that `heartread federate init` made.")
        kit = Kit.model_validate_json((folder / KIT).read_bytes())
        if (kit.name == COORDINATOR) != for_coordinator:
            raise InputError(f"is the kit of {kit.name}. Give your own.")
    return kit


def read_key(folder: Path) -> ec.EllipticCurvePrivateKey:
    with blamed_on(folder / KEY):
        key = serialization.load_pem_private_key((folder / KEY).read_bytes(), None)
        assert isinstance(key, ec.EllipticCurvePrivateKey)
    return key


def make_kits(
    study: StudyConfig, base: Model | None, host: str, port: int, sites: Sequence[str], out: Path
) -> None:
    """The authority signs one certificate, and its key is then thrown away."""
    names = [name.casefold() for name in (COORDINATOR, *sites)]
    if not all(re.fullmatch(r"[A-Za-z0-9][\w-]{0,63}", n, re.ASCII) for n in names) or len(
        {*names}
    ) < max(len(names), 3):
        raise InputError(
            "--sites needs two or more different names of letters, digits, - and _, "
            f"none of them {COORDINATOR}."
        )
    if out.exists() and any(out.iterdir()):
        raise InputError(f"{out}: is not empty, and keys are never replaced. Choose another --out.")
    authority_key, *others = (
        ec.generate_private_key(ec.SECP384R1()) for _ in range(len(names) + 1)
    )
    keys = dict(zip((COORDINATOR, *sites), others, strict=True))
    authority = _certificate(authority_key, authority_key, None)
    certificate = _certificate(keys[COORDINATOR], authority_key, _address(host))
    public_format = serialization.PublicFormat.SubjectPublicKeyInfo
    enrolled = {n: keys[n].public_key().public_bytes(_PEM, public_format).decode() for n in sites}
    for name, key in keys.items():
        kit = Kit(name=name, host=host, port=port, study=study)
        secret = key.private_bytes(
            _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        files = {KEY: secret, AUTHORITY: authority}
        if name == COORDINATOR:
            kit.enrolled, files[CERTIFICATE] = enrolled, certificate
        (out / name).mkdir(0o700, parents=True)
        for file, content in {**files, KIT: kit.model_dump_json(indent=1).encode()}.items():
            (out / name / file).touch(0o600)
            (out / name / file).write_bytes(content)
    if base:
        (out / COORDINATOR / BASE).mkdir()
        for file in (CARD, GRAPH, WEIGHTS):
            shutil.copy(base.folder / file, out / COORDINATOR / BASE)


def _address(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        if not re.fullmatch(r"[A-Za-z0-9.-]+", host):
            raise InputError(
                f"--host must be a name or an address, with no port; got {host!r}."
            ) from None
        return x509.DNSName(host)


def _certificate(
    key: ec.EllipticCurvePrivateKey,
    signer: ec.EllipticCurvePrivateKey,
    address: x509.GeneralName | None,
) -> bytes:
    """A server's for `address`, or else the authority's own."""

    def named(text: str) -> x509.Name:
        return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"heartread {text}")])

    now, is_authority = datetime.now(UTC), address is None
    builder = x509.CertificateBuilder(
        named("federation"),
        named("federation" if is_authority else COORDINATOR),
        key.public_key(),
        x509.random_serial_number(),
        now - timedelta(days=1),
        now + _VALID_FOR,
    )
    usage = x509.KeyUsage(True, False, False, False, False, is_authority, False, False, False)
    for extension, critical in (
        (x509.BasicConstraints(is_authority, 0 if is_authority else None), True),
        (usage, True),
        (x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False),
        (x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False),
    ):
        builder = builder.add_extension(extension, critical)
    if address:
        builder = builder.add_extension(x509.SubjectAlternativeName([address]), critical=False)
    return builder.sign(signer, hashes.SHA384()).public_bytes(_PEM)
