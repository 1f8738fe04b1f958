"""The settings for TLS and SASL, which every Kafka client is opened with."""

import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
MECHANISMS = ("SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN")


@dataclass(frozen=True)
class KafkaSecurity:
    """A part of `Settings`, in librdkafka's words."""

    security_protocol: str = "PLAINTEXT"
    sasl_mechanism: str = "SCRAM-SHA-512"
    sasl_username: str | None = None
    sasl_password: str | None = field(default=None, repr=False)
    ssl_ca_location: Path | None = None
    ssl_certificate_location: Path | None = None
    ssl_key_location: Path | None = None
    ssl_key_password: str | None = field(default=None, repr=False)

    def security_options(self) -> dict[str, Any]:
        """Return aiokafka's arguments, or raise ValueError. A setting that would be ignored is a mistake."""
        protocol = _choose("SECURITY_PROTOCOL", self.security_protocol, PROTOCOLS)
        options: dict[str, Any] = {"security_protocol": protocol}
        if protocol.endswith("SSL"):
            options["ssl_context"] = self._ssl_context()
        elif self.ssl_ca_location or self.ssl_certificate_location or self.ssl_key_location:
            raise ValueError(f"CARDWATCH_SSL_* are set, but CARDWATCH_SECURITY_PROTOCOL is {protocol}, with no TLS")
        if protocol.startswith("SASL"):
            if not (self.sasl_username and self.sasl_password):
                raise ValueError(f"{protocol} needs CARDWATCH_SASL_USERNAME and CARDWATCH_SASL_PASSWORD")
            options["sasl_mechanism"] = _choose("SASL_MECHANISM", self.sasl_mechanism, MECHANISMS)
            options |= {"sasl_plain_username": self.sasl_username, "sasl_plain_password": self.sasl_password}
        elif self.sasl_username or self.sasl_password:
            raise ValueError(f"CARDWATCH_SASL_* are set, but CARDWATCH_SECURITY_PROTOCOL is {protocol}, with no SASL")
        return options

    def _ssl_context(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ssl_ca_location)
        except OSError as error:
            raise ValueError(f"CARDWATCH_SSL_CA_LOCATION: {self.ssl_ca_location}: {error.strerror}") from None
        if self.ssl_certificate_location:
            try:
                # With no password, not even an empty one, OpenSSL would ask for it on the terminal.
                context.load_cert_chain(
                    self.ssl_certificate_location, self.ssl_key_location, self.ssl_key_password or ""
                )
            except OSError as error:
                raise ValueError(
                    "CARDWATCH_SSL_CERTIFICATE_LOCATION and CARDWATCH_SSL_KEY_LOCATION must name a certificate and its "
                    f"key in PEM, and CARDWATCH_SSL_KEY_PASSWORD must open the key: {error.strerror}"
                ) from None
        elif self.ssl_key_location:
            raise ValueError("CARDWATCH_SSL_KEY_LOCATION needs CARDWATCH_SSL_CERTIFICATE_LOCATION")
        return context


def _choose(name: str, value: str, choices: tuple[str, ...]) -> str:
    if value.upper() not in choices:
        raise ValueError(f"CARDWATCH_{name} must be one of {', '.join(choices)}")
    return value.upper()
