"""What is done with predictions and records: scoring, drift checks, tables and cases."""
