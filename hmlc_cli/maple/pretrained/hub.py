"""Find a pretrained model's files: in a folder, in the Hugging Face cache, or by downloading them."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hmlc_cli.errors import HmlcError

WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
_SMALL_FILES = ["*.json", "*.txt", "*.model"]
_OTHER_RUNTIMES = ["onnx/*", "openvino/*"]


@contextmanager
def loading(what: str, remedy: str) -> Iterator[None]:
    """Turn whatever a library raises at a damaged or unsuitable model into one error."""
    try:
        yield
    except (HmlcError, MemoryError):
        raise
    except Exception as error:
        raise HmlcError(f"cannot load {what} ({' '.join(str(error).split())[:200]}); {remedy}") from error


def backbone_folder(name: str) -> Path:
    """The folder that holds `config.json` and the weights of a timm name, repository or local path."""
    folder = _find(name, "backbone", _timm_repository, f"--backbone {name}")
    if folder.name.removesuffix(".index.json") in (*WEIGHT_FILES, "config.json"):
        folder = folder.parent
    if not ((folder / "config.json").is_file() and weight_files(folder)):
        raise HmlcError(
            f"backbone {name}: not a saved model; name a folder with config.json and model.safetensors "
            "(or all of its shards), as transformers' save_pretrained or timm's save_for_hf writes"
        )
    return folder


def weight_files(folder: Path) -> list[Path]:
    """A checkpoint's one file, or all of its shards; none if any is absent."""
    for name in WEIGHT_FILES:
        files, index = [folder / name], folder / f"{name}.index.json"
        if index.is_file() and not files[0].is_file():
            with loading(str(index), "fetch or save it again"):
                shards = set(json.loads(index.read_bytes())["weight_map"].values())
                files = [folder / Path(shard).name for shard in sorted(shards)]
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
    return _find(name, "text model", "sentence-transformers/{}".format, name)


def fetch_model(name: str) -> Path:
    """Where a backbone or a text model is, after downloading it if need be."""

    def in_full(short: str) -> str:
        import timm

        return _timm_repository(short) if timm.is_model(short) else f"sentence-transformers/{short}"

    return _find(name, "model", in_full, name, complete=True)


def _find(name: str, what: str, in_full: Callable[[str], str], flag: str, complete: bool = False) -> Path:
    """A local path, or a repository's folder. `in_full` gives the repository that a short name means."""
    if (path := Path(name).expanduser()).exists():
        return path
    if name.startswith(("/", ".", "~")) or name.count("/") > 1:
        raise HmlcError(f"{what} {name}: no such file or folder; check the path")
    repository = name.removeprefix("hf-hub:").removeprefix("hf_hub:")
    return _snapshot(repository if "/" in repository else in_full(name), f"{what} {name!r}", flag, complete)


def _is_whole(folder: Path) -> bool:
    """A sentence-transformers model may keep its weights in subfolders."""
    return any(map(weight_files, [folder, *folder.glob("0_*")]))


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


def _snapshot(repository: str, what: str, flag: str, complete: bool) -> Path:
    """Prefer the cache, so that a node without a network never waits for one.

    `complete` asks the hub first, which finishes a download that was cut short.
    """
    from huggingface_hub import constants, snapshot_download, try_to_load_from_cache
    from huggingface_hub.utils import disable_progress_bars

    cause, cached = "it has no PyTorch weights", None
    try:
        for name in ("config.json", "modules.json"):
            file = try_to_load_from_cache(repository, name)
            if isinstance(file, str) and _is_whole(Path(file).parent):
                cached = Path(file).parent
        if cached and not complete:
            return cached
        if not os.isatty(2):
            disable_progress_bars()
        for weights in ("*.safetensors", "*pytorch_model*.bin"):
            wanted = [*_SMALL_FILES, weights]
            folder = snapshot_download(repository, allow_patterns=wanted, ignore_patterns=_OTHER_RUNTIMES)
            if _is_whole(Path(folder)):
                return Path(folder)
    except Exception as error:  # the hub client raises its HTTP library's errors as well as its own
        cause = "HF_HUB_OFFLINE is set" if constants.HF_HUB_OFFLINE else str(error).strip().partition("\n")[0]
    if cached:
        return cached
    raise HmlcError(
        f"{what} is not in the cache ({constants.HF_HUB_CACHE}) and cannot be downloaded: {cause}.\n"
        f"Check the name, run `hmlc fetch {flag}` where there is a network (same HF_HOME), or give a folder."
    )


def is_image_text(name: str) -> bool:
    """Whether a backbone's config describes a text tower, which is quicker than loading it to see."""
    return b'"text_config"' in (backbone_folder(name) / "config.json").read_bytes()
