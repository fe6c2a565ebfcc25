"""The gRPC and HTTP ports. They carry whichever services and routes they are given."""
