"""Checks of the way from an exec to its record: the webhook, its certificate and the audit feed."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from podshed.inputs.times import format_time
from podshed.installation import AUDIT_RECEIVED_REASON, TLS_SECRET, WEBHOOKS_NAME, webhook_key
from podshed.kube.client import ApiError
from podshed.kube.denials import quote
from podshed.kube.objects import Fields, Object
from podshed.kube.resources import EVENTS, MUTATING_WEBHOOKS, SECRETS
from podshed.kube.webhooks import Webhooks
from podshed.plugin.doctor.findings import REINSTALL, Finding, read_logs
from podshed.plugin.doctor.installation import Installation, Probe
from podshed.plugin.phrases import roughly
from podshed.plugin.setup import covered_namespaces, exec_webhooks
from podshed.service.certificates import is_signed_by, read_certificates

_SOON = timedelta(days=14)
_AUDIT_VARIABLE = "PODSHED_AUDIT_TOKEN_DIR"
_CLIENT_CA_VARIABLE = "PODSHED_CLIENT_CA"
_AUDIT_SECONDS = 4
_AUDIT_RECENT = timedelta(minutes=15)


class _ServingCertificate(Fields, frozen=True, rename={"pem": "tls.crt"}):
    pem: bytes = b""


class _Secret(Fields, frozen=True):
    data: _ServingCertificate = _ServingCertificate()


class _Event(Object, frozen=True):
    message: str = ""


async def check_webhook(installation: Installation) -> Finding:
    configuration = await installation.webhooks
    if configuration is None or not exec_webhooks(configuration):
        return Finding("failed", "no webhook of podshed's sees exec, so no session is recorded", REINSTALL)
    return judge_probe(await installation.probe, configuration, installation.home)


async def check_callers(installation: Installation) -> Finding:
    configuration, recorder = await installation.webhooks, await installation.deployment("recorder")
    if configuration is None or recorder is None:
        return Finding("unchecked", "there is no webhook configuration, or no recorder")
    return judge_callers(configuration, needs_certificate=_CLIENT_CA_VARIABLE in recorder.variables)


def judge_callers(configuration: Webhooks, *, needs_certificate: bool) -> Finding:
    if needs_certificate:
        return Finding("ok", "a webhook call needs the API server's client certificate")
    if all(webhook_key(service.path) for service in configuration.services):
        return Finding("ok", "a webhook call needs the secret key in its configuration")
    return Finding(
        "warning",
        "the webhooks have no key, so whatever can reach the recorder can forge a session",
        "Set the chart value recorder.webhookKey, as to the output of `openssl rand -hex 16`.",
    )


def judge_probe(probe: Probe, configuration: Webhooks, home: str) -> Finding:
    is_strict = exec_webhooks(configuration)[0].failure_policy == "Fail"
    if probe.recorder_answered:
        covered = covered_namespaces(configuration)
        scope = f"{len(covered)} listed" if covered else "all"
        outage = "refuses exec" if is_strict else "lets exec through"
        return Finding("ok", f"a test exec reached the recorder ({scope} namespaces; an outage {outage})")
    fix = (
        f"See the recorder and certificate checks, and {read_logs(home, 'recorder')}. If those are fine, "
        "let the API server reach the recorder's pods (on recorder.port, 8443) through firewalls and "
        "NetworkPolicies. If it can't reach pod addresses at all, set the chart value hostNetwork."
    )
    if probe.error.status == 404:
        words = f"the recorder did not answer a test exec in {probe.namespace}, so sessions go unrecorded"
        return Finding("failed", words, fix)
    if any(f'webhook "{webhook.name}"' in str(probe.error) for webhook in configuration.webhooks):
        return Finding("failed", f"exec is refused in {probe.namespace}: {quote(probe.error)}", fix)
    raise probe.error


async def check_certificate(installation: Installation) -> Finding:
    configuration = await installation.webhooks
    if configuration is None:
        return Finding("unchecked", "there is no webhook configuration")
    mutating = await installation.client.find(MUTATING_WEBHOOKS, None, WEBHOOKS_NAME, into=Webhooks)
    webhooks = (*configuration.webhooks, *(mutating.webhooks if mutating else ()))
    bundles = {webhook.name: webhook.client_config.ca_bundle for webhook in webhooks}
    probe, serving = await installation.probe, None
    # The Secret holds keys too, so it is read only when there is a failure to explain.
    if not probe.recorder_answered and probe.error.status != 403:
        with suppress(ApiError):
            secret = await installation.client.find(SECRETS, installation.home, TLS_SECRET, into=_Secret)
            serving = secret.data.pem if secret else b""
    return judge_certificate(bundles, serving, probe.recorder_answered, installation.home, datetime.now(UTC))


def judge_certificate(
    bundles: Mapping[str, bytes], serving: bytes | None, accepted: bool, home: str, now: datetime
) -> Finding:
    """`serving` is None if the Secret was not read. `accepted` says that a call has just got through."""
    fix = (
        f"A running recorder, or cert-manager if you use it, repairs this. See {read_logs(home, 'recorder')}."
    )
    chain = read_certificates(serving or b"")
    if serving is not None and not chain:
        return Finding("failed", f"Secret {home}/{TLS_SECRET} holds no certificate", fix)
    if chain and not chain[0].not_valid_before_utc <= now <= chain[0].not_valid_after_utc:
        span = f"{format_time(chain[0].not_valid_before_utc)} to {format_time(chain[0].not_valid_after_utc)}"
        return Finding("failed", f"the recorder's certificate is valid only from {span}", fix)
    ends = []
    for name, bundle in bundles.items():
        authorities = read_certificates(bundle)
        if not authorities:
            return Finding("failed", f"webhook {name} has no usable caBundle", fix)
        if chain and not any(is_signed_by(link, authority) for authority in authorities for link in chain):
            return Finding("failed", f"the caBundle of {name} did not sign the recorder's certificate", fix)
        ends.append(max(authority.not_valid_after_utc for authority in authorities))
    if not ends:
        return Finding("unchecked", "there is no webhook")
    if min(ends) <= now:
        return Finding("failed", f"the CA in caBundle expired at {format_time(min(ends))}", fix)
    if len(set(bundles.values())) > 1:
        return Finding("warning", "the webhooks don't all have the same caBundle", fix)
    if min(ends) < now + _SOON:
        return Finding("warning", f"the CA in caBundle expires in {roughly(min(ends) - now)}", fix)
    life = f"the CA is good until {min(ends):%Y-%m-%d}"
    if accepted or chain:
        return Finding("ok", f"{'the API server accepts it' if accepted else 'it matches caBundle'}; {life}")
    return Finding("unchecked", f"{life}, but the certificate needs a test exec or Secret {TLS_SECRET}")


async def check_audit_feed(installation: Installation) -> Finding:
    """The test exec has an audit record too, and the recorder acknowledges that one with an Event."""
    recorder = await installation.deployment("recorder")
    if recorder is None:
        return Finding("unchecked", "there is no recorder")
    if _AUDIT_VARIABLE not in recorder.variables:
        return Finding(
            "off",
            "so a session's end is seen late while its node has another stream open",
            "For exact ends, set audit.secretName and forward the audit log: "
            "see docs/reference/audit-feed.md.",
        )
    probe = await installation.probe
    if probe.error.status == 403 and not probe.recorder_answered:
        raise probe.error
    deadline = asyncio.get_running_loop().time() + _AUDIT_SECONDS
    while True:
        events = await installation.client.list(
            EVENTS, installation.home, into=_Event, fields=f"reason={AUDIT_RECEIVED_REASON}"
        )
        if probe.error.audit_id and any(probe.error.audit_id in event.message for event in events):
            return Finding("ok", "the record of the test exec reached the recorder")
        if asyncio.get_running_loop().time() > deadline:
            break
        await asyncio.sleep(0.4)
    latest = max(filter(None, (event.metadata.creation_timestamp for event in events)), default=None)
    return judge_late_feed(latest, installation.home, datetime.now(UTC))


def judge_late_feed(latest: datetime | None, home: str, now: datetime) -> Finding:
    missing = f"the record of the test exec did not arrive within {_AUDIT_SECONDS}s"
    if latest and now - latest < _AUDIT_RECENT:
        return Finding("unchecked", f"{missing}, but an earlier run's came {roughly(now - latest)} ago")
    return Finding(
        "warning",
        missing,
        "A cloud's feed takes minutes, so run this again later. If nothing has come by then, check the "
        f"sender's address and token (docs/reference/audit-feed.md), and {read_logs(home, 'recorder')}.",
    )
