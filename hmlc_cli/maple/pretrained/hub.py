"""Find a pretrained model's files: in a folder, in the Hugging Face cache, or by downloading them."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path

from hmlc_cli.errors import HmlcError

WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
_SMALL_FILES = ["*.json", "*.txt", "*.model"]
_OTHER_RUNTIMES = ["onnx/*", "openvino/*"]


def backbone_folder(name: str) -> Path:
    """The folder that holds `config.json` and the weights of a timm name, repository or local path."""
    path = Path(name).expanduser()
    if path.exists():
        folder = path if path.is_dir() else path.parent
        named = path.is_dir() or path.name.removesuffix(".index.json") in (*WEIGHT_FILES, "config.json")
        if not _has_backbone(folder) or not named:
            raise HmlcError(
                f"backbone {name}: not a saved model; name a folder with config.json and model.safetensors "
                "(or all of its shards), as transformers' save_pretrained or timm's save_for_hf writes"
            )
        return folder
    _refuse_missing_path(name, "backbone")
    repository = _without_scheme(name)
    if "/" not in repository:
        repository = _timm_repository(name)
    return _snapshot(repository, _has_backbone, f"backbone {name!r}", f"--backbone {name}")


def weight_files(folder: Path) -> list[Path]:
    """A checkpoint's one file, or all of its shards; none if any is absent."""
    for name in WEIGHT_FILES:
        files, index = [folder / name], folder / f"{name}.index.json"
        if index.is_file() and not files[0].is_file():
            try:
                shards = set(json.loads(index.read_bytes())["weight_map"].values())
                files = [folder / Path(shard).name for shard in sorted(shards)]
            except (ValueError, KeyError, TypeError, AttributeError):
                raise HmlcError(f"{index} does not list its shards; fetch or save it again") from None
        if all(file.is_file() for file in files):
            return files
    return []


def weights_digest(folder: Path) -> str:
    """Identifies a backbone's weights."""
    digest = hashlib.sha256()
    for path in weight_files(folder):
        with open(path, "rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()[:16]


def timm_architecture(name: str) -> str | None:
    """The architecture that a backbone's name asks for, if it is a timm name."""
    return None if "/" in name or Path(name).expanduser().exists() else name.partition(".")[0]


def text_model_folder(name: str) -> Path:
    """The folder of a sentence-transformers model, given its short name, repository or local path."""
    path = Path(name).expanduser()
    if path.is_dir():
        return path
    _refuse_missing_path(name, "text model")
    repository = name if "/" in name else f"sentence-transformers/{name}"
    return _snapshot(repository, _has_weights, f"text model {name!r}", f"--text-model {name}")


def fetch_model(name: str) -> Path:
    """Where a backbone or a text model is, after downloading it if need be."""
    path = Path(name).expanduser()
    if path.exists():
        return path
    _refuse_missing_path(name, "model")
    repository = _without_scheme(name)
    if "/" not in repository:
        import timm

        repository = _timm_repository(name) if timm.is_model(name) else f"sentence-transformers/{name}"
    return _snapshot(repository, _has_weights, f"model {name!r}", name, complete=True)


def _without_scheme(name: str) -> str:
    return name.removeprefix("hf-hub:").removeprefix("hf_hub:")


def _has_backbone(folder: Path) -> bool:
    return (folder / "config.json").is_file() and bool(weight_files(folder))


def _has_weights(folder: Path) -> bool:
    return any(folder.glob("*.json")) and any([*folder.glob("**/*.safetensors"), *folder.glob("**/*.bin")])


def _refuse_missing_path(name: str, what: str) -> None:
    if name.startswith(("/", ".", "~")) or name.count("/") > 1:
        raise HmlcError(f"{what} {name}: no such file or folder; check the path")


def _timm_repository(name: str) -> str:
    import timm

    try:
        config = timm.get_pretrained_cfg(name) if timm.is_model(name) else None
    except RuntimeError:  # a known architecture with an unknown tag
        config = None
    if config is None or not config.hf_hub_id:
        raise HmlcError(
            f"backbone {name!r} is neither a pretrained timm model nor a path; give a timm name such as "
            "vit_base_patch16_224, a repository such as facebook/dinov2-small, or a folder"
        )
    return config.hf_hub_id


def _snapshot(
    repository: str, is_whole: Callable[[Path], bool], what: str, flag: str, complete: bool = False
) -> Path:
    """Prefer the cache, so that a node without a network never waits for one.

    `complete` asks the hub first, which finishes a download that was cut short.
    """
    from huggingface_hub import constants, snapshot_download, try_to_load_from_cache
    from huggingface_hub.utils import disable_progress_bars

    cause, cached = "it has no PyTorch weights", None
    try:
        for name in ("config.json", "modules.json"):
            file = try_to_load_from_cache(repository, name)
            if isinstance(file, str) and is_whole(Path(file).parent):
                cached = Path(file).parent
        if cached and not complete:
            return cached
        if not os.isatty(2):
            disable_progress_bars()
        for weights in ("*.safetensors", "*pytorch_model*.bin"):
            wanted = [*_SMALL_FILES, weights]
            folder = Path(
                snapshot_download(repository, allow_patterns=wanted, ignore_patterns=_OTHER_RUNTIMES)
            )
            if is_whole(folder):
                return folder
    except Exception as error:  # the hub client raises its HTTP library's errors as well as its own
        cause = "HF_HUB_OFFLINE is set" if constants.HF_HUB_OFFLINE else _cause(error)
    if cached:
        return cached
    raise HmlcError(
        f"{what} is not in the cache ({constants.HF_HUB_CACHE}) and cannot be downloaded: {cause}.\n"
        f"Check the name, run `hmlc fetch {flag}` where there is a network (same HF_HOME), or give a folder."
    )


def _cause(error: BaseException) -> str:
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403, 404):
        return f"the hub has no such repository, or it needs a token (HTTP {status})"
    if error.__cause__ is not None:
        return _cause(error.__cause__)
    return (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")


def is_image_text(name: str) -> bool:
    """Whether a backbone's config describes a text tower, which is quicker than loading it to see."""
    return b'"text_config"' in (backbone_folder(name) / "config.json").read_bytes()
