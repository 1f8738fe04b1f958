"""A real broker with TLS, SASL and an authorizer. Its plaintext port is the administrator's."""

import re

import trustme
from confluent_kafka import admin
from cryptography.hazmat.primitives import serialization

from app.sandbox import Kafka
from tests.cluster import ROOT, wait_for

PASSWORD = "correct-horse-battery"
KEY_PASSWORD = "opens-the-key"
SCRAM_USERS = ("worker", "desk", "operator", "stranger")
LOGIN = "org.apache.kafka.common.security"


def documented_acls(user):
    """Read one user's rows of the table in docs/deploy.md: what is proved here is what is published."""
    rows = re.findall(
        rf"^\| {user} \| (.+?) \| (.+?) \| (.+?) \|$", (ROOT / "docs/deploy.md").read_text(), re.MULTILINE
    )
    assert rows, f"docs/deploy.md lists no ACLs for {user}"
    return [
        (kind, name, operation)
        for kind, names, operations in rows
        for name in re.findall("`(.+?)`", names)
        for operation in operations.split(", ")
    ]


class SecureKafka(Kafka):
    def __init__(self):
        super().__init__()
        self.sasl_ssl, self.sasl, self.mutual_tls = map(self.add_listener, ("SASL_SSL", "SASL_PLAINTEXT", "SSL"))
        authority, other = trustme.CA(), trustme.CA()
        self.ca = self._write("ca.pem", authority.cert_pem.bytes())
        self.other_ca = self._write("other-ca.pem", other.cert_pem.bytes())
        client = authority.issue_cert("worker.example", common_name="worker")
        self.certificate = self._write("client.pem", client.cert_chain_pems[0].bytes())
        self.key = self._write("client.key", _key(client, serialization.BestAvailableEncryption(KEY_PASSWORD.encode())))
        forged = other.issue_cert("worker.example", common_name="worker")
        self.other_certificate = self._write("other-client.pem", forged.private_key_and_cert_chain_pem.bytes())
        server = authority.issue_cert("127.0.0.1")
        keystore = _key(server, serialization.NoEncryption()) + server.cert_chain_pems[0].bytes()
        self.properties |= {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self._write("broker.pem", keystore),
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.ca,
            "listener.name.ssl.ssl.client.auth": "required",
            "ssl.principal.mapping.rules": "RULE:^.*CN=([a-z]+).*$/$1/,DEFAULT",
            "listener.name.sasl_ssl.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": (
                f'{LOGIN}.plain.PlainLoginModule required user_worker="{PASSWORD}";'
            ),
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": f"{LOGIN}.scram.ScramLoginModule required;",
            "listener.name.sasl_plaintext.sasl.enabled.mechanisms": "SCRAM-SHA-256",
            "listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config": f"{LOGIN}.scram.ScramLoginModule required;",
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
        }

    def environ(self, user="worker", **changes):
        """Return the variables for SCRAM over TLS, with the password in a file."""
        settings = {
            "broker": self.sasl_ssl,
            "security_protocol": "SASL_SSL",
            "sasl_username": user,
            "sasl_password_file": self._write("password", f"{PASSWORD}\n".encode()),
            "ssl_ca_location": self.ca,
        }
        return {f"CARDWATCH_{name.upper()}": value for name, value in (settings | changes).items()}

    def add_users(self):
        self.admin = admin.AdminClient({"bootstrap.servers": self.address, "log_level": 0})
        for mechanism in admin.ScramMechanism.SCRAM_SHA_256, admin.ScramMechanism.SCRAM_SHA_512:
            strength = admin.ScramCredentialInfo(mechanism, 4096)
            users = [admin.UserScramCredentialUpsertion(user, strength, PASSWORD.encode()) for user in SCRAM_USERS]
            for done in self.admin.alter_user_scram_credentials(users).values():
                done.result()
        acls = [_allow(user, *acl) for user in ("worker", "desk", "operator") for acl in documented_acls(user)]
        for done in self.admin.create_acls(acls).values():
            done.result()
        anything = admin.AclBindingFilter(
            admin.ResourceType.ANY,
            None,
            admin.ResourcePatternType.ANY,
            None,
            None,
            admin.AclOperation.ANY,
            admin.AclPermissionType.ANY,
        )
        wait_for(lambda: len(self.admin.describe_acls(anything).result()) == len(acls), what="the ACLs")

    def _write(self, name, content):
        path = self.directory / name
        if not path.exists():
            path.write_bytes(content)
        return str(path)


def _key(certificate, encryption):
    key = serialization.load_pem_private_key(certificate.private_key_pem.bytes(), None)
    return key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption)


def _allow(user, kind, name, operation):
    return admin.AclBinding(
        admin.ResourceType[_constant(kind)],
        name.rstrip("*"),
        admin.ResourcePatternType.PREFIXED if name.endswith("*") else admin.ResourcePatternType.LITERAL,
        f"User:{user}",
        "*",
        admin.AclOperation[_constant(operation)],
        admin.AclPermissionType.ALLOW,
    )


def _constant(word):
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", word).upper()
