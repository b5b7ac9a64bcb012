"""One cluster in each of the forms that users bring. A form is bytes, or a dict of paths to bytes."""

import io
import json
import tarfile
import zipfile
from itertools import groupby

import yaml

PLURALS = {
    "PersistentVolume": "pvs",
    "PersistentVolumeClaim": "pvcs",
    "StorageClass": "storageClasses",
    "PriorityClass": "priorityClasses",
}
LOG = b'{"level": "info", "password": "s3cret"}\nkind: Pod\n\xff\xfe not even text'


def _json(value):
    return json.dumps(value, indent=2).encode()


def _yaml(value):
    return yaml.dump(value, Dumper=yaml.CSafeDumper).encode()


def _plural(kind):
    return PLURALS.get(kind, kind.lower() + "s")


def _grouped(items):
    def key(item):
        return item["kind"], item["metadata"].get("namespace", "")

    return [(kind, namespace, list(group)) for (kind, namespace), group in groupby(sorted(items, key=key), key)]


def _kindless(items):
    return [{key: value for key, value in item.items() if key not in ("kind", "apiVersion")} for item in items]


def _typed(kind, items):
    return {"kind": f"{kind}List", "apiVersion": items[0]["apiVersion"], "items": _kindless(items)}


def dump_file(items):
    logs = (
        b"==== START logs for container c of pod a/b ====\n" + LOG + b"==== END logs for container c of pod a/b ====\n"
    )
    lists = (_json(_typed(kind, group)) + b"\n" + logs for kind, _, group in _grouped(items))
    return b"".join(lists) + b"Cluster info dumped to standard output\n"


def dump_folder(items):
    files = {
        f"dump/{ns}/{_plural(kind)}.json".replace("//", "/"): _json(_typed(kind, group))
        for kind, ns, group in _grouped(items)
    }
    return files | {"dump/shop/a-pod/logs.txt": LOG}


def troubleshoot(items):
    files = {
        "b/cluster-resources/pods/logs/shop/p/c.log": LOG,
        "b/version.yaml": b"apiVersion: troubleshoot.sh/v1beta2\nkind: SupportBundle\n",
    }
    for kind, namespace, group in _grouped(items):
        # Old bundles hold bare arrays of objects that do not name their kind.
        old = kind in ("Node", "Pod", "PersistentVolume")
        files[f"b/cluster-resources/{_plural(kind)}{namespace and '/' + namespace}.json"] = _json(
            _kindless(group) if old else _typed(kind, group)
        )
    longhorn = [{"apiVersion": "longhorn.io/v1beta2", "kind": "Node", "metadata": {"name": "not-a-node"}}]
    return files | {
        "b/cluster-resources/custom-resources/nodes.longhorn.io/x.json": _json(longhorn),
        "b/cluster-resources/pods-errors.json": b'["forbidden"]',
    }


def must_gather(items):
    files = {"image/timestamp": b"2026-01-01 00:00:00", "image/event-filter.html": b"<html></html>"}
    for kind, namespace, group in _grouped(items):
        if namespace:
            files[f"image/namespaces/{namespace}/core/{kind.lower()}s.yaml"] = b"---\n" + _yaml(
                {"kind": f"{kind}List", "items": group}
            )
        for item in group if kind == "Pod" or not namespace else ():
            name = item["metadata"]["name"]
            place = f"namespaces/{namespace}/pods/{name}" if namespace else f"cluster-scoped-resources/core/{kind}s"
            files[f"image/{place}/{name}.yaml"] = _yaml(item)
    return files


def velero(items):
    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "s", "namespace": "shop"},
        "stringData": {"a": "s3cret"},
    }
    return {
        f"resources/{kind.lower()}s/{copy}{'namespaces/' + ns if ns else 'cluster'}/"
        f"{item['metadata']['name']}.json": _json(item)
        for kind, ns, group in _grouped([*items, secret])
        for item in group
        for copy in ("", "v1-preferredversion/")
    }


def simulator(items):
    export = {"pvs": None, "schedulerConfig": None}
    for kind, _, group in _grouped(items):
        export[_plural(kind)] = (export.get(_plural(kind)) or []) + _kindless(group)
    return _json(export)


def appended_yaml(items):
    return b"".join(_yaml({"apiVersion": "v1", "kind": "List", "items": group}) for _, _, group in _grouped(items))


def from_chat(items):
    return b"```yaml\n$ kubectl get all -A -o yaml\n" + appended_yaml(items) + b"```\n"


FORMS = [dump_file, dump_folder, troubleshoot, must_gather, velero, simulator, appended_yaml, from_chat]


def as_tar(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return packed.getvalue()


def as_zip(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()
