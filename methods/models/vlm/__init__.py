"""A pretrained vision-language model, as it is or with a LoRA adapter."""
