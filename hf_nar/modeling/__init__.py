"""The parallel translation models."""
