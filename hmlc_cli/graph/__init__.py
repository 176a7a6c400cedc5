"""Feature scaling, nearest neighbours and graph weights."""
