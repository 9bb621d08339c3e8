from podshed.cli.kubectl_options import OnePod, Output, with_connection
from podshed.plugin.flags import Connection, choose


@with_connection
def command(connection: Connection, pod: OnePod, output: Output = None) -> None:
    """Count your sessions in a pod as ended.

    It closes no shell: one that you still have open goes with the pod.
    """
    from podshed.plugin import edits
    from podshed.plugin.editor import edit_pods

    edit_pods(connection, choose([pod]), edits.Done(), as_json=bool(output))
