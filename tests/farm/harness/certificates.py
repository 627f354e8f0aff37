"""Certificates for a mock pool, made afresh so that none in the repository ever expires."""

import base64
import hashlib
import ipaddress
import ssl
from datetime import datetime, timedelta, timezone

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

LOOPBACK = x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
ELSEWHERE = x509.DNSName("pool.example")


class Authority:
    """A private certificate authority. `file` is what a pool's ca_file names."""

    def __init__(self, folder):
        folder.mkdir()
        self._folder = folder
        self._key = ec.generate_private_key(ec.SECP256R1())
        self.file = folder / "authority.pem"
        self.file.write_bytes(self._sign(
            folder.name, self._key, x509.BasicConstraints(ca=True, path_length=0), days_left=1))

    def server(self, name=LOOPBACK, days_left=1, self_signed=False):
        """A TLS context with a certificate from this authority. `pin` is then that of its key."""
        key = self._key if self_signed else ec.generate_private_key(ec.SECP256R1())
        public = key.public_key().public_bytes(serialization.Encoding.DER,
                                               serialization.PublicFormat.SubjectPublicKeyInfo)
        self.pin = f"sha256//{base64.b64encode(hashlib.sha256(public).digest()).decode()}"
        subject = self._folder.name if self_signed else "mock pool"
        path = self._folder / "server.pem"
        path.write_bytes(
            self._sign(subject, key, x509.SubjectAlternativeName([name]), days_left)
            + key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8,
                                serialization.NoEncryption()))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(path)
        # As a pool behind a TLS proxy does. A client that takes this up sends HTTP/2's preface.
        context.set_alpn_protocols(["h2", "http/1.1"])
        return context

    def _sign(self, subject, key, extension, days_left):
        def named(text):
            return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])

        now = datetime.now(timezone.utc)
        certificate = (
            x509.CertificateBuilder().subject_name(named(subject))
            .issuer_name(named(self._folder.name)).public_key(key.public_key())
            .serial_number(x509.random_serial_number()).add_extension(extension, critical=False)
            .not_valid_before(now - timedelta(days=30))
            .not_valid_after(now + timedelta(days=days_left)).sign(self._key, hashes.SHA256()))
        return certificate.public_bytes(serialization.Encoding.PEM)
