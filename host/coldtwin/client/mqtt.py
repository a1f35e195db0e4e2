"""Hands messages to a fleet's MQTT broker, and says which ones it has acknowledged."""

import os
import ssl
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from coldtwin.errors import InputError

PASSWORD_VARIABLE = "COLDTWIN_MQTT_PASSWORD"
_PORTS = {"mqtt": 1883, "mqtts": 8883}
_TIMEOUT_S = 10
# The URL itself is never shown, since it may hold a password.
_URL_FORM = (
    "--mqtt takes mqtt[s]://[USER[:PASSWORD]@]HOST[:PORT][/TOPIC], with no + or # in the topic. "
    f"Percent-encode any / ? # or @ in the password, or put it in {PASSWORD_VARIABLE}."
)


class BrokerDown(Exception):
    """Waiting may cure it."""


class BrokerRefused(InputError):
    """Someone must change the credentials, the certificates or the broker's rules."""


class Broker:
    """`ca` is a private authority to trust. `certificate` holds this client's certificate and its key."""

    def __init__(self, url: str, ca: Path | None = None, certificate: Path | None = None) -> None:
        try:
            parts = urlsplit(url)
            self._port = parts.port or _PORTS[parts.scheme]
            self._host = (parts.hostname or "").encode("idna").decode()
        except ValueError, KeyError:
            raise InputError(_URL_FORM) from None
        self.topic = unquote(parts.path).strip("/") or "coldtwin"
        is_plain_topic = (
            self.topic.isprintable() and not set(self.topic) & set("+#@") and self.topic[0] != "$"
        )
        if parts.scheme not in _PORTS or not self._host or set(url) & set("?#") or not is_plain_topic:
            raise InputError(_URL_FORM)
        if (ca or certificate) and parts.scheme != "mqtts":
            raise InputError("Certificates are for TLS: start the --mqtt URL with mqtts://.")
        self.name = f"{parts.scheme}://{self._host}:{self._port}/{self.topic}"
        self._user = unquote(parts.username) if parts.username else None
        self._password = unquote(parts.password) if parts.password else os.environ.get(PASSWORD_VARIABLE)
        self._tls = _tls_context(ca, certificate) if parts.scheme == "mqtts" else None
        self._protocol = paho.MQTTv5  # Only version 5 says when a broker's rules discard a message.

    def deliver(self, messages: Sequence[tuple[str, str]]) -> Iterator[int]:
        """Publishes (topic, payload) in order at QoS 1. Yields each one's place once the broker has it."""
        client = self._connect()
        results: list[ReasonCode] = []
        client.on_publish = lambda _client, _data, _id, reason, _properties: results.append(reason)
        try:
            for place, (topic, payload) in enumerate(messages):
                client.publish(topic, payload, qos=1)
                self._run(client, lambda: bool(results))
                if (reason := results.pop()).is_failure:
                    raise BrokerRefused(f"{self.name} refused {topic} ({reason}). Let this user write to it.")
                yield place
        finally:
            client.disconnect()

    def _connect(self) -> paho.Client:
        client = paho.Client(CallbackAPIVersion.VERSION2, protocol=self._protocol, reconnect_on_failure=False)
        results: list[ReasonCode] = []
        client.on_connect = lambda _client, _data, _flags, reason, _properties: results.append(reason)
        if self._user:
            client.username_pw_set(self._user, self._password)
        if self._tls:
            client.tls_set_context(self._tls)
        try:
            client.connect(self._host, self._port, keepalive=_TIMEOUT_S)
        except ssl.SSLCertVerificationError as error:
            raise BrokerRefused(
                f"{self.name}: its certificate is not trusted ({error.verify_message}). "
                "Check the host name, and give a private authority with --mqtt-ca."
            ) from None
        except OSError as error:
            raise BrokerDown(f"{self.name} cannot be reached ({error.strerror or error})") from None
        self._run(client, lambda: bool(results))
        reason = results[0]
        if not reason.is_failure:
            return client
        if reason == "Unsupported protocol version" and self._protocol == paho.MQTTv5:
            self._protocol = paho.MQTTv311
            return self._connect()
        if reason in ("Not authorized", "Bad user name or password"):
            raise BrokerRefused(
                f"{self.name} refused the login ({reason}). Check the user name and password."
            )
        raise BrokerDown(f"{self.name} refused the connection ({reason})")

    def _run(self, client: paho.Client, is_done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _TIMEOUT_S
        while not is_done():
            failed = client.loop(timeout=0.5) != paho.MQTT_ERR_SUCCESS
            if not is_done() and (failed or time.monotonic() > deadline):
                raise BrokerDown(f"{self.name} closed the connection or stopped answering")


def _tls_context(ca: Path | None, certificate: Path | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca)
    except OSError:
        raise InputError(f"{ca}: not a readable PEM certificate. Check --mqtt-ca.") from None
    if certificate:
        try:
            context.load_cert_chain(certificate, password="")
        except OSError:
            raise InputError(
                f"{certificate}: not a readable PEM file with a certificate and its unencrypted key. "
                "Join the two for --mqtt-certificate."
            ) from None
    return context
