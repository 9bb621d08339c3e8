"""What the chart, the processes and `doctor` must agree on: podshed's own objects, and what they hold."""

import re

import msgspec

WEBHOOKS_NAME = "podshed"
RECORDER_SERVICE = "podshed-recorder"
TLS_SECRET = "podshed-tls"
METRICS_ACCOUNT = "podshed-metrics"
POLICY_CONFIG_MAP = "podshed-policy"
POLICY_KEY = "policy.json"
# The chart doesn't own this one, so Git can't undo what is in it.
STATE_CONFIG_MAP = "podshed-state"
KUBELET_KEY = "kubelet"
DEFERRED_CONFIG_MAP = "podshed-deferred"
PAUSES_CONFIG_MAP = "podshed-pauses"

# No pod can have this name. `doctor` execs into it, and the recorder acknowledges the audit record of that.
DOCTOR_POD = "podshed:doctor"
AUDIT_RECEIVED_REASON = "AuditRecordReceived"

# The chart ends each webhook's path in a secret of this form.
WEBHOOK_KEY = "key-[a-z0-9]+"


class KubeletCheck(msgspec.Struct, frozen=True):
    """How the leading evicter, which runs on `node`, fared with the kubelets. The lists are cut short."""

    node: str
    error: str = ""  # the first failure
    nodes: int = 1
    tried: int = 1  # of the ready ones
    failed: int = 0
    more_errors: tuple[str, ...] = ()
    not_ready: int = 0
    not_ready_names: tuple[str, ...] = ()


def evicter_user(namespace: str) -> str:
    return f"system:serviceaccount:{namespace}:podshed-evicter"


def webhook_key(path: str) -> str:
    last = path.rpartition("/")[2]
    return last if re.fullmatch(WEBHOOK_KEY, last) else ""
