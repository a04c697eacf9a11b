"""What each `hf-nar` command does and prints. Their arguments are defined in `hf_nar_launcher`."""
