"""DCL: a dynamic knowledge graph with contrastive learning."""
