"""The settings of a training run: a preset gives defaults, a YAML file overrides them, and flags win."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import TYPE_CHECKING, Any, Literal

from hmlc_cli.errors import HmlcError
from hmlc_cli.settings import parse, read_config, setting

if TYPE_CHECKING:
    from hmlc_cli.data.modelfile import ModelFile

Preset = Literal["full", "fast", "paper", "scaled"]
Input = Literal["images", "text"]
Gnn = Literal["sage", "gcn", "gat"]
Head = Literal["pooled", "linear", "attentive"]
Loss = Literal["adaptive", "level", "leaf", "bce"]
Rival = Literal["c-hmcnn", "himulcone", "hmi"]
Precision = Literal["auto", "fp32", "bf16", "fp16"]

SMALL_BACKBONE = "facebook/dinov2-small"
SMALL_TEXT_BACKBONE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
IMAGE_TEXT_BACKBONE = "google/siglip-base-patch16-224"
MOST_UNLABELLED = 2000
MOST_TOKENS, MOST_ATTENTIVE = 64, 1000  # classes
FEWEST_WHOLE_ROWS = 10  # to call a level single-label, where other rows know it only in part

BACKBONE_HELP = "A timm model, a transformers encoder of images or text, or a folder that holds one."
WHITE_LEVEL_HELP = "White, in 16-bit or floating-point images. Default: their type's largest, or 1."
PROMPT_HELP = "A caption with {} for a class's name, such as 'an aerial photo with {}.'"
UNLABELLED_HELP = (
    "Where labels are missing, keep the scores of up to N training images, to steady those of similar "
    f"ones. Default: {MOST_UNLABELLED} with the fast preset, else 0."
)


@dataclass(frozen=True)
class Settings:
    """All that decides a run's result, besides its data. The defaults are the paper's (appendix A.2)."""

    preset: Preset = setting("paper", "Default: full with a GPU, fast without.")
    input: Input = setting("images", "What the model reads. Default: the file's images, or else its text.")
    backbone: str = setting("google/vit-base-patch16-224", BACKBONE_HELP, metavar="NAME_OR_PATH")
    text_length: int = setting(256, "Read the first N tokens of a text.", least=4)
    image_size: int = setting(224, "Resize images to N x N.", positive=True, most=4096)
    white_level: float | None = setting(None, WHITE_LEVEL_HELP, positive=True)
    flat: bool = setting(False, "The baseline: leaves only, no label tokens or graph.")
    rival: Rival | None = setting(None, "Train this method's head and loss in place of MAPLE's.")
    text_model: str = setting(
        "all-mpnet-base-v2",
        "A sentence-transformers model, a word2vec or GloVe file, or random.",
        metavar="NAME_OR_PATH",
    )
    names: bool = setting(True, "With text or an image-text backbone, start each class from its name.")
    prompt: str | None = setting(None, PROMPT_HELP, metavar="TEXT")
    token_levels: int | None = setting(
        None, "Only the top N levels have label tokens, which those below share.", metavar="N|all"
    )
    gnn: Gnn = setting("sage", "The kind of graph layer.")
    gnn_layers: int = setting(2, "Graph layers, 1 to 4.", positive=True, most=4)
    dropout: float = setting(0.1, "Between graph layers.", most=0.9)
    head: Head = setting("pooled", "pooled is the paper's.")
    loss: Loss = setting("adaptive", "adaptive is the paper's.")
    at_least_one: bool = setting(True, "A positive parent with unknown children has at least one of them.")
    trained_blocks: int | None = setting(
        None, "Train the top N blocks, and freeze the rest.", metavar="N|all"
    )
    augment: bool = setting(True, "Crop, flip and jitter; this rules out caching.")
    patch_share: float = setting(1.0, "Of an image's patches that a step sees.", positive=True, most=1)
    epochs: int | None = setting(
        150, "Passes over the training rows, at most; auto scales with them.", positive=True
    )
    warmup_epochs: float | None = setting(None, "Default: a fifteenth of the epochs.")
    patience: int = setting(20, "Stop after N epochs with no gain on validation; 0 never.")
    batch_size: int | None = setting(
        16, "Rows per step, over all processes; auto scales with them.", positive=True
    )
    learning_rate: float = setting(1e-4, "Of the label tokens, graph layers and gate.")
    backbone_learning_rate: float = setting(1e-4, "Of the trained blocks.")
    head_learning_rate: float = setting(1e-4, "Of the head.")
    weight_decay: float = setting(1e-2, "AdamW's.")
    clip_norm: float | None = setting(None, "Shorten a longer gradient to this.", positive=True)
    precision: Precision = setting(
        "auto", "auto is bf16 where the device has it, else fp16 on a GPU. Images on a CPU take fp32."
    )
    compile: bool = setting(False, "Compile the trained blocks: a slower start, and faster steps on a GPU.")
    unlabelled: int | None = setting(None, UNLABELLED_HELP)
    teacher_weight: float = setting(0.5, "Of a soft target, where a label weighs 1.", positive=True, most=1)
    refit: bool = setting(False, "Fit the validation rows too, with no early stopping.")
    seed: int = setting(0, "Fixes every random choice. Default: 0.")

    @classmethod
    def stored_in(cls, file: ModelFile) -> Settings:
        if not file.has("backbone"):
            raise HmlcError(f"{file.name} is a model of kind {file.kind!r}; give one from `hmlc train-maple`")
        try:
            return cls(**json.loads(file.read_strings("settings")[0]))
        except (ValueError, TypeError) as error:
            raise HmlcError(f"{file.name} is damaged, or from a newer hmlc ({error})") from error

    @property
    def leaves_only(self) -> bool:
        """Whether only the leaves have a logit, from which their ancestors' scores follow."""
        return self.flat or self.loss == "leaf"

    @property
    def has_tokens(self) -> bool:
        return not (self.leaves_only or self.rival or self.token_levels == 0)

    @property
    def matches_names(self) -> bool:
        return self.input == "text" and self.names and not (self.flat or self.rival or self.head == "pooled")

    def uses_names(self, has_text_tower: bool) -> bool:
        return has_text_tower and self.names and not self.rival

    @property
    def most_memory_rows(self) -> int:
        usual = MOST_UNLABELLED if (self.preset, self.input, self.rival) == ("fast", "images", None) else 0
        return usual if self.unlabelled is None else self.unlabelled

    @property
    def caches(self) -> bool:
        return self.trained_blocks is not None and not self.augment

    def scheduled(self, rows: int) -> Settings:
        """With the schedule fixed for this many training rows."""
        # Steps grow with the root of the rows: few labels need many passes, and many labels need few.
        scale, fewest = (1000, 4) if self.preset == "full" else (300, 2) if self.input == "text" else (150, 3)
        epochs = (self.epochs or min(40, max(fewest, round(scale / math.sqrt(rows))))) if rows else 0
        warmup = epochs / 15 if self.warmup_epochs is None else self.warmup_epochs
        # Enough to fill four GPUs, unless that would leave an epoch only a few steps.
        batch_size = self.batch_size or min(256, max(16, rows // 16))
        return replace(self, epochs=epochs, warmup_epochs=warmup, batch_size=batch_size)


# What a model's weights are tied to.
ARCHITECTURE = (
    *("input", "backbone", "image_size", "white_level", "flat", "rival", "head"),
    *("text_model", "names", "prompt", "token_levels", "gnn", "gnn_layers"),
)
# With few labels, the fast preset leaves an image-text backbone as it is, and so keeps what the names mean.
FEW_ROWS = 400
FROZEN: dict[str, Any] = {"trained_blocks": 0, "patch_share": 1.0}
SHOTS_FOR_FULL_RATE = 4
# Its rates where most rows rule out no leaf. A quick learner fills what those leave open with noise.
GENTLE: dict[str, Any] = {"learning_rate": 1e-4, "backbone_learning_rate": 2e-5, "head_learning_rate": 2e-3}
# Where a file has no labels for most of its initial model's classes, only the others' own weights may move.
HEAD_ONLY: dict[str, Any] = {"learning_rate": 0.0, "backbone_learning_rate": 0.0, "weight_decay": 0.0}

_MEASURED: dict[str, Any] = {
    "head": "attentive",
    "loss": "level",
    "epochs": None,
    "learning_rate": 3e-4,
    "head_learning_rate": 3e-3,
    "clip_norm": 1.0,
}
_PRESETS: dict[str, dict[str, Any]] = {
    "paper": {},
    # Sixteen times the batch, and for Adam the root of that times the rates.
    "scaled": {
        "batch_size": 256,
        "learning_rate": 4e-4,
        "backbone_learning_rate": 4e-4,
        "head_learning_rate": 4e-4,
    },
    "fast": {
        **_MEASURED,
        "backbone": SMALL_BACKBONE,
        "trained_blocks": 2,
        "augment": False,
        "patch_share": 0.25,
    },
    "full": {
        **_MEASURED,
        "backbone": "facebook/dinov2-base",
        "batch_size": None,
        "backbone_learning_rate": 3e-5,
    },
}
_TEXT: dict[str, Any] = {
    "trained_blocks": None,
    "augment": False,
    "patch_share": 1.0,
    "head": "linear",
    "token_levels": 0,
    "head_learning_rate": 5e-3,
}
_TEXT_PRESETS: dict[str, dict[str, Any]] = {
    "fast": _TEXT | {"backbone": SMALL_TEXT_BACKBONE, "batch_size": 32, "text_length": 64},
    "full": _TEXT | {"backbone": "intfloat/multilingual-e5-base", "backbone_learning_rate": 5e-5},
}


def preset_values(preset: str, input: str, flat: bool) -> dict[str, Any]:
    """Where a preset departs from the defaults."""
    values = _PRESETS[preset]
    if input == "text":
        values = values | _TEXT_PRESETS.get(preset, {"backbone": SMALL_TEXT_BACKBONE, "augment": False})
    if flat:
        values = values | ({"loss": "bce"} if preset in ("paper", "scaled") else {"head": "linear"})
    return values


def many_class_values(level_sizes: Sequence[int]) -> dict[str, Any]:
    """Where the fast and full presets save on images, so that a step costs little more for more classes."""
    levels = sum(total <= MOST_TOKENS for total in accumulate(level_sizes))
    values: dict[str, Any] = {"token_levels": levels} if levels < len(level_sizes) else {}
    return values | ({"head": "linear"} if sum(level_sizes) > MOST_ATTENTIVE else {})


def few_shot_values(rows: int, leaves: int) -> dict[str, Any]:
    """For an image-text backbone and few labelled rows: the fewer, the less they overrule the names."""
    share = min(1, max(rows, 1) / (SHOTS_FOR_FULL_RATE * leaves))
    return FROZEN | {"head_learning_rate": float(f"{share * _PRESETS['fast']['head_learning_rate']:.2g}")}


def resolve_settings(config: str | None, flags: Mapping[str, Any], has_gpu: bool) -> Settings:
    """Combine the three sources. A flag that is None was not given; `has_gpu` picks the default preset."""
    given = {name: value for name, value in flags.items() if value is not None}
    chosen = read_config(Settings, config) | parse(Settings, given, "{flag} {value}")
    preset = chosen.setdefault("preset", "full" if has_gpu else "fast")
    return Settings(
        **preset_values(preset, chosen.get("input", "images"), chosen.get("flat", False)) | chosen
    )
