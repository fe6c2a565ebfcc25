"""What reads the resources that a model sets up once."""
