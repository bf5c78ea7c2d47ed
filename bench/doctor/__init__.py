"""What works on this machine, found before a job is queued."""
