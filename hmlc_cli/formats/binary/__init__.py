"""Arrays in .npy, .npz, MATLAB, HDF5 and TagProp files."""
