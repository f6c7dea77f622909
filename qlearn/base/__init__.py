"""What learners and the world share. Nothing here imports PennyLane or another layer."""
