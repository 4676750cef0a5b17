"""Ed25519 signatures over a bundle's head, which stands for its plan and every event."""

import base64
import os
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.source import read_source
from realm_grammar.values import JsonObject
from realm_runtime.codes import Code


def create_key(private: Path) -> Path:
    """Write a new key pair, and return the public half's path. No file is overwritten."""
    public = private.with_name(private.name + ".pub")
    if taken := next((path for path in (private, public) if path.exists()), None):
        raise RealmError(
            Diagnostic(Code.KEY_UNUSABLE, f"{taken} already exists.", "Name another file.")
        )
    key = Ed25519PrivateKey.generate()
    private.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with os.fdopen(os.open(private, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption()))
    public.write_bytes(
        key.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo)
    )
    return public


def signed(bundle: JsonObject, private: Path) -> JsonObject:
    try:
        key = pem.load_pem_private_key(_read(private), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise _not_a_key(private, "an unencrypted Ed25519 private key")
    signature = base64.b64encode(key.sign(_statement(bundle))).decode()
    return bundle | {"signature": {"algorithm": "ed25519", "value": signature}}


def check_signature(bundle: JsonObject, public: Path) -> None:
    """For a bundle that has been verified. Raises RealmError."""
    try:
        key = pem.load_pem_public_key(_read(public))
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise _not_a_key(public, "an Ed25519 public key")
    try:
        key.verify(
            base64.b64decode(bundle["signature"]["value"], validate=True), _statement(bundle)
        )
    except (InvalidSignature, KeyError, TypeError, ValueError):
        message = (
            "Its signature does not match this key."
            if "signature" in bundle
            else "It is not signed."
        )
        hint = "Check the key, or ask for a bundle made with: realm run export ID --sign KEY"
        raise RealmError(Diagnostic(Code.SIGNATURE_INVALID, message, hint)) from None


def _statement(bundle: JsonObject) -> bytes:
    return f"realm-bundle-1 {bundle['run_id']} {bundle['head']['hash']}".encode()


def _read(path: Path) -> bytes:
    return read_source(path, "key file").text.encode()


def _not_a_key(path: Path, what: str) -> RealmError:
    hint = "`realm key create` makes a pair. Sign with the key, and verify with its .pub file."
    return RealmError(Diagnostic(Code.KEY_UNUSABLE, f"{path} is not {what} in PEM form.", hint))
