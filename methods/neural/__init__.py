"""What the encoder-decoder methods share: layers, vocabulary, batches and decoding."""
