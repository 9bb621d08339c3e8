"""The names of the marks. All are public, though the content of STATE is not."""

SESSION_LABEL = "podshed.dev/session"
TAINT_LABEL = "podshed.dev/taint"
KEYSTONE_LABEL = "podshed.dev/keystone"
FINISH_WITH_LABEL = "podshed.dev/finish-with"
FINISH_WITH_EXCEPT = "podshed.dev/finish-with-except"
SURGE_LABEL = "podshed.dev/surge"  # so that a pod with no owner is found, whatever becomes of its other marks
# Any one of these gives podshed something to do with a pod.
LABELS = (SESSION_LABEL, TAINT_LABEL, KEYSTONE_LABEL, FINISH_WITH_LABEL, SURGE_LABEL)

# The taints, from the weakest to the strongest. Any other value only marks.
TAINTS = ("mark", "evict", "now", "quarantine")
EVICTING_TAINTS = ("evict", "now")
EVERYBODY = "*"  # in DONE_BY

REASON = "podshed.dev/reason"
HOLD_UNTIL = "podshed.dev/hold-until"
HOLD_BY = "podshed.dev/hold-by"
HOLD_REASON = "podshed.dev/hold-reason"
HOLD_KEYS = (HOLD_UNTIL, HOLD_BY, HOLD_REASON)
DONE_BY = "podshed.dev/done-by"
EVICT_AT = "podshed.dev/evict-at"
BLOCKED = "podshed.dev/blocked"
STATE = "podshed.dev/state"
SESSION_PREFIX = "session.podshed.dev/"

# On a function's pod.
FUNCTION_LABEL = "podshed.dev/function"
CREATED_BY = "podshed.dev/created-by"

# Other projects' keys.
TEMPLATE_HASH_LABEL = "pod-template-hash"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
