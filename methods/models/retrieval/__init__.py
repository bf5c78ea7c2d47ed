"""Methods that choose among the training reports, on a frozen encoder."""
