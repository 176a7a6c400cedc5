"""Our own data file as a source of labels, scores, features or names."""

from hmlc_cli.data.codes import UNKNOWN
from hmlc_cli.data.datafile import DataFile
from hmlc_cli.formats.codes import refuse_stray_nan
from hmlc_cli.formats.matrix import Matrix
from hmlc_cli.formats.options import ReadOptions, Role
from hmlc_cli.formats.source import Source


def open_data_file(source: Source) -> DataFile:
    """Open a source that is a data file, which the caller closes."""
    return DataFile.from_stream(open(source.plain_path, "rb"), source.name)


def matrix_of(data: DataFile, path: str) -> Matrix:
    """/labels, /truth, /scores or /features with all that describes it."""
    names: list[str] | None = data.classes
    if path == "features":
        names = data.read_strings("feature_names") if data.has("feature_names") else None
    readers = {"labels": data.labels, "truth": data.truth, "scores": data.scores, "features": data.features}
    return Matrix(
        readers[path](),
        data.name,
        data.ids,
        names,
        oriented=True,
        hierarchy=data.hierarchy(described=True) if data.has("hierarchy") and path != "features" else None,
        split=data.split() if data.has("split") else None,
    )


def native_path(source: Source, role: Role) -> str | None:
    """The part of a data file that `read_native` would read: "" for its default, None if it is not one."""
    part = (source.part or "").strip("/")
    return part if part in ("", role) or (part, role) == ("truth", "labels") else None


def read_native(source: Source, role: Role, options: ReadOptions) -> Matrix:
    """Labels come from /truth where there is one, unless ``file.h5:/labels`` asks."""
    with open_data_file(source) as data:
        default = "truth" if role == "labels" and data.has("truth") else role
        matrix = matrix_of(data, native_path(source, role) or default)
    if role == "labels" and options.zeros == "unknown":
        matrix.values[matrix.values == 0] = UNKNOWN
    if role == "scores":
        refuse_stray_nan(matrix.values, matrix.place)
    return matrix
