import json
import subprocess
import sys

import pytest

from benchmarks.measure import UNPEND
from tests.builders import DATA, ROOT, as_json, incident, node, pod, taint
from tests.engine.test_rollouts import workload

CLUSTER = as_json(node("a"), pod("big", labels={"app": "x"}, requests={"cpu": "9"}), pod("small", namespace="shop"))


def explain(*arguments, given=b""):
    done = subprocess.run([UNPEND, "explain", *map(str, arguments)], input=given, capture_output=True, timeout=60)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def test_text_for_one_pod():
    status, out, _ = explain(incident("router-selector"), "--pod", "shop/router-1-deploy")
    assert status == 1
    for words in ("0/4 nodes: 4 MatchNodeSelector, 1 NodeUnschedulable", "pending for 40 min", "region=infra", "(✕)"):
        assert words in out


def test_json_from_yaml():
    _, out, _ = explain(DATA / "inputs" / "get.yaml", "-o", "json", "--detail")
    entry = json.loads(out)["pods"]["shop/checkout-1"]
    assert entry["rejected"] == {
        "TaintToleration": ["worker-1", "worker-2"],
        "NodeResourcesFit": ["worker-1", "worker-2", "worker-3"],
    }
    assert entry["message"] == entry["recorded"]


@pytest.mark.parametrize(
    ("options", "status", "pods"),
    [
        ([], 1, ["default/big", "shop/small"]),
        (["-n", "shop"], 0, ["shop/small"]),
        (["-n", "shop", "-A"], 1, ["default/big", "shop/small"]),
        (["-l", "app=x"], 1, ["default/big"]),
        (["-l", "app=none"], 0, []),
        (["--pod", "small"], 0, ["shop/small"]),
    ],
)
def test_choice_of_pods_and_exit_status(options, status, pods):
    code, out, _ = explain("-", "-o", "json", *options, given=CLUSTER)
    assert (code, list(json.loads(out)["pods"])) == (status, pods)
    assert explain("-", *options, given=CLUSTER)[0] == status


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.json"], "Cannot read absent.json: No such file"),
        (["-", "--pod", "default/bog"], "Did you mean default/big?"),
        (["-", "--pod", "b"], "Did you mean default/big?"),
        (["-", "-l", "a in"], "Bad selector"),
        (["-", "--kubernetes-version", "new"], "such as 1.32"),
        (["-", "-o", "xml"], "xml"),
    ],
)
def test_bad_input_exits_with_2_and_a_cause(arguments, cause):
    status, out, err = explain(*arguments, given=CLUSTER)
    assert (status, out) == (2, "")
    assert cause in err
    assert "Traceback" not in err


@pytest.mark.parametrize("output", ["text", "json"])
def test_escapes_and_markup_stay_text(output):
    evil = "\x1b]0;owned\x07\x9b31m[bold]x[/oops]"
    recorded = {"conditions": [{"type": "PodScheduled", "status": "False", "message": evil}]}
    cluster = as_json(
        node(evil, taints=[taint("k", evil)]), pod(evil, nodeSelector={"k": evil}, status=recorded), pod("b", on="\x1b")
    )
    status, out, err = explain("-", "-o", output, given=cluster)
    assert status == 1
    assert "[bold]x[/oops]" in out
    assert not set(out + err) & set("\x1b\x07\x9b")


def test_explain_starts_no_django():
    command = [sys.executable, "-X", "importtime", UNPEND, "explain", incident("router-selector")]
    imported = subprocess.run(command, capture_output=True, text=True).stderr
    assert "scheduling.engine" in imported
    assert not [name for name in ("django", "celery", "kubernetes") if f" {name}" in imported]


def test_the_domain_never_imports_the_web_app():
    modules = [".".join(path.relative_to(ROOT).with_suffix("").parts) for path in (ROOT / "scheduling").rglob("*.py")]
    script = f"import sys, {', '.join(modules)}; print(sorted({{'django', 'webapp'}} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


@pytest.mark.parametrize(("replicas", "status"), [(4, 0), (5, 1)])
def test_a_manifest_on_standard_input_is_a_gate(tmp_path, replicas, status):
    (tmp_path / "cluster").write_bytes(CLUSTER)
    manifest = json.dumps(workload(replicas=replicas)).encode()
    assert explain(tmp_path / "cluster", "-", "--manifests-only", given=manifest)[0] == status


def test_a_message_gets_the_same_reading_from_both_commands():
    message = b"0/2 nodes are available: 2 Insufficient cpu."
    decoded = json.loads(
        subprocess.check_output([UNPEND, "decode", "-o", "json"], input=message.decode().encode("utf-16"))
    )
    assert (decoded["nodes"], decoded["reasons"][0]["plugin"]) == (2, "NodeResourcesFit")
    status, out, _ = explain("-", "-o", "json", given=message)
    assert (status, json.loads(out)["decoded"]) == (1, decoded)


@pytest.mark.parametrize(("options", "status"), [([], 1), (["--manifests-only"], 2)])
def test_the_gate_does_not_pass_a_manifest_that_it_could_not_read(tmp_path, options, status):
    (tmp_path / "cluster").write_bytes(as_json(node("a")))
    assert explain(tmp_path / "cluster", "-", *options, given=json.dumps(workload(cpu="8 cores")).encode())[0] == status
