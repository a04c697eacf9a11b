"""Text in, text out: the one path behind `pipeline("translation")` and `hf-nar translate`."""
