"""A broker with TLS, SASL and an authorizer. Its plain listener is the administrator's."""

import contextlib
import subprocess

from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
)

from tests.support.broker import free_port, local_broker

USER = "worker"
PASSWORD = "right-horse-battery"
KEY_PASSWORD = "key-staple-phrase"


def make_certificate(directory, name, *options):
    """Self-signed, so each certificate is its own authority."""
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1", "-days", "2"]
    command += ["-keyout", f"{name}.key", "-out", f"{name}.crt", *options]
    subprocess.run(command, cwd=directory, check=True, capture_output=True)


@contextlib.contextmanager
def secured_broker(directory):
    make_certificate(directory, "broker", "-nodes")
    make_certificate(directory, "stranger", "-nodes")
    make_certificate(directory, "client", "-passout", f"pass:{KEY_PASSWORD}")
    keystore = directory / "broker.pem"
    keystore.write_text((directory / "broker.key").read_text() + (directory / "broker.crt").read_text())
    sasl, mutual = (f"127.0.0.1:{free_port()}" for _ in range(2))
    module = "org.apache.kafka.common.security."
    scram_login = f"{module}scram.ScramLoginModule required;"
    scram = ["SCRAM-SHA-256", "SCRAM-SHA-512"]
    extra = {
        "listeners": f"SASL_SSL://{sasl},SSL://{mutual}",
        "listener.security.protocol.map": (
            "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL"
        ),
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": keystore.as_posix(),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": (directory / "client.crt").as_posix(),
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": ",".join(["PLAIN", *scram]),
        "listener.name.sasl_ssl.plain.sasl.jaas.config": (
            f'{module}plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
        ),
        **{f"listener.name.sasl_ssl.{name.lower()}.sasl.jaas.config": scram_login for name in scram},
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:CN=client",
    }
    users = [f"--add-scram={name}=[name={USER},password={PASSWORD}]" for name in scram]
    with local_broker(extra=extra, format_options=users) as broker:
        broker.sasl_address, broker.mutual_address, broker.files = sasl, mutual, directory
        yield broker


def allow(broker, rules):
    """Each rule is a resource type, its name, and an operation. A name that ends in * is a prefix."""
    bindings = [
        AclBinding(
            ResourceType[kind],
            name.removesuffix("*"),
            ResourcePatternType.PREFIXED if name.endswith("*") else ResourcePatternType.LITERAL,
            f"User:{USER}",
            "*",
            AclOperation[operation],
            AclPermissionType.ALLOW,
        )
        for kind, name, operation in rules
    ]
    admin = AdminClient({"bootstrap.servers": broker.address})
    for answer in admin.create_acls(bindings).values():
        answer.result(30)
