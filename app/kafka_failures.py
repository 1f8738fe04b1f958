"""Why a broker turns us away. To aiokafka, a wrong password and a broker that is down are one error."""

import ssl
from typing import Any, NamedTuple

from aiokafka.conn import collect_hosts, create_conn
from aiokafka.errors import IllegalSaslStateError, KafkaError, SaslAuthenticationFailed, UnsupportedSaslMechanismError
from aiokafka.protocol.metadata import MetadataRequest

TIMEOUT_MS = 5000


class Failure(NamedTuple):
    reason: str
    is_final: bool  # only a change of settings will help


async def find_failure(kafka_options: dict[str, Any]) -> Failure | None:
    """Connect once more to each server. Return nothing if one lets us in, or if none can be reached at all."""
    options = {**kafka_options, "request_timeout_ms": TIMEOUT_MS}
    failures = []
    for host, port, _ in collect_hosts(options.pop("bootstrap_servers"), randomize=False):
        try:
            connection = await create_conn(host, port, **options)
            try:
                await connection.send(MetadataRequest([]))
            finally:
                connection.close()
            return None
        except (KafkaError, OSError) as error:
            if failure := _explain(error, options):
                failures.append(failure._replace(reason=f"Kafka at {host}:{port} {failure.reason}"))
    return max(failures, key=lambda failure: failure.is_final, default=None)


def _explain(error: BaseException, options: dict[str, Any]) -> Failure | None:
    protocol, mechanism = options["security_protocol"], options.get("sasl_mechanism")
    if isinstance(error, SaslAuthenticationFailed):
        return Failure(f"refuses CARDWATCH_SASL_USERNAME and CARDWATCH_SASL_PASSWORD for {mechanism}", True)
    if isinstance(error, UnsupportedSaslMechanismError):
        return Failure(f"does not offer {mechanism}: set CARDWATCH_SASL_MECHANISM", True)
    if isinstance(error, IllegalSaslStateError):
        return Failure(f"does not use SASL on this port, but CARDWATCH_SECURITY_PROTOCOL is {protocol}", True)
    if isinstance(error, ssl.SSLCertVerificationError):
        fix = "CARDWATCH_SSL_CA_LOCATION must hold its CA, and CARDWATCH_BROKER a name that is on it"
        return Failure(f"has a certificate that is not trusted ({error.verify_message.rstrip('.')}): {fix}", True)
    cause = error.__cause__ or error
    if isinstance(cause, ssl.SSLError) and "CERTIFICATE" in (cause.reason or ""):
        return Failure("wants a client certificate that it trusts: check CARDWATCH_SSL_CERTIFICATE_LOCATION", True)
    if isinstance(error, KafkaError | ssl.SSLError | ConnectionResetError):
        # So does a broker that is stopping, and a proxy in front of one that is down.
        certificate = ", and whether it wants a client certificate" if protocol.endswith("SSL") else ""
        return Failure(f"hangs up: check CARDWATCH_SECURITY_PROTOCOL, which is {protocol}{certificate}", False)
    return None
