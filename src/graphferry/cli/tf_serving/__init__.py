"""`graphferry tf-serving`: `serve`, told what to do by the flags of tensorflow_model_server."""
