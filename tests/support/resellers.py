"""Made-up rows in the shapes of the resellers' APIs."""

from gpuradar.demo.server import Response


def shade(cloud, name, cents, *stock, **configuration):
    return {
        "cloud": cloud,
        "shade_instance_type": name,
        "hourly_price": cents,
        "configuration": {"vcpus": 16, "memory_in_gb": 128, **configuration},
        "availability": list(stock or [place("desmoines-usa-1")]),
    }


def place(region, available=True, **more):
    return {"region": region, "available": available, **more}


def shadeform(rows):
    return lambda request: Response({"instance_types": rows}) if "shadeform" in request.path else None


def prime_item(provider, cloud_id, count, price, **more):
    return {
        "cloudId": cloud_id,
        "provider": provider,
        "gpuType": "H100_80GB",
        "socket": "SXM5",
        "gpuCount": count,
        "dataCenter": "FIN-01",
        "country": "FI",
        "stockStatus": "Available",
        "vcpu": None,
        "prices": {"onDemand": price, "currency": "USD"},
        **more,
    }


def prime(machines, clusters=()):
    def route(request):
        rows = list(machines if request.path.endswith("/gpus") else clusters)
        return Response({"items": rows, "totalCount": len(rows)}) if "primeintellect" in request.path else None

    return route
