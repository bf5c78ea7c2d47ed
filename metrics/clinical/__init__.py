"""CheXpert's labels, the labelers that find them, and the scores made from them."""
