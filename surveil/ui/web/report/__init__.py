"""The report: a folder that opens offline and can be handed to someone else."""
