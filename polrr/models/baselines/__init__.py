"""The methods that the paper compares with, implemented from their mathematics."""
