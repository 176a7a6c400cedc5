"""Joining a user's files into one data file."""
