"""`hmlc plot`: from files to the arrays that each figure shows."""
