"""Four captioning models on one LSTM decoder. Each is a `Cell`: what happens in one step."""
