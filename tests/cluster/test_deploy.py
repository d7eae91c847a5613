"""The recipes of deploy/, and object storage."""

import gzip
import json
import os
import shlex
from importlib.resources import files

import jsonschema
import numpy as np
import pytest
import xarray
import yaml

import gbp_dist as gd
from gbp_dist.writers import write_screen
from tests.cluster.processes import DEPLOY, environment, finished


def recipe(name):
    return yaml.safe_load((DEPLOY / name).read_text())


def strict(schema):
    """The schema, refusing the unknown fields that Kubernetes would drop in silence."""
    if not isinstance(schema, dict):
        return schema
    closed = (
        {"additionalProperties": False} if schema.get("type") == "object" and "properties" in schema else {}
    )
    return closed | {key: strict(value) for key, value in schema.items()}


def test_the_rayjob_fits_the_kuberay_schema(reference):
    definition = yaml.load(
        gzip.decompress((reference / "ray.io_rayjobs.yaml.gz").read_bytes()), yaml.CSafeLoader
    )
    (schema,) = (v["schema"]["openAPIV3Schema"] for v in definition["spec"]["versions"] if v["name"] == "v1")
    job, validator = recipe("rayjob.yaml"), jsonschema.Draft4Validator(strict(schema))
    validator.validate(job)
    cluster = job["spec"]["rayClusterSpec"]
    assert cluster["authOptions"] == {"mode": "token"}
    assert f"ray=={cluster['rayVersion']}" in (DEPLOY.parent / "constraints.txt").read_text().split()
    cluster["enableAutoscaling"] = True
    assert not validator.is_valid(job)


@pytest.mark.parametrize("name", ["ray-aws.yaml", "ray-gcp.yaml"])
def test_the_launcher_files_fit_rays_schema(name):
    schema = json.loads((files("ray") / "autoscaler/ray-schema.json").read_text())
    jsonschema.validate(config := recipe(name), schema)
    assert config["auth_mode"] == "token" and config["provider"]["use_internal_ips"]
    assert "0.0.0.0" not in str(config)


def test_googles_spot_workers_leave_no_disk_and_do_not_share_the_heads_account():
    worker = recipe("ray-gcp.yaml")["available_node_types"]["spot"]["node_config"]
    assert worker["scheduling"] == {"provisioningModel": "SPOT", "instanceTerminationAction": "DELETE"}
    assert all(disk["autoDelete"] for disk in worker["disks"])
    assert [account["email"].partition("@")[0] for account in worker["serviceAccounts"]] == [
        "my-worker-account"
    ]


def test_the_rayjobs_command_runs_as_a_ray_job_on_s3(ray_cluster, s3, halves, tmp_path):
    write_screen(halves.screen, tmp_path / "screen.h5ad")
    s3.put_file(tmp_path / "screen.h5ad", "my-bucket/screen.h5ad")
    variables = {name: environment()[name] for name in ("PATH", "AWS_ENDPOINT_URL")}
    submit = "ray", "job", "submit", "--address", f"http://{ray_cluster.webui_url}"
    command = shlex.split(recipe("rayjob.yaml")["spec"]["entrypoint"])
    log = finished(*submit, "--runtime-env-json", json.dumps({"env_vars": variables}), "--", *command)
    expected = gd.predict(screen=tmp_path / "screen.h5ad", method="scl-nn").to_numpy()
    assert gd.open_result("s3://my-bucket/run.zarr").to_numpy().tobytes() == expected.tobytes()
    assert np.array_equal(xarray.open_zarr("s3://my-bucket/run.zarr", consolidated=False).scores, expected)
    stored = b"".join(s3.cat(s3.find("my-bucket/run.zarr")).values())
    for secret in (os.environ["AWS_SECRET_ACCESS_KEY"], os.environ["AWS_ACCESS_KEY_ID"]):
        assert secret not in log and secret.encode() not in stored


@pytest.mark.usefixtures("small_tiles")
def test_a_result_on_s3_is_mended_and_nothing_else_is_touched(s3, labels_file, run):
    s3.put_file(labels_file, "my-bucket/labels.csv")
    s3.pipe_file("my-bucket/mended.zarr.txt", b"mine")
    url = "s3://my-bucket/mended.zarr"
    command = "predict", "--labels", "s3://my-bucket/labels.csv", "--method", "oip", "--out"
    run(*command, url)
    s3.rm_file("my-bucket/mended.zarr/scores/c/1/1")
    assert "1 missing" in run("status", url, code=1).stdout
    assert "8 of 9 tiles are done" in run(*command, url).stderr
    assert "complete" in run("status", url, "--verify").stdout
    assert "is a file" in run(*command, f"{url}.txt", "--overwrite", code=2).stderr
    assert s3.cat_file("my-bucket/mended.zarr.txt") == b"mine"


def test_a_password_in_a_url_is_never_printed(s3, labels_file, run, monkeypatch):
    monkeypatch.setattr("gbp_dist.folder.PAUSES", ())
    out = "s3://someone:hunter2@my-bucket/secret.zarr"
    printed = run("predict", "--labels", labels_file, "--method", "oip", "--out", out, code=1).output
    assert "s3://my-bucket/secret.zarr" in printed and "hunter2" not in printed
