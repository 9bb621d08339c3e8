"""What podshed relies on about Argo CD: the accounts that it execs as, and when it prunes a pod."""

from podshed.marks.records import Session

_SERVER, _MANAGER = "argocd-server", "argocd-manager"

INSTANCE_LABEL = "app.kubernetes.io/instance"
# Argo CD may track by that label, and then prunes a pod that has it and no owner, as one in a surge does.
ARGOCD_SHIELD = {
    "argocd.argoproj.io/compare-options": "IgnoreExtraneous",
    "argocd.argoproj.io/sync-options": "Prune=false",
}


def default_accounts(argocd_namespace: str) -> tuple[str, ...]:
    """For its own cluster, and for one that it manages."""
    return (
        f"system:serviceaccount:{argocd_namespace}:{_SERVER}",
        f"system:serviceaccount:kube-system:{_MANAGER}",
    )


def is_terminal(session: Session) -> bool:
    """The account's name alone will do, since the person is named later, or never."""
    return bool(session.on_behalf_of) or session.user.endswith((f":{_SERVER}", f":{_MANAGER}"))
