"""What becomes a file: clips, snapshots, drawings, the overlay and exports."""
