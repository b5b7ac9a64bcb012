import html
import re

from tests.builders import as_json, incident, node, pod


def text(response):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", response.content.decode())).split())


def test_the_pod_page_shows_the_diff_the_nodes_and_the_command(client, upload):
    page, _ = upload(incident("router-selector").read_bytes())
    shown = text(client.get(f"{page}pods/shop/router-1-deploy"))
    assert "Select role=infra instead of region=infra Then it fits worker-1." in shown
    assert "- region: infra + role: infra" in shown
    assert "kubectl replace --force -f -" in shown


def test_pods_with_one_cause_share_a_fix_that_says_how_many_it_frees(client, upload):
    page, _ = upload(as_json(node("a", unschedulable=True), *(pod(name, requests={"cpu": "2"}) for name in "rqp")))
    [address] = re.findall(r'class="first-fix"[^>]* hx-get="([^"]+)"', client.get(page).content.decode())
    assert text(client.get(html.unescape(address))) == "Fix for p Uncordon a frees 2 of 3"
    assert client.get(f"{page}first-fix?verdict=fits").status_code == 404


def test_a_lost_node_is_reported_on_the_cluster_page_and_on_its_own(client, upload):
    page, _ = upload(incident("lost-node").read_bytes())
    for path, expected in (("", True), ("nodes/worker-3", True), ("nodes/worker-1", False)):
        assert ("worker-3 is unreachable, with 2 pods" in text(client.get(page + path))) == expected
