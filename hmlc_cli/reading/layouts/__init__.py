"""Step 4: a described table as ids, class spellings and values. Each layout is one function."""
