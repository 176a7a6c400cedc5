"""ARFF files, in the multi-label dialects of Clus, Mulan and MEKA."""
