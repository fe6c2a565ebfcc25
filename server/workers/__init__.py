"""The processes that run models, so that a crash ends none but the call that caused it.

In the front, a `hosted.HostedModel` stands for a model that is open in a `worker.Worker` of the `pool.Pool`.
The `fork_server` starts each worker, whose own side is `child`. It opens a `model.Model` from a `recipe`.
With `--in-process`, a `local.LocalModel` opens that in the front instead. Each holds one graph of a version.
A `deferred.DeferredModel` stands for one that is opened when it is first called.
"""
