from hmlc_cli.images.rows import data_for_images, image_source, names_images  # noqa: F401
