"""What is known of the commands as a whole. One that is not named here gets the cautious treatment."""

# The commands whose -o may replace an input, if that is a file of the same format.
WRITE_MODELS = ("train", "train-maple")
WRITE_DATA = (
    *("amend", "baseline", "cohere", "complete-labels", "cross-validate", "decide", "embed", "import"),
    *("knn-graph", "mask", "predict", "solve-mlmg", "split", "update"),
)
