"""What `import bench` offers, and what the commands call. It logs and raises, and never exits."""
