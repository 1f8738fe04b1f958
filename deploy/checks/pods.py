"""Runs a pod's container from the image's files with no container engine, which takes root.

It gets what its manifest asks for: command, environment, user, mounts and a read-only root. Each pod has a network
namespace of its own on one bridge, and a hosts file stands in for the cluster's DNS.
"""

import os
import re
from contextlib import ExitStack, contextmanager

from deploy.checks.programs import run

BRIDGE = "cardwatch0"
GATEWAY = "198.18.77.1"  # from the range that is set aside for tests of networks


@contextmanager
def network(names):
    """Make a namespace for each name, and yield their addresses."""
    addresses = {name: f"198.18.77.{number}" for number, name in enumerate(names, 2)}

    def ip(words):
        run("ip", *words.split())

    with ExitStack() as undo:
        ip(f"link add {BRIDGE} up type bridge")
        undo.callback(ip, f"link delete {BRIDGE}")
        ip(f"address add {GATEWAY}/24 dev {BRIDGE}")
        for number, (name, address) in enumerate(addresses.items()):
            ip(f"netns add {name}")
            undo.callback(ip, f"netns delete {name}")
            ip(f"link add {BRIDGE}-{number} up master {BRIDGE} type veth peer name eth0 netns {name}")
            undo.callback(ip, f"link delete {BRIDGE}-{number}")
            ip(f"-netns {name} address add {address}/24 dev eth0")
            ip(f"-netns {name} link set eth0 up")
        yield addresses


def pod_command(name, pod, image, directory, hosts, sources):
    """`sources` holds the contents of Secrets and ConfigMaps, by name and key. Volumes are made in `directory`."""
    [container] = pod["containers"]
    environ = image.environ | {each["name"]: each.get("value", name) for each in container["env"]}
    command = [re.sub(r"\$\((\w+)\)", lambda match: environ[match[1]], word) for word in container["command"]]
    user, group = pod["securityContext"]["runAsUser"], pod["securityContext"]["runAsGroup"]

    mounts = ["--ro-bind", image.root, "/", "--dev", "/dev", "--proc", "/proc", "--ro-bind", hosts, "/etc/hosts"]
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    for mount in container["volumeMounts"]:
        (folder := directory / name / mount["name"]).mkdir(parents=True)
        os.chown(folder, user, group)
        for path, text in _files(volumes.get(mount["name"], {}), sources).items():
            (folder / path).write_text(text)
        (image.root / mount["mountPath"].lstrip("/")).mkdir(parents=True, exist_ok=True)
        mounts += ["--ro-bind" if mount.get("readOnly") else "--bind", folder, mount["mountPath"]]
    return [
        *("ip", "netns", "exec", name, "bwrap", *mounts, "--chdir", "/", "--clearenv"),
        *(word for pair in environ.items() for word in ("--setenv", *pair)),
        *("setpriv", f"--reuid={user}", f"--regid={group}", "--clear-groups", "--bounding-set=-all", *command),
    ]


def _files(volume, sources):
    if "configMap" in volume:
        return sources[volume["configMap"]["name"]]
    secrets = [source["secret"] for source in volume.get("projected", {}).get("sources", [])]
    return {item["path"]: sources[secret["name"]][item["key"]] for secret in secrets for item in secret["items"]}
