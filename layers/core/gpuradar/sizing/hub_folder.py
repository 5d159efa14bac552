"""A model's files on a Hugging Face hub."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from huggingface_hub import HfApi, RepoFile, constants, errors, get_session, hf_hub_url
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status, httpx  # type: ignore[attr-defined]

from gpuradar import endpoint
from gpuradar.errors import GpuradarError, InputError
from gpuradar.inputs.spelling import quoted
from gpuradar.sizing.folders import Folder

_TIMEOUT = 30
_NAME = re.compile(r"(?P<name>[^/@]+(?:/[^/@]+)?)(?:@(?P<revision>refs/\w+/[^/]+|[^/]+))?(?:/(?P<path>.+))?")
_PAGE = re.compile(r"(?P<name>[^/]+/[^/]+)(?:/(?:tree|blob|resolve)/(?P<revision>[^/]+)(?:/(?P<path>.+))?)?")
_LOG_IN = "set HF_TOKEN or run `hf auth login`"


class _Repository(NamedTuple):
    hub: str
    name: str
    commit: str | None  # every file is read at this one, in case the branch moves
    sizes: dict[str, int]


class HubFolder:
    def __init__(self, repository: _Repository, location: str, prefix: str = "") -> None:
        self._repository, self.location, self._prefix = repository, location, prefix
        below = {path[len(prefix) :]: size for path, size in repository.sizes.items() if path.startswith(prefix)}
        self.files = {path: size for path, size in sorted(below.items()) if "/" not in path}
        self.folders = sorted({path.partition("/")[0] for path in below if "/" in path})

    def read(self, name: str, start: int, length: int) -> bytes:
        if not length:
            return b""
        hub, model, commit, _ = self._repository
        url = hf_hub_url(model, self._prefix + name, revision=commit, endpoint=hub)
        headers = build_hf_headers() | {"range": f"bytes={start}-{start + length - 1}", "accept-encoding": "identity"}
        with (
            _explained(model, hub),
            get_session().stream("GET", url, headers=headers, timeout=_TIMEOUT, follow_redirects=True) as reply,
        ):
            hf_raise_for_status(reply)
            skip = 0 if reply.status_code == 206 else start  # a mirror may ignore the range, and is then cut off
            data = bytearray()
            for chunk in reply.iter_bytes():
                data += chunk
                if len(data) > skip + length:
                    break
        if len(data) < skip + length:
            raise GpuradarError(f"the hub sent only part of {self.location}/{name}. Try again.")
        return bytes(data[skip : skip + length])

    def child(self, name: str) -> Folder:
        return HubFolder(self._repository, f"{self.location}/{name}", f"{self._prefix}{name}/")


def open_model(text: str) -> tuple[Folder, str | None]:
    """The folder that `org/name`, `hf://org/name@revision/path` or a page of the hub names, and any file in it."""
    home = os.environ.get("HF_ENDPOINT", "").rstrip("/") or constants.ENDPOINT
    if text.lower().startswith(("http://", "https://")):
        if not text.startswith(f"{home}/"):
            raise InputError("that address is not on the hub. Write org/name, and set HF_ENDPOINT for another hub.")
        parts = _PAGE.fullmatch(urlsplit(text.removeprefix(home)).path.strip("/"))
    else:
        parts = _NAME.fullmatch(re.sub(r"(?i)^hf://(models/)?", "", text).rstrip("/"))
    if not parts:
        raise InputError(f"{quoted(text)} names no model. Write org/name or hf://org/name@revision.")
    name, revision, path = parts["name"], parts["revision"] and unquote(parts["revision"]), unquote(parts["path"] or "")
    hub = endpoint.route(home, endpoint.configured())
    with _explained(name, hub, revision):
        api = HfApi(hub)
        info = api.model_info(name, revision=revision, files_metadata=True, timeout=_TIMEOUT)
        sizes = {each.rfilename: each.size for each in info.siblings or () if isinstance(each.size, int)}
        if not sizes:  # some mirrors give sizes only in the tree
            tree = api.list_repo_tree(name, recursive=True, revision=info.sha or revision)
            sizes = {each.path: each.size for each in tree if isinstance(each, RepoFile)}
    location = f"hf://{name}" + (f"@{revision}" if revision else "")
    folder: Folder = HubFolder(_Repository(hub, name, info.sha or revision, sizes), location)
    steps = path.split("/") if path else []
    for index, step in enumerate(steps, 1):
        if step in folder.files and index == len(steps):
            return folder, step
        if step not in folder.folders:
            raise InputError(f"{folder.location} has no file or folder {quoted(step)}. Check the path.")
        folder = folder.child(step)
    return folder, None


@contextmanager
def _explained(name: str, hub: str, revision: str | None = None) -> Iterator[None]:
    """Gives each failure its remedy. The library's own words are left out, since they may hold a signed address."""
    model, offline = quoted(name), "Or give a local folder, a config.json or --params."
    try:
        yield
    except errors.HFValidationError:
        raise InputError(f"{model} is no folder or file here, and no name of a hub model. Write org/name.") from None
    except errors.GatedRepoError:
        raise InputError(f"{model} is gated. Accept its terms on its hub page, then {_LOG_IN}. {offline}") from None
    except errors.RevisionNotFoundError:
        raise InputError(f"{model} has no revision {quoted(revision)}. Name a branch, a tag or a commit.") from None
    except errors.OfflineModeIsEnabled:
        raise GpuradarError(f"HF_HUB_OFFLINE is set, so {model} cannot be looked up. Unset it. {offline}") from None
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        if isinstance(error, errors.RepositoryNotFoundError) or status == 404:
            raise InputError(
                f"{model} is no folder or file here, and the hub shows no such model. "
                f"Check the name or, if it is private, {_LOG_IN}."
            ) from None
        remedy = f"Check the token: {_LOG_IN}." if status in (401, 403) else "Try again later."
        raise GpuradarError(f"the hub answered {status} for {model}. {remedy} {offline}") from None
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError, TypeError, KeyError) as error:
        raise GpuradarError(
            f"{model} is no folder or file here, and the hub at {urlsplit(hub).hostname} gave no usable answer "
            f"({type(error).__name__}). Check the network and HF_ENDPOINT. {offline}"
        ) from None
