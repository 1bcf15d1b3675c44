"""Object tracking, improved dense trajectories and Fisher vectors for video."""
