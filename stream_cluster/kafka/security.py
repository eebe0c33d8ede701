"""TLS and SASL settings, checked once for both client libraries."""

import re
import ssl
from collections.abc import Iterable

from stream_cluster.client_options import secret_values
from stream_cluster.errors import UserError
from stream_cluster.kafka.interface import Refused, Retriable
from stream_cluster.settings import Settings

_PASSWORD_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
# OpenSSL's words for a verdict on a certificate. A handshake that is merely cut short is an outage.
_CERTIFICATE_FAILURE = re.compile(r"certificate.verify.failed|alert.(\w+.)?(certificate|unknown.ca)", re.I)


class Security:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        wants_sasl = bool(settings.sasl_mechanism or settings.sasl_username or settings.sasl_password)
        wants_tls = bool(settings.tls_ca_file or settings.tls_cert_file or settings.tls_key_file)
        # A password travels without TLS only if that is asked for by name.
        self.protocol = settings.security_protocol or (
            "SASL_SSL" if wants_sasl else "SSL" if wants_tls else "PLAINTEXT"
        )
        self.mechanism = (settings.sasl_mechanism or "PLAIN") if "SASL" in self.protocol else None
        if wants_sasl and not self.mechanism:
            raise UserError(f"--security-protocol {self.protocol} would ignore the SASL settings")
        if wants_tls and "SSL" not in self.protocol:
            raise UserError(f"--security-protocol {self.protocol} would ignore the TLS files")
        if self.mechanism in _PASSWORD_MECHANISMS:
            settings.required("sasl_username")
            settings.required("sasl_password")
        if wants_tls:
            _check_tls_files(settings)

    def no_connection(self, failures: Iterable[tuple[str, bool]]) -> Refused | Retriable:
        """The error for a broker out of reach, from each attempt's cause and whether it was a wrong login."""
        found = [self._explain(*failure) for failure in [("", False), *failures]]
        return next((error for error in found if isinstance(error, Refused)), found[-1])

    def _explain(self, cause: str, wrong_login: bool) -> Refused | Retriable:
        servers, cause = self._settings.bootstrap_servers, self.redact(cause)
        if wrong_login:
            return Refused(
                f"Kafka at {servers} refused the login. Check the SASL user name, password and mechanism. "
                f"({cause})"
            )
        if _CERTIFICATE_FAILURE.search(cause):
            return Refused(
                f"TLS with Kafka at {servers} failed over a certificate. Check --tls-ca-file, the broker's "
                f"host name, and --tls-cert-file if the broker asks for one. ({cause})"
            )
        if self.mechanism and "socket disconnected" in cause:  # A busy client can see this before the reason.
            return Retriable(
                f"Kafka at {servers} hung up, and may have refused the login. Check the SASL user name, "
                f"password and mechanism, and that it speaks {self.protocol} there. ({cause})"
            )
        return Retriable(
            f"No Kafka broker answers at {servers}. Check that it is running, that --bootstrap-servers gives "
            f"its host and port, and that it speaks {self.protocol} there." + (f" ({cause})" if cause else "")
        )

    def redact(self, text: str) -> str:
        """For a library's message, which may quote its configuration."""
        settings = self._settings
        secrets = [settings.sasl_password, settings.tls_key_password, *secret_values(settings.client_options)]
        for secret in sorted(filter(None, secrets), key=len, reverse=True):
            text = text.replace(secret, "***")
        return text


def _check_tls_files(settings: Settings) -> None:
    """Left to the libraries, a bad file looks like an outage, or makes OpenSSL prompt for a password."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if settings.tls_ca_file:
        try:
            context.load_verify_locations(settings.tls_ca_file)
        except OSError as error:
            raise UserError(f"cannot read PEM certificates from {settings.tls_ca_file}: {error}") from None
    if settings.tls_cert_file or settings.tls_key_file:
        certificate = settings.required("tls_cert_file")
        try:
            context.load_cert_chain(certificate, settings.tls_key_file, settings.tls_key_password or "")
        except (OSError, ValueError) as error:
            raise UserError(
                f"cannot load the client certificate {certificate} with its key: {error}. Both must be PEM "
                "and belong together, and an encrypted key needs STREAM_CLUSTER_TLS_KEY_PASSWORD"
            ) from None
