"""`hf-nar serve`: the pipeline behind the protocols that translators' editors speak."""
