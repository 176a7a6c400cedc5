"""Classes recognised by their names alone."""

from dataclasses import dataclass

from hmlc_cli.learners.contract import Learner, Runtime
from hmlc_cli.learners.maple import MapleLearner, MapleModel
from hmlc_cli.learners.training_set import TrainingSet
from hmlc_cli.maple.settings import FROZEN, IMAGE_TEXT_BACKBONE, PROMPT_HELP, UNLABELLED_HELP, Settings
from hmlc_cli.settings import setting


@dataclass(frozen=True, kw_only=True)
class ZeroShot(Learner):
    """Needs no labels: an image-text backbone compares each image with the names of the classes."""

    needs = ("images",)
    uses_labels = False

    backbone: str = setting(IMAGE_TEXT_BACKBONE, "A SigLIP or CLIP repository or folder.")
    image_size: int = setting(224, "Resize images to N x N.", positive=True, most=4096)
    white_level: float | None = setting(None, "The value of white in deep images.", positive=True)
    prompt: str | None = setting(None, PROMPT_HELP)
    unlabelled: int | None = setting(None, UNLABELLED_HELP)

    def needs_labels(self, training: TrainingSet) -> bool:
        return False

    def fit(self, training: TrainingSet, runtime: Runtime) -> MapleModel:
        """MAPLE's flat model before its first step, so that labels can later go on from here."""
        own = ("backbone", "image_size", "white_level", "prompt", "unlabelled", "refit", "seed")
        chosen = FROZEN | {name: getattr(self, name) for name in own}
        settings = Settings(preset="fast", flat=True, head="attentive", augment=False, **chosen)
        return MapleLearner(settings=settings, refit=self.refit).fit(training, runtime)
