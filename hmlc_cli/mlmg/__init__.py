"""ML-MG: the problem, its solvers and the certificate."""
