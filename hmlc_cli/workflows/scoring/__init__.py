"""Grading any predictions against any truth.

`inputs` reads the two, `classes` and `rows` settle what is graded, and `problem` lines them up.
`report` takes the `measures`, and `layout` prints them.
"""
