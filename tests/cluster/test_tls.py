"""Temporal behind a proxy that asks for a client's certificate."""

import asyncio
import ssl
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

import realm
from support.workflows import auto, compiled


def write_identity(folder):
    """One self-signed certificate, which serves as the root, the server's and the client's."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=loopback"), timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False
        )
        .sign(key, hashes.SHA256())
    )
    paths = folder / "cert.pem", folder / "key.pem"
    paths[0].write_bytes(certificate.public_bytes(Encoding.PEM))
    paths[1].write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    return map(str, paths)


async def pipe(reader, writer):
    with suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
    writer.close()


def test_mutual_tls(cli, cluster, temporal):
    cert, key = write_identity(cli.folder)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=cert)
    context.load_cert_chain(cert, key)
    context.verify_mode = ssl.CERT_REQUIRED
    context.set_alpn_protocols(["h2"])

    async def forward(reader, writer):
        replies, requests = await asyncio.open_connection(*temporal.address.split(":"))
        await asyncio.gather(pipe(reader, requests), pipe(replies, writer))

    def dispatch(**settings):
        environ = cli.env | {f"REALM_TEMPORAL_{name}": value for name, value in settings.items()}
        with realm.Realm(environ=environ) as caller:
            return caller.dispatch(compiled(cli.folder, {"a": auto()})).run_id

    async def through_the_proxy():
        proxy = await asyncio.start_server(forward, "127.0.0.1", 0, ssl=context)
        address = f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        identity = {"TLS_CERT": cert, "TLS_KEY": key}
        for incomplete in ({"TLS_CA": cert}, identity):
            with pytest.raises(realm.RealmError, match="Temporal at"):
                await asyncio.to_thread(dispatch, ADDRESS=address, **incomplete)
        run_id = await asyncio.to_thread(
            dispatch, ADDRESS=address, TLS_CA=cert, API_KEY="sesame", **identity
        )
        proxy.close()
        return run_id

    run_id = asyncio.run(through_the_proxy())
    assert temporal.ask("workflow", "describe", "--workflow-id", f"realm-{run_id}").returncode == 0
    assert len(cluster.runs()) == 1
