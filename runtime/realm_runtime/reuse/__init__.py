"""What a run takes over from earlier ones, and which of its effects must wait for a person."""
