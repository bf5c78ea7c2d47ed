"""kb_align: a learned knowledge base with multi-modal alignment."""
