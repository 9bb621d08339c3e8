"""What a caller and a broker say to each other, and the caller's side of it. Standard library only."""
