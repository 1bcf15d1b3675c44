"""What `batch` and `recognition` share: finding clips, working on many, and what is current."""
