"""Grading any predictions against any truth.

`inputs` reads the two. `problem` lines them up, over the `classes` and `rows` that are to be graded. `report`
takes the `measures` of the `predictions`, and `layout` prints them.
"""
