"""`podshed actions`: the controller that gives each ResourceAction a pod."""

from typing import Annotated

import typer

from podshed.cli.numbers import whole_number
from podshed.cli.service_options import OwnNamespace, ProbePort
from podshed.errors import PodshedError


def command(
    namespace: OwnNamespace,
    image: Annotated[str, typer.Option(envvar="PODSHED_IMAGE", help="The image of executor pods.")],
    image_pull_policy: Annotated[
        str, typer.Option(envvar="PODSHED_IMAGE_PULL_POLICY", help="The pull policy of executor pods.")
    ] = "IfNotPresent",
    executor: Annotated[
        str,
        typer.Option(
            envvar="PODSHED_EXECUTOR", help="JSON: resources, nodeSelector and tolerations of executor pods."
        ),
    ] = "{}",
    max_running_per_namespace: Annotated[
        int, whole_number("PODSHED_MAX_RUNNING_PER_NAMESPACE", "Further actions wait.", least=1)
    ] = 50,
    port: ProbePort = 8080,
) -> None:
    """Run the ResourceAction controller. The chart starts this."""
    from podshed.inputs.lean_imports import import_for_a_service

    import_for_a_service()

    import msgspec

    from podshed.actions.controller.main import run_controller
    from podshed.actions.controller.reconciler import Settings
    from podshed.actions.spec import PodSettings
    from podshed.service.lifecycle import run_service

    try:
        pod = msgspec.json.decode(executor, type=PodSettings)
    except msgspec.DecodeError as error:
        raise PodshedError(f"can't read --executor: {error}") from error
    run_service(
        run_controller(Settings(image, image_pull_policy, pod, max_running_per_namespace), namespace, port)
    )
