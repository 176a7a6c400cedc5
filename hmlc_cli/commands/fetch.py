"""`hmlc fetch`."""

from pathlib import Path

from hmlc_cli.commands.common.options import argument, option
from hmlc_cli.errors import HmlcError
from hmlc_cli.maple.settings import BACKBONE_HELP, Input, Preset, resolve_settings


def command(
    names: list[str] | None = argument(None, "Backbones, text models, or wordnet.", "[NAMES]..."),
    backbone: str | None = option(None, BACKBONE_HELP, "NAME_OR_PATH"),
    text_model: str | None = option(None, "A sentence-transformers model.", "NAME"),
    preset: Preset | None = option(None, "Fetch the models that this preset uses."),
    input: Input | None = option(None, "Fetch the presets' models for this. Default: images."),
    config: str | None = option(None, "Fetch the models that this train-maple config uses.", "YAML"),
) -> None:
    """Download pretrained models and WordNet, for nodes with no network.

    With no arguments it gets what training on images needs by default, and WordNet. Models go to the Hugging
    Face cache (HF_HOME) and WordNet to NLTK's (NLTK_DATA), which the compute nodes must share. What is
    already there is not downloaded again. It prints each name and its folder.

    Examples:
      hmlc fetch --preset fast
      hmlc fetch facebook/dinov2-small all-mpnet-base-v2 wordnet
    """
    wanted = [*(names or ()), backbone, text_model]
    everything = not (any(wanted) or preset or config or input)
    if everything or preset or config or input:
        flags = {"preset": preset, "input": input, "backbone": backbone, "text_model": text_model}
        for has_gpu in (True, False):  # a config that names no preset may run with a GPU or without
            settings = resolve_settings(config, flags, has_gpu)
            embeds_names = settings.has_tokens and settings.input == "images"
            wanted += [settings.backbone, settings.text_model if embeds_names else None]
    failures = []
    for name in dict.fromkeys([*wanted, "wordnet" if everything else None]):
        try:
            if name and name != "random":
                print(f"{name}\t{_fetch(name)}", flush=True)
        except HmlcError as error:
            failures.append(str(error))
    if failures:
        raise HmlcError("\n".join(failures))


def _fetch(name: str) -> Path:
    if name.lower() == "wordnet":
        from hmlc_cli.hierarchy.wordnet.database import fetch_wordnet

        return fetch_wordnet()
    from hmlc_cli.maple.launch.devices import require_extra
    from hmlc_cli.maple.pretrained.hub import fetch_model

    require_extra()
    return fetch_model(name)
