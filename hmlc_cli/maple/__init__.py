"""MAPLE: backbone, model, loss, images, training and launching."""
