"""Image encoders, their cached features, and augmentation."""
