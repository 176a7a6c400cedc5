"""Starting from a trained model, whose classes need not be the same."""

import numpy as np
import torch
from numpy.typing import NDArray

from hmlc_cli.hierarchy.dag import Hierarchy
from hmlc_cli.hierarchy.matching import match_classes
from hmlc_cli.maple.network.memory import Memory
from hmlc_cli.maple.network.model import Maple
from hmlc_cli.maple.network.outputs import Outputs
from hmlc_cli.maple.pretrained.class_names import captions, embed_captions

# The weights that have a part for each output, or for each label token, and along which axis.
OUTPUT_AXES = {
    **dict.fromkeys(("head.bias", "head.linear.weight", "head.linear.bias", "head.planes"), 0),
    **dict.fromkeys(("names.texts", "names.offsets", "name_match.names", "memory.shares"), 0),
    **dict.fromkeys(("head.on_descriptor", "head.on_patches", "memory.logits"), 1),
}
TOKEN_AXES = dict.fromkeys(("head.on_nodes", "label_tokens.free", "label_tokens.sentences"), 0)
RECOMPUTED = ("head.exclusive",)


def places_in(earlier: Maple, hierarchy: Hierarchy) -> NDArray[np.intp]:
    """For each class of a hierarchy, its place in the model's, or -1."""
    return match_classes(earlier.hierarchy, hierarchy, "the model", "the data").columns


def had_softmax(earlier: Maple, places: NDArray[np.intp]) -> bool:
    """Whether any of these classes of the model shared a softmax."""
    exclusive = [earlier.outputs.classes[position] for level in earlier.single for position in level]
    return bool(np.isin(places, exclusive).any())


@torch.no_grad()
def copy_weights(earlier: Maple, model: Maple) -> None:
    """Give a new model an earlier one's weights. A new class keeps its own start."""
    places, weights = places_in(earlier, model.hierarchy), earlier.state_dict()

    def shared(ours: list[int] | NDArray, theirs: list[int] | NDArray) -> tuple[NDArray, NDArray]:
        found = np.isin(places[ours], theirs)
        return np.flatnonzero(found), np.searchsorted(theirs, places[ours][found])

    outputs = shared(model.outputs.classes, earlier.outputs.classes)
    tokens = shared(model.token_classes, earlier.token_classes)
    for name, value in model.state_dict().items():
        if (axis := (OUTPUT_AXES | TOKEN_AXES).get(name)) is not None:
            ours, theirs = tokens if name in TOKEN_AXES else outputs
            value.movedim(axis, 0)[ours] = weights[name].movedim(axis, 0)[theirs]
        elif name not in RECOMPUTED:
            value.copy_(weights[name])


def extend_model(earlier: Maple, hierarchy: Hierarchy) -> Maple:
    """The model over a `hierarchy` that also holds new classes, which it knows by their names alone."""
    settings, spec, places = earlier.settings, earlier.encoder.spec, places_in(earlier, hierarchy)
    outputs, groups = Outputs.of(hierarchy, settings.leaves_only), captions(hierarchy, settings.prompt)
    new = [at for at in outputs.classes if places[at] < 0]
    texts = torch.zeros(len(hierarchy), earlier.sentence_width)
    texts[new] = torch.from_numpy(embed_captions([groups[at] for at in new], settings.backbone))
    # A level keeps its softmax, and the new classes in it join that.
    single = [level for level in outputs.levels if had_softmax(earlier, places[outputs.classes][level])]
    torch.manual_seed(0)
    model = Maple(spec.build(), spec, settings, hierarchy, texts, single, earlier.bands)
    if (memory := earlier.memory) is not None:
        model.memory = Memory(memory.keys.shape, len(outputs.classes), len(memory.neighbours))
    copy_weights(earlier, model)
    return model
