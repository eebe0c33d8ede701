"""Options that pass through to the Kafka client library. No message here quotes a value."""

import re
from collections.abc import Mapping

_SECRET = re.compile(r"password|passphrase|secret|jaas|key\.pem|oauthbearer\.config|://.*@", re.IGNORECASE)
_NAME = re.compile(r"[A-Za-z][\w.-]*")
_NEXT_OPTION = re.compile(rf",\s*(?={_NAME.pattern}\s*=)")

# Both libraries' names, with their aliases.
_GUARANTEE = re.compile(
    r"""enable\.idempotence | (request\.required\.)?acks | (message\.send\.max\.)?retries | max\.in\.flight.*
    | transactional\.id | isolation\.level | .*auto\.commit.* | .*offset\.store.* | auto\.offset\.reset
    | group\.(instance\.id|protocol.*|remote\.assignor) | partition\.assignment\.strategy | partitioner
    | allow\.auto\.create\.topics | .*serializer | delivery\.report\.only\.error | enable\.partition\.eof
    | batch\.size | message\.max\.bytes | max\.request\.size | queuing\.strategy | default\.topic\.config
    | test\.mock\..*""",
    re.VERBOSE,
)
_SETTINGS = {
    "bootstrap_servers": r"bootstrap\.servers|metadata\.broker\.list",
    "group": r"group\.id",
    "security_protocol": r"security\.protocol",
    "tls_ca_file": r"ssl\.(ca\.location|cafile)",
    "tls_cert_file": r"ssl\.(certificate\.location|certfile)",
    "tls_key_file": r"ssl\.(key\.location|keyfile)",
    "tls_key_password": r"ssl\.(key\.)?password",
    "sasl_mechanism": r"sasl\.mechanisms?",
    "sasl_username": r"sasl\.(plain\.)?username",
    "sasl_password": r"sasl\.(plain\.)?password",
}


def parse_client_options(value: object) -> dict[str, str]:
    """Take a TOML table, or NAME=VALUE text. The names come back in the dotted spelling."""
    options = {}
    for given, each in _pairs(value):
        name = re.sub(r"[_-]", ".", given.lower())
        plain = name.removeprefix("topic.")  # librdkafka takes this prefix on some names.
        if _GUARANTEE.fullmatch(plain):
            raise ValueError(f"{given} cannot be changed, since exactly-once labelling depends on it")
        for setting, names in _SETTINGS.items():
            if re.fullmatch(names, plain):
                raise ValueError(f"in place of {given}, use the setting {setting}")
        options[name] = str(each).lower() if isinstance(each, bool) else str(each)
    return options


def secret_values(options: Mapping[str, str]) -> list[str]:
    return [value for name, value in options.items() if _SECRET.search(f"{name}={value}")]


def _pairs(value: object, prefix: str = "") -> list[tuple[str, object]]:
    if isinstance(value, dict):  # TOML reads linger.ms = 5 as a table in a table.
        return [
            pair
            for name, each in value.items()
            for pair in (
                _pairs(each, f"{prefix}{name}.") if isinstance(each, dict) else [(prefix + name, each)]
            )
        ]
    pairs: list[tuple[str, object]] = []
    for line in value if isinstance(value, list) else str(value).splitlines():
        rest = str(line).strip()
        while rest:
            name, equals, rest = map(str.strip, rest.partition("="))
            if not equals or not _NAME.fullmatch(name):
                raise ValueError("give NAME=VALUE, with commas or line breaks between options")
            # A secret may hold anything, so it runs to the end of its line.
            secret = _SECRET.search(name.replace("_", "."))
            each, *more = [rest] if secret else _NEXT_OPTION.split(rest, maxsplit=1)
            pairs.append((name, each))
            rest = "".join(more)
    return pairs
