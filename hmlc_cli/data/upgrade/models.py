"""What the first models left unsaid."""

from hmlc_cli.data.container import Container


def upgrade_inputs(file: Container) -> None:
    """Version 1 had two kinds of model, and did not list what each reads."""
    if file.root_attrs["format"] == "hmlc-model" and not file.has("inputs"):
        file.put(
            "inputs", None, {"kinds": ["images" if file.root_attrs.get("kind") == "maple" else "features"]}
        )
