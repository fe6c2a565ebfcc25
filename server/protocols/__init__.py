"""The protocols that the server speaks, one to a package. `discovery` says what a package must hold."""
