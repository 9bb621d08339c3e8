"""Audit events as the API server writes them, and each form in which they may be delivered."""

import base64
import gzip
import json
from datetime import UTC, datetime
from urllib.parse import urlencode

SESSION = "sessions.podshed.dev/session"
SKIPPED = "sessions.podshed.dev/skipped"
STARTED, COMPLETE = "ResponseStarted", "ResponseComplete"


def stamp(time):
    return time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def event(
    stage=COMPLETE,
    *,
    namespace="shop",
    pod="web",
    way="exec",
    user="oncall",
    session=None,
    code=101,
    command=("sh",),
    received=None,
    at=None,
    audit_id="1",
    **fields,
):
    at = at or datetime.now(UTC)
    query = urlencode({"command": command, "container": "main", "stdout": "true"}, doseq=True)
    return {
        "kind": "Event",
        "apiVersion": "audit.k8s.io/v1",
        "level": "Metadata",
        "auditID": audit_id,
        "stage": stage,
        "requestURI": f"/api/v1/namespaces/{namespace}/pods/{pod}/{way}?{query}",
        "verb": "patch" if way == "ephemeralcontainers" else "get",
        "user": {"username": user, "groups": ["system:authenticated"]},
        "objectRef": {"resource": "pods", "namespace": namespace, "name": pod, "subresource": way},
        "responseStatus": {"metadata": {}, "code": code},
        "requestReceivedTimestamp": stamp(received or at),
        "stageTimestamp": stamp(at),
        "annotations": {"authorization.k8s.io/decision": "allow", **({SESSION: session} if session else {})},
        **fields,
    }


def lines(documents):
    return "".join(json.dumps(document) + "\n" for document in documents).encode()


def pretty(document):
    return json.dumps(document, indent=2).encode()


def zipped(data):
    return gzip.compress(data, mtime=0)


def in_base64(data):
    return base64.b64encode(data).decode()


def event_list(events):
    return {"kind": "EventList", "apiVersion": "audit.k8s.io/v1", "metadata": {}, "items": events}


def cloudwatch(events):
    return {
        "messageType": "DATA_MESSAGE",
        "logGroup": "/aws/eks/prod/cluster",
        "logStream": "kube-apiserver-audit-0",
        "subscriptionFilters": ["podshed"],
        "logEvents": [{"id": "1", "timestamp": 1, "message": json.dumps(event)} for event in events],
    }


def subscription(events):
    return in_base64(zipped(json.dumps(cloudwatch(events)).encode()))


def aks(events, category="kube-audit"):
    return {"records": [{"category": category, "properties": {"log": json.dumps(e)}} for e in events]}


def gke(event, **fields):
    target = event["objectRef"]
    way, name = target["subresource"], target["name"]
    return {
        "insertId": "x",
        "labels": event["annotations"],
        "operation": {"id": event["auditID"], "first" if event["stage"] == STARTED else "last": True},
        "protoPayload": {
            "authenticationInfo": {"principalEmail": event["user"]["username"]},
            "methodName": f"io.k8s.core.v1.pods.{way}.{event['verb']}",
            "resourceName": f"core/v1/namespaces/{target['namespace']}/pods/{name}/{way}/{name}",
            "status": {"code": {400: 3, 403: 7, 404: 5}.get(event["responseStatus"]["code"], 0)},
        },
        "timestamp": event["stageTimestamp"],
        **fields,
    }


FORMS = {
    "EventList": lambda events: lines([event_list(events)]),
    "indented EventList": lambda events: pretty(event_list(events)),
    "EventList with sorted keys": lambda events: json.dumps(event_list(events), sort_keys=True).encode(),
    "lines": lines,
    "array": lambda events: lines([events]),
    "indented array": pretty,
    "gzip": lambda events: zipped(lines(events)),
    "joined gzip": lambda events: b"".join(zipped(lines([event])) for event in events),
    "Fluent Bit": lambda events: lines([[{"date": 1.5, "log": json.dumps(event)} for event in events]]),
    "EKS": lambda events: lines([cloudwatch(events)]),
    "EKS query": lambda events: pretty({"events": cloudwatch(events)["logEvents"], "searchedLogStreams": []}),
    "EKS subscription": lambda events: subscription(events).encode(),
    "EKS Lambda": lambda events: lines([{"awslogs": {"data": subscription(events)}}]),
    "EKS Kinesis": lambda events: lines([{"Records": [{"kinesis": {"data": subscription(events)}}]}]),
    "EKS Firehose": lambda events: lines([{"requestId": "1", "records": [{"data": subscription(events)}]}]),
    "AKS": lambda events: lines([aks(events)]),
    "GKE": lambda events: pretty([gke(event) for event in events]),
    "GKE push": lambda events: lines({"message": {"data": in_base64(lines([gke(e)]))}} for e in events),
}
