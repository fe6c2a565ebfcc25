"""Who may call: TLS, clients' certificates and the bearer token."""

import hmac
import re
import ssl
from collections.abc import Iterable
from pathlib import Path

import grpc

from graphferry.errors import GraphferryError
from graphferry.server.core.status import StatusError
from graphferry.server.settings import GrpcTls, Settings


class Security:
    """Its files are read and checked at once, so that a mistake stops the start."""

    def __init__(self, settings: Settings) -> None:
        self.needs_certificate = settings.tls_client_ca is not None
        self.needs_token = settings.token_file is not None
        self._token = read_token(settings.token_file).encode() if settings.token_file else b""
        self.grpc_credentials: grpc.ServerCredentials | None = None
        self.http_context: ssl.SSLContext | None = None
        self.grpc_advice = ""  # for a port that fails to open, which is when gRPC looks at its credentials
        if tls := settings.tf_serving.grpc_tls:
            self.grpc_credentials = _credentials(tls)
            self.grpc_advice = ": are the keys and certificates in PEM, unencrypted, and of one pair?"
        elif settings.tls_cert and settings.tls_key:
            pair = _read(settings.tls_key), _read(settings.tls_cert)
            authorities = _read(settings.tls_client_ca) if settings.tls_client_ca else None
            self.http_context = _context(settings.tls_cert, settings.tls_key, settings.tls_client_ca)
            self.grpc_credentials = grpc.ssl_server_credentials([pair], authorities, self.needs_certificate)

    def refusal(self, metadata: Iterable[tuple[str, str | bytes]]) -> StatusError | None:
        """Return the status for a call that lacks the token. Keys must be in lower case."""
        if not self.needs_token:
            return None
        for key, value in metadata:
            if key == "authorization" and isinstance(value, str):
                scheme, _, token = value.partition(" ")
                if scheme.lower() == "bearer" and hmac.compare_digest(
                    token.strip().encode(errors="replace"), self._token
                ):
                    return None
        return StatusError(
            grpc.StatusCode.UNAUTHENTICATED, "expected the header `authorization: Bearer TOKEN`"
        )


def read_token(file: Path) -> str:
    token = _read(file).decode("utf-8-sig", errors="replace").strip()
    if not re.fullmatch("[!-~]{1,4096}", token):
        raise GraphferryError(f"{file} must hold one token: 1 to 4096 ASCII characters, with no spaces")
    return token


def _credentials(tls: GrpcTls) -> grpc.ServerCredentials:
    authorities = tls.client_authorities.encode() if tls.client_authorities else None
    pair = tls.key.encode(), tls.certificate.encode()
    return grpc.ssl_server_credentials([pair], authorities, require_client_auth=authorities is not None)


def _context(cert: Path, key: Path, authorities: Path | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(cert, key, password="")  # or OpenSSL would ask at the terminal
    except ssl.SSLError:
        raise GraphferryError(f"{cert} and {key} are not a PEM certificate and its unencrypted key") from None
    if authorities:
        try:
            context.load_verify_locations(authorities)
        except ssl.SSLError:
            raise GraphferryError(f"{authorities} holds no PEM certificate") from None
        context.verify_mode = ssl.CERT_OPTIONAL  # a kubelet's probes have none; the other routes insist
    return context


def _read(file: Path) -> bytes:
    try:
        return Path(file).read_bytes()
    except OSError as error:
        raise GraphferryError(f"cannot read {file}: {error.strerror}") from None
