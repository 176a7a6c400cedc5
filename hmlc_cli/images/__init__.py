"""Image files: finding them, decoding them and packing them."""
