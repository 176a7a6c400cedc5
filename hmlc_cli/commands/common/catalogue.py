"""What is known of the commands as a whole. One that is not named here gets the cautious treatment."""

from collections.abc import Collection

JOBS = {
    "Core commands": "import split train predict score export info update",
    "Fill in missing labels over a graph": "knn-graph solve-mlmg complete-labels",
    "Images and pretrained networks": "embed train-maple fetch check-node",
    "Review labels and scores": "audit amend decide explain cohere",
    "Compare methods": "cross-validate baseline mask experiment compare plot",
}

READ_NO_TEXT = ("check-node", "embed", "example", "explain", "export", "merge")  # so take no --encoding

# The commands whose -o may replace an input, if that is a file of the same format.
WRITE_MODELS = ("train", "train-maple")
WRITE_DATA = (
    *("amend", "baseline", "cohere", "complete-labels", "cross-validate", "decide", "embed", "import"),
    *("knn-graph", "mask", "predict", "solve-mlmg", "split", "update"),
)


def by_job(commands: Collection[str]) -> dict[str, list[str]]:
    jobs = {job: [name for name in names.split() if name in commands] for job, names in JOBS.items()}
    listed = {name for names in jobs.values() for name in names}
    return jobs | {"Other commands": [name for name in commands if name not in listed]}
