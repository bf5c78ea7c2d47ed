"""What is made from result records: leaderboards, cases, slices and exports."""
