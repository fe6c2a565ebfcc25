"""What a server reports about itself."""
