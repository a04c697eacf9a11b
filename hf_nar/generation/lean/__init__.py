"""The decoding loop that `fast=True` gives a stock model."""
