"""The engines behind `fast=True`. They get plain weights, and know no model class."""
