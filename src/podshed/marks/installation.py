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

# No pod can have this name. `doctor` execs into it, and the recorder acknowledges the audit record of that.
DOCTOR_POD = "podshed:doctor"
AUDIT_RECEIVED_REASON = "AuditRecordReceived"

# The chart ends each webhook's path in a secret of this form.
WEBHOOK_KEY = "key-[a-z0-9]+"


class KubeletCheck(msgspec.Struct, frozen=True):
    """How the leading evicter fared with its own node's kubelet."""

    node: str
    error: str = ""


def webhook_key(path: str) -> str:
    last = path.rpartition("/")[2]
    return last if re.fullmatch(WEBHOOK_KEY, last) else ""
