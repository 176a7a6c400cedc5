"""Version 2 has the hierarchy twice, cut and whole, and a model has its class names as a bare list."""

from hmlc_cli.data.container import Container


def upgrade_classes(file: Container) -> None:
    if file.has("hierarchy/whole"):
        file.put("hierarchy/yaml", file.read_strings("hierarchy/whole")[0])
        file.drop("hierarchy/whole")
    if file.has("class_names") and not file.is_group("class_names"):
        names = file.read_strings("class_names")
        file.drop("class_names")
        file.put("class_names/classes", file.read_strings("classes"))
        file.put("class_names/names", names)
