"""Throwaway Google credentials, and a loopback GCP that serves given rows."""

import json
from functools import cache

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from gpuradar.demo.server import Response, Server
from tests.support import sample_gcp as sample
from tests.support.provider_suite import collect

PROJECT = "sample-project"
AUDIENCE = "//iam.googleapis.com/projects/123456/locations/global/workloadIdentityPools/gpuradar/providers/aws"


@cache
def private_key():
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return key.private_bytes(*form).decode()


def service_account_key(**changes):
    """The text of a key file, for GCP_CREDENTIALS_JSON. Its key is made in this process and opens nothing."""
    info = {
        "type": "service_account",
        "project_id": PROJECT,
        "private_key_id": "0" * 40,
        "private_key": private_key(),
        "client_email": f"gpuradar@{PROJECT}.iam.gserviceaccount.com",
        "token_uri": "https://oauth2.googleapis.com/token",
    }
    return json.dumps(info | changes, indent=2)


def federation_config(source="http://127.0.0.1:9", **changes):
    """In the form that `gcloud iam workload-identity-pools create-cred-config --aws` writes; `source` stands for EC2's
    metadata address."""
    info = {
        "type": "external_account",
        "audience": AUDIENCE,
        "subject_token_type": "urn:ietf:params:aws:token-type:aws4_request",
        "token_url": "https://sts.googleapis.com/v1/token",
        "credential_source": {
            "environment_id": "aws1",
            "region_url": f"{source}/latest/meta-data/placement/availability-zone",
            "url": f"{source}/latest/meta-data/iam/security-credentials",
            "regional_cred_verification_url": "https://sts.{region}.amazonaws.com?Action=GetCallerIdentity&Version=2011-06-15",
        },
    }
    return json.dumps(info | changes)


def machine(name, cpu, memory, **fields):
    return {"name": name, "guestCpus": cpu, "memoryMb": int(memory * 1024), **fields}


def listing(skus, machines, accelerators=None):
    """A route for these SKUs, and machine and accelerator types by zone, in pages of Google's sizes."""

    def page(request, rows, size):
        start = int(request.query.get("pageToken", 0))
        return rows[start : start + size], str(start + size) if start + size < len(rows) else ""

    pairs = {
        kind: [(zone, row) for zone, rows in by_zone.items() for row in rows]
        for kind, by_zone in (("machineTypes", machines), ("acceleratorTypes", accelerators or {}))
    }

    def route(request):
        kind = request.path.rpartition("/")[2]
        if kind == "skus":
            rows, token = page(request, skus, 5000)
            return Response({"skus": rows, "nextPageToken": token})
        if not pairs.get(kind):
            return sample.answer(request, {})
        rows, token = page(request, pairs[kind], 500)
        items = {}
        for zone, row in rows:
            items.setdefault(f"zones/{zone}", {kind: []})[kind].append(row)
        return Response({"items": items} | ({"nextPageToken": token} if token else {}))

    return route


def look(*routes, after=None, secrets=None, **options):
    """One collection from `routes`, and from the sample for what they do not answer."""
    with Server(*routes, lambda request: sample.answer(request, {})) as server:
        secrets = {"GCP_CREDENTIALS_JSON": service_account_key()} if secrets is None else secrets
        return collect(server, "gcp", after, secrets=secrets, **options)


def prices(run, name, variant=""):
    """By zone and market."""
    offers = (o for o in run.verdict.offers if (o.instance_name, o.variant) == (name, variant))
    return {(offer.zone, offer.market): offer.price for offer in offers}
