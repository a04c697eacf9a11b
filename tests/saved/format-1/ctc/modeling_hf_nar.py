# For trust_remote_code=True. Install hf-nar from its own repository first.
from hf_nar import CTCConfig, CTCForConditionalGeneration
