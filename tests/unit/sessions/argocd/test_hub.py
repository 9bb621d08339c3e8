from structlog.testing import capture_logs

from podshed.service.tasks import in_background
from podshed.sessions.argocd.terminals import ArgoCD, Terminals


async def test_a_hubs_kubeconfig_that_is_missing_stops_no_recorder_and_is_tried_again(
    client, clock, tmp_path
):
    terminals = Terminals(client, None, ArgoCD("argocd", "app=server", kubeconfig=tmp_path / "absent"), ())
    with capture_logs() as lines:
        async with in_background([terminals.run()]) as [running]:
            await clock.advance(20)
            assert not running.done()
    assert [each["event"] for each in lines] == ["can't read the kubeconfig of Argo CD's cluster"] * 2
    assert client.requests == []
