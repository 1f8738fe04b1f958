"""Running programs, Helm among them, and calling servers."""

import json
import subprocess
import urllib.error
import urllib.request

import yaml

from tests.production.queries import CHART

NAMESPACE = "fraud"


def run(*command, **options):
    ended = subprocess.run(command, capture_output=True, text=True, **options)
    assert ended.returncode == 0, ended.stdout[-3000:] + ended.stderr[-3000:]
    return ended.stdout


def helm(*arguments, values):
    required = {"image": {"repository": "cardwatch"}, "settings": {"CARDWATCH_BROKER": "kafka:9092"}}
    return run("helm", *arguments, CHART, f"--namespace={NAMESPACE}", "--values=-", input=json.dumps(required | values))


def render(values):
    """Return the chart's manifests by kind and name."""
    manifests = filter(None, yaml.safe_load_all(helm("template", "cardwatch", values=values)))
    return {(manifest["kind"], manifest["metadata"]["name"]): manifest for manifest in manifests}


def call(url, body=None, *, token=None, tls=None):
    """Return the status, which is 0 when nothing listens, and the text."""
    headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
    request = urllib.request.Request(url, None if body is None else json.dumps(body).encode(), headers)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls))
    try:
        with opener.open(request, timeout=10) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError:
        return 0, ""
