"""The chart, installed into a real API server whose controllers make the pods. No node runs them."""

import json
import secrets
import ssl

import pytest
import trustme
import yaml

from app.sandbox import free_port
from deploy.checks.programs import NAMESPACE, call, helm, render
from tests.cluster import CLASSIC_RULES, wait_for
from tests.production.queries import ALERTS, DASHBOARDS

NEEDS = ["helm", "etcd", "kube-apiserver", "kube-controller-manager"]
OPTIONS = {
    "rules": CLASSIC_RULES.read_text(),
    "secrets": {"CARDWATCH_SSL_CA_LOCATION": {"name": "kafka-cluster-ca-cert", "key": "ca.crt"}},
    "worker": {"replicas": 3, "memoryMB": 2048, "storage": {"className": "fast"}, "nodeSelector": {"disk": "ssd"}},
    "monitoring": {"dashboards": True},
}
MONITORING = {"serviceMonitor": True, "prometheusRule": True, "dashboards": True, "runbookUrl": "https://wiki.example"}


@pytest.fixture
def api(spawn, tmp_path):
    """Return a function that calls the API server. Its kubeconfig is in `tmp_path`."""
    authority, token, tls = trustme.CA(), secrets.token_hex(), ssl.create_default_context()
    authority.configure_trust(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem := tmp_path / "server.pem")
    (tmp_path / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    etcd, peer, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
    url = f"https://127.0.0.1:{port}"
    kubeconfig = {
        "clusters": [{"name": "check", "cluster": {"server": url, "certificate-authority": "ca.pem"}}],
        "users": [{"name": "check", "user": {"token": token}}],
        "contexts": [{"name": "check", "context": {"cluster": "check", "user": "check"}}],
        "current-context": "check",
    }
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(kubeconfig))

    spawn(
        "etcd", "etcd", f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}", f"--listen-peer-urls={peer}"
    )
    server = spawn(
        "apiserver",
        *("kube-apiserver", f"--etcd-servers={etcd}", "--bind-address=127.0.0.1", f"--secure-port={port}"),
        *("--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24"),
        *(f"--tls-cert-file={pem}", f"--tls-private-key-file={pem}", "--token-auth-file=tokens.csv"),
        *(f"--service-account-key-file={pem}", f"--service-account-signing-key-file={pem}"),
        *(f"--service-account-issuer={url}", "--authorization-mode=RBAC"),
    )
    server.wait_until(lambda: call(f"{url}/readyz", token=token, tls=tls)[0] == 200, "start")
    spawn(
        "controllers",
        *("kube-controller-manager", "--kubeconfig=kubeconfig", "--secure-port=0", "--leader-elect=false"),
        "--controllers=serviceaccount,statefulset,deployment,replicaset",
    )
    return lambda path, body=None: call(url + path, body, token=token, tls=tls)


@pytest.mark.parametrize("values", [{}, OPTIONS, {"monitoring": MONITORING}, {"desk": {"enabled": False}}])
def test_the_chart_lints(values):
    assert "0 chart(s) failed" in helm("lint", "--strict", values=values)


def test_its_pods_are_admitted_at_the_restricted_level(api, tmp_path):
    restricted = {"name": NAMESPACE, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
    assert api("/api/v1/namespaces", {"metadata": restricted})[0] == 201
    pods = f"/api/v1/namespaces/{NAMESPACE}/pods"

    def names():
        return sorted(pod["metadata"]["name"] for pod in json.loads(api(pods)[1])["items"])

    for values, count in ({}, 3), (OPTIONS, 3 + 4):
        release = f"cardwatch{count}"
        helm("install", f"--kubeconfig={tmp_path / 'kubeconfig'}", release, values=values)
        wait_for(lambda: len(names()) == count, what=f"the pods of {release}")  # noqa: B023

    assert "cardwatch7-worker-2" in names()
    status, text = api(pods, {"metadata": {"name": "lax"}, "spec": {"containers": [{"name": "lax", "image": "lax"}]}})
    assert status == 403
    assert "violates PodSecurity" in text


def test_the_memory_limit_follows_the_setting():
    [worker] = render(OPTIONS)["StatefulSet", "cardwatch-worker"]["spec"]["template"]["spec"]["containers"]

    assert {"name": "CARDWATCH_MEMORY_MB", "value": "2048"} in worker["env"]
    assert worker["resources"]["limits"] == {"memory": "2560Mi"}
    with pytest.raises(AssertionError, match="in place of CARDWATCH_MEMORY_MB"):
        render({"worker": {"settings": {"CARDWATCH_MEMORY_MB": 4096}}})


def test_new_rules_restart_no_pod():
    before, after = render(OPTIONS), render(OPTIONS | {"rules": "rules: {}"})

    assert [name for name in before if before[name] != after[name]] == [("ConfigMap", "cardwatch-worker-rules")]


def test_monitoring_carries_the_shared_files_and_selects_each_pod_once():
    manifests = render({"monitoring": MONITORING})

    rules = [rule for group in manifests["PrometheusRule", "cardwatch"]["spec"]["groups"] for rule in group["rules"]]
    assert [rule["expr"] for rule in rules] == [alert["expr"] for alert in ALERTS.values()]
    assert all(rule["annotations"]["runbook_url"].startswith("https://wiki.example#") for rule in rules)
    assert [json.loads(text) for text in manifests["ConfigMap", "cardwatch-dashboards"]["data"].values()] == DASHBOARDS
    services = {name: each["metadata"]["labels"] for (kind, name), each in manifests.items() if kind == "Service"}
    for monitor, service in ("cardwatch-worker", "cardwatch-worker-pods"), ("cardwatch-desk", "cardwatch-desk"):
        wanted = manifests["ServiceMonitor", monitor]["spec"]["selector"]["matchLabels"]
        assert [name for name, labels in services.items() if wanted.items() <= labels.items()] == [service]
