"""Asks a Schema Registry for schemas."""

from urllib.parse import quote, unquote, urlsplit

import msgspec
import urllib3

from stream_cluster.errors import UserError
from stream_cluster.readings.decoding import Unavailable

TIMEOUT_SECONDS = 5.0
_NOT_FOUND = (40401, 40402, 40403)  # No such subject, version or schema.


class Reference(msgspec.Struct, frozen=True):
    subject: str
    version: int


class Registered(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str = "AVRO"
    references: list[Reference] | None = None


class _Failure(msgspec.Struct):
    error_code: int


class Registry:
    """A look-up gives None only if the registry itself says that there is no such schema."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            # An unescaped / or # in a password would leave the rest of it in the address.
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
            valid = valid and "@" not in parts.path and not parts.query and not parts.fragment
        except ValueError:
            valid = False
        if not valid:
            raise UserError(
                "--schema-registry-url must be http[s]://[USER:PASSWORD@]HOST[:PORT], "
                "with any / ? or # in the password percent-encoded"
            )
        credentials, _, host = parts.netloc.rpartition("@")
        self._address = f"{parts.scheme}://{host}{parts.path.rstrip('/')}"
        headers = urllib3.make_headers(basic_auth=unquote(credentials) or None)
        self._pool = urllib3.PoolManager(headers=headers, timeout=TIMEOUT_SECONDS, retries=False)

    def by_id(self, number: int) -> Registered | None:
        return self._get(f"/schemas/ids/{number}")

    def by_reference(self, reference: Reference) -> Registered | None:
        subject = quote(reference.subject, safe="")
        return self._get(f"/subjects/{subject}/versions/{reference.version}?deleted=true")

    def _get(self, path: str) -> Registered | None:
        try:
            response = self._pool.request("GET", self._address + path)
        except urllib3.exceptions.HTTPError as error:
            raise self._unavailable(f"does not answer ({error})") from None
        if response.status in (401, 403):
            raise self._unavailable(f"refuses access to {path}: check the user and password in its URL")
        try:
            if response.status == 200:
                return msgspec.json.decode(response.data, type=Registered)
            # A 404 with no such code comes from a proxy or a wrong address, and says nothing of the schema.
            if msgspec.json.decode(response.data, type=_Failure).error_code in _NOT_FOUND:
                return None
        except ValueError:
            pass
        raise self._unavailable(f"answered {path} with HTTP {response.status} and no schema")

    def _unavailable(self, problem: str) -> Unavailable:
        return Unavailable(f"The Schema Registry at {self._address} {problem}.")
