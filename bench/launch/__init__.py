"""Many runs at once: in this process, on several devices, on Slurm or under torchrun."""
