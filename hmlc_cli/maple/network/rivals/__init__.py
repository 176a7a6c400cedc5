"""The methods that the MAPLE paper compares with, as heads on the same backbone and schedule."""
