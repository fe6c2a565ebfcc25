# The public surface. Add to it with `python tools/public_api.py --add`; edit only the summaries.

python:
  graphferry.Client: {kind: class, parameters: 'address, *, token=None, tls=False, tls_ca=None, tls_cert=None, tls_key=None', special_methods: [enter, exit], summary: 'Calls the Open Inference Protocol server at "host:port". Threads may share one.'}
  graphferry.Client.close: {parameters: '', summary: Close the connection.}
  graphferry.Client.infer: {parameters: 'model, inputs, *, version='''', timeout=None, sequence_id=None, sequence_start=False, sequence_end=False', summary: 'Return every output of `model`, by name. Strings come back as `bytes`; `timeout` is in seconds.'}
  graphferry.GraphferryError: {kind: class, caught_by: [GraphferryError, Exception], summary: 'A model, program or request was refused. The message names the cause.'}
  graphferry.Session: {kind: class, parameters: 'source, *, op_libraries=(), threads=None, device=''cpu'', tuning=None, checkpoints=None, checkpoint_every=1000, keep_checkpoints=3', summary: 'Runs `source`, an exported folder or a program, through onnxruntime on the CPU.'}
  graphferry.Session.steps: {}
  graphferry.Session.save_checkpoint: {parameters: '', summary: 'Save a checkpoint now, as after the last step, and return its file.'}
  graphferry.Session.run: {parameters: 'feeds, fetch=None', summary: 'Return an array for each variable or name in `fetch`, which defaults to the outputs.'}
  graphferry.custom_ops: {kind: module, summary: 'The native library, and the declaration of [custom ops](custom-ops.md).'}
  graphferry.export: {parameters: 'source, out_dir, *, inputs=None, outputs=None, signature=None, all_signatures=False, stateful=False, tag=None, bind=None, shapes=None, rename=None, nchw=None, opset=None, precision=''fp32'', samples=None, max_error=None, portable=False, op_libraries=(), check=True, progress=...', summary: 'Prune a model or a program for inference, write `out_dir/model.onnx`, and return an `Export`. See [exporting.md](exporting.md).'}
  graphferry.ir: {kind: module, summary: 'Programs: build or hold one, train it, and prune it for inference.'}
  graphferry.load: {parameters: 'path, *, signature=None, tag=None, trainable=False', summary: 'Read a model as a `Program`. `path` is any of its files, their common prefix, or a folder or archive that holds it.'}
  graphferry.pipelines: {kind: module, summary: 'Pipelines: programs that take encoded pictures, and give the answer.'}
  graphferry.exporter.Export: {kind: class, parameters: 'path, inputs, outputs, custom_ops, report, optional_inputs=(), signatures=(), problems={}, accuracy=None, accuracy_by_signature={}', summary: What `export` wrote.}
  graphferry.exporter.Export.path: {}
  graphferry.exporter.Export.inputs: {}
  graphferry.exporter.Export.outputs: {}
  graphferry.exporter.Export.custom_ops: {}
  graphferry.exporter.Export.report: {}
  graphferry.exporter.Export.optional_inputs: {}
  graphferry.exporter.Export.signatures: {}
  graphferry.exporter.Export.problems: {}
  graphferry.exporter.Export.accuracy: {}
  graphferry.exporter.Export.accuracy_by_signature: {}
  graphferry.exporter.export: {same_as: graphferry.export}
  graphferry.exporter.load: {same_as: graphferry.load}
  graphferry.ir.Block: {kind: class, parameters: 'operators=(), parameters=(), results=(), local=frozenset()', summary: Operators in the order in which they run. `local` names the variables that live only here.}
  graphferry.ir.Block.operators: {}
  graphferry.ir.Block.parameters: {}
  graphferry.ir.Block.results: {}
  graphferry.ir.Block.local: {}
  graphferry.ir.Block.walk: {parameters: '', summary: 'Yield every operator, each followed by those of its blocks.'}
  graphferry.ir.Block.outer_writes: {parameters: '', summary: Return the variables of the blocks around it that it may write.}
  graphferry.ir.Block.outer_reads: {parameters: '', summary: Return the variables of the blocks around it that it may read.}
  graphferry.ir.Block.renamed: {parameters: names, summary: Return the same block over other variables. `names` maps old names to new.}
  graphferry.ir.Kind: {kind: class, summary: How a value is laid out.}
  graphferry.ir.Kind.DENSE: {value: dense}
  graphferry.ir.Kind.STRING: {value: string}
  graphferry.ir.Kind.SPARSE: {value: sparse}
  graphferry.ir.Kind.RAGGED: {value: ragged}
  graphferry.ir.Kind.TENSOR_ARRAY: {value: tensor_array}
  graphferry.ir.Kind.OPTIONAL: {value: optional}
  graphferry.ir.Kind.OPTIONAL_TENSOR_ARRAY: {value: optional_tensor_array}
  graphferry.ir.Kind.MAPS: {value: maps}
  graphferry.ir.Kind.OPAQUE: {value: opaque}
  graphferry.ir.Operator: {kind: class, parameters: 'dialect, type, inputs=(), outputs=(), attributes={}, blocks=(), role=''forward'', meta={}', summary: 'One step of a program, in any dialect, whether or not we can export it.'}
  graphferry.ir.Operator.dialect: {}
  graphferry.ir.Operator.type: {}
  graphferry.ir.Operator.inputs: {}
  graphferry.ir.Operator.outputs: {}
  graphferry.ir.Operator.attributes: {}
  graphferry.ir.Operator.blocks: {}
  graphferry.ir.Operator.role: {}
  graphferry.ir.Operator.meta: {}
  graphferry.ir.Operator.full_type: {}
  graphferry.ir.Operator.label: {}
  graphferry.ir.Operator.is_core: {parameters: type, summary: 'Return whether it is this operator of the `core` dialect, such as `"if"`.'}
  graphferry.ir.Operator.for_inference: {parameters: '', summary: Return the operator that takes its place in inference mode.}
  graphferry.ir.Operator.reads: {parameters: '', summary: 'Return its inputs, and the outer variables that its blocks may read.'}
  graphferry.ir.Operator.renamed: {parameters: names, summary: Return the same operator over other variables.}
  graphferry.ir.Operator.writes: {parameters: '', summary: 'Return its outputs, and the outer variables that its blocks may write.'}
  graphferry.ir.Program: {kind: class, parameters: seed=None, special_methods: [getitem, contains, iter, enter, exit], summary: 'A computation that is built or read, then pruned, run or exported. Inside `with program:`, new operators go to it. See [programs.md](programs.md).'}
  graphferry.ir.Program.seed: {}
  graphferry.ir.Program.inputs: {}
  graphferry.ir.Program.outputs: {}
  graphferry.ir.Program.passes: {}
  graphferry.ir.Program.report: {}
  graphferry.ir.Program.meta: {}
  graphferry.ir.Program.traces: {}
  graphferry.ir.Program.lock: {}
  graphferry.ir.Program.version: {}
  graphferry.ir.Program.finalized: {}
  graphferry.ir.Program.main: {}
  graphferry.ir.Program.operators: {parameters: '', summary: Return the operators of every block.}
  graphferry.ir.Program.variables: {parameters: '', summary: Return every variable.}
  graphferry.ir.Program.scopes: {parameters: '', summary: Return the name scopes that have been used.}
  graphferry.ir.Program.parameters: {parameters: '', summary: Return the weights that training changes by their gradients.}
  graphferry.ir.Program.collection: {parameters: 'name, scope=''''', summary: 'Return a collection''s variables, or those of them that lie in a name scope.'}
  graphferry.ir.Program.canonical_name: {parameters: name, summary: 'Return a variable''s name from any spelling of its framework''s: in TensorFlow, `a` is `a:0`.'}
  graphferry.ir.Program.verify: {parameters: '', summary: 'Raise a GraphferryError if any operator is malformed, ill-typed, or reads what nothing wrote.'}
  graphferry.ir.Program.save: {parameters: path, summary: 'Write the graph, the weights and the optimizer''s state to one file, for `graphferry.load`.'}
  graphferry.ir.Program.unique_name: {parameters: wanted, summary: 'Return a variable name that is not taken: `wanted`, with a number after it if need be.'}
  graphferry.ir.Program.unique_scope: {parameters: wanted, summary: Do the same for a name scope.}
  graphferry.ir.Program.add: {parameters: variable, summary: 'Declare a variable. Declaring a name again, with the same type, returns the first.'}
  graphferry.ir.Program.append: {parameters: '*operators', summary: Add operators to the end of the main block.}
  graphferry.ir.Program.rewrite: {parameters: operators, summary: Replace the main block's operators.}
  graphferry.ir.Program.tentatively: {parameters: '', summary: 'A context manager that undoes the additions made inside it after an error, or when the function that it yields is called.'}
  graphferry.ir.Program.set_weight: {parameters: 'reference, value', summary: 'Give a weight another value, of the same dtype and shape.'}
  graphferry.ir.Program.add_to_collection: {parameters: 'collection, *references', summary: Add variables to a named list.}
  graphferry.ir.Program.finalize: {parameters: '', summary: 'Refuse all further changes, so that threads can share the program.'}
  graphferry.ir.Program.blank_copy: {parameters: applied=None, summary: 'Return a program with this one''s seed, names and metadata, but no variables or operators.'}
  graphferry.ir.Program.clone: {parameters: for_test=False, summary: 'Return a copy that can be changed, with the weights as they are now.'}
  graphferry.ir.Program.prune: {parameters: 'outputs=None, inputs=None, bind=None', summary: Return the smallest finalized program that computes `outputs` in inference mode.}
  graphferry.ir.Role: {kind: class, summary: The part of training that an operator belongs to.}
  graphferry.ir.Role.is_training: {}
  graphferry.ir.Role.FORWARD: {value: forward}
  graphferry.ir.Role.LOSS: {value: loss}
  graphferry.ir.Role.BACKWARD: {value: backward}
  graphferry.ir.Role.OPTIMIZE: {value: optimize}
  graphferry.ir.Role.SCHEDULE: {value: schedule}
  graphferry.ir.Role.RPC: {value: rpc}
  graphferry.ir.Role.DISTRIBUTED: {value: distributed}
  graphferry.ir.Variable: {kind: class, parameters: 'program, name, type, is_data=False, need_check_feed=False, persistable=False, stop_gradient=False, weight=None, block=None, meta={}', special_methods: [add, radd, sub, rsub, mul, rmul, truediv, rtruediv, floordiv, rfloordiv, mod, rmod, pow, rpow, matmul, rmatmul, neg, abs, and, rand, or, ror, xor, rxor, invert, lt, le, gt, ge, getitem, iter, len], summary: 'A name that operators read and write, any number of times.'}
  graphferry.ir.Variable.dtype: {}
  graphferry.ir.Variable.program: {}
  graphferry.ir.Variable.name: {}
  graphferry.ir.Variable.type: {}
  graphferry.ir.Variable.is_data: {}
  graphferry.ir.Variable.need_check_feed: {}
  graphferry.ir.Variable.persistable: {}
  graphferry.ir.Variable.stop_gradient: {}
  graphferry.ir.Variable.weight: {}
  graphferry.ir.Variable.block: {}
  graphferry.ir.Variable.meta: {}
  graphferry.ir.Variable.shape: {}
  graphferry.ir.Variable.kind: {}
  graphferry.ir.Variable.rank: {}
  graphferry.ir.Variable.numpy: {parameters: '', summary: Return the stored value of a weight.}
  graphferry.ir.Variable.copy_to: {parameters: 'program, name=None', summary: Declare a copy of this variable in another program.}
  graphferry.ir.Variable.T: {}
  graphferry.ir.Variable.astype: {parameters: dtype, summary: Cast it.}
  graphferry.ir.Variable.reshape: {parameters: '*shape, order=''C''', summary: 'Take sizes, or one sequence of them. Each is a number, a variable, or a name from a `shape`.'}
  graphferry.ir.Variable.sum: {parameters: 'axis=None, dtype=None, out=None, keepdims=False', summary: 'Bools and integers are added in 64 bits, unless `dtype` says otherwise.'}
  graphferry.ir.Variable.mean: {parameters: 'axis=None, dtype=None, out=None, keepdims=False', summary: 'That of bools or integers is float64, unless `dtype` says otherwise.'}
  graphferry.ir.assign: {parameters: 'target, value', summary: 'Overwrite a variable: operators added after this read the new value, and a weight keeps it.'}
  graphferry.ir.attribute_scope: {parameters: '**defaults', summary: Set defaults for the `ir.ops` and `ir.nn` functions that have attributes of these names.}
  graphferry.ir.check: {parameters: 'condition, message', summary: Fail the run with `message` unless every element of `condition` is true.}
  graphferry.ir.components: {parameters: x, summary: Return the dense inputs that stand for a sparse or ragged one.}
  graphferry.ir.cond: {parameters: 'pred, then_fn, else_fn=None', summary: 'Run `then_fn` if `pred` holds and `else_fn` otherwise, and return its variable or variables.'}
  graphferry.ir.constant: {parameters: 'value, dtype=None, *, name=None', summary: 'Make a constant. Python floats are float32, and integers int64.'}
  graphferry.ir.control_dependencies: {parameters: needed, summary: 'Compute the values that these variables have now, before anything that is built inside.'}
  graphferry.ir.cuda_graph_scope: {parameters: '', summary: 'Mark new operators for capture in a CUDA graph, which launches all their kernels at once.'}
  graphferry.ir.data: {parameters: 'name, shape, dtype=''float32'', *, default=None, need_check_feed=True', summary: Declare an input. A name in `shape` is a size that must be the same wherever it appears.}
  graphferry.ir.device_scope: {parameters: device, summary: 'With "cpu", new operators stay on the CPU when the model runs on a GPU.'}
  graphferry.ir.function: {parameters: python_function, summary: 'Make a reusable block: it is built once for each set of argument types, and its weights are shared.'}
  graphferry.ir.gradient_override: {parameters: rules, summary: 'Differentiate new operators of these types by other rules, as in {"Round": "Identity"}.'}
  graphferry.ir.gradients: {parameters: 'loss, variables', summary: 'Return each variable''s gradient of `loss`, which has one element; zeros where it has no effect.'}
  graphferry.ir.include: {parameters: 'program, feeds, *, outputs=None, name=None', summary: 'Put a pruned copy of `program` into the one being built, and return its outputs by name.'}
  graphferry.ir.kernel_scope: {parameters: kernel, summary: 'With "standard", new custom ops are exported as their standard-ONNX bodies.'}
  graphferry.ir.name_scope: {parameters: name, summary: Put `name/` before the names of new variables and of their ONNX nodes.}
  graphferry.ir.nn: {kind: module, summary: Layers and losses. Each makes its weights in a name scope of its own; `name=` names its output.}
  graphferry.ir.ops: {kind: module, summary: 'One function for each ONNX operator and each custom op, made from their schemas.'}
  graphferry.ir.optim: {kind: module, summary: 'Optimizers and learning-rate schedules. Their state is weights of the program, so it is saved with it.'}
  graphferry.ir.parameter: {parameters: 'name, array, *, trainable=True', summary: 'Declare a weight, with its first value. Declaring it again, just the same, returns the same weight.'}
  graphferry.ir.precision_scope: {parameters: precision, summary: 'With "fp32", new operators keep their precision in an fp16 export.'}
  graphferry.ir.ragged_data: {parameters: 'name, shape, dtype=''float32'', *, lod_level=1', summary: 'Declare a ragged input, fed as `NAME.values`, of this shape, and `NAME.offsets_0` and so on.'}
  graphferry.ir.register_gradient: {parameters: '*names', summary: 'Register a rule for these operator types, or under a new name for `ir.gradient_override`.'}
  graphferry.ir.role_scope: {parameters: role, summary: Give new operators this role.}
  graphferry.ir.scan: {parameters: 'step, init, xs, *, reverse=False', summary: 'Carry a state along the first axis of `xs`. `step(state, x)` returns the next state and a result.'}
  graphferry.ir.sparse_data: {parameters: 'name, shape, dtype=''float32''', summary: 'Declare a sparse input, fed as `NAME.indices` [entries, rank], `NAME.values` and `NAME.shape`.'}
  graphferry.ir.stream_scope: {parameters: name, summary: 'On a GPU, run new operators on the CUDA stream of this name, beside those of other streams.'}
  graphferry.ir.to_dense: {parameters: x, summary: 'Fill a sparse value''s gaps, or the ends of a ragged one''s rows, with zeros (or empty strings).'}
  graphferry.ir.while_loop: {parameters: 'cond_fn, body_fn, values', summary: 'While `cond_fn(*values)` holds, replace the values with `body_fn(*values)`. Return the last ones.'}
  graphferry.ir.nn.attention: {parameters: 'query, key, value, *, mask=None, causal=False, name=None', summary: 'Scaled dot-product attention over (..., length, width).'}
  graphferry.ir.nn.avg_pool2d: {parameters: 'x, kernel_size, *, stride=None, padding=0, name=None', summary: Average each window of channels-first images. Padding does not count towards the average.}
  graphferry.ir.nn.batch_norm: {parameters: 'x, *, momentum=0.9, epsilon=1e-05, name=None', summary: 'Normalize axis 1 by the batch''s statistics in training, and by their moving averages in inference.'}
  graphferry.ir.nn.binary_cross_entropy: {parameters: 'logits, target, *, name=None', summary: 'The mean loss of `logits`, taken before the sigmoid, against the probabilities in `target`.'}
  graphferry.ir.nn.cached_attention: {parameters: 'x, heads, cache=None, *, mask=None, name=None', summary: Causal `multi_head_attention` for steps that follow those in `cache`. Also return the longer cache.}
  graphferry.ir.nn.conv2d: {parameters: 'x, channels, kernel_size, *, stride=1, padding=0, dilation=1, groups=1, bias=True, name=None', summary: 'Convolve channels-first images, to give `channels` channels.'}
  graphferry.ir.nn.conv_transpose2d: {parameters: 'x, channels, kernel_size, *, stride=1, padding=0, output_padding=0, dilation=1, groups=1, bias=True, name=None', summary: 'Go back to the size that a `conv2d` with these arguments started from, plus `output_padding`.'}
  graphferry.ir.nn.cross_entropy: {parameters: 'logits, label, *, ignore_index=None, name=None', summary: 'Classes lie along the last axis. `label` holds class numbers, or probabilities of the logits'' shape.'}
  graphferry.ir.nn.dropout: {parameters: 'x, rate=0.5, *, name=None', summary: 'In training only, zero each element with this probability and scale up the rest.'}
  graphferry.ir.nn.embedding: {parameters: 'ids, count, features, *, dtype=''float32'', sparse=None, name=None', summary: Look each id up in a table of `count` rows.}
  graphferry.ir.nn.embedding_bag: {parameters: 'ids, count, features, *, mode=''mean'', weights=None, padding_id=None, dtype=''float32'', sparse=None, name=None', summary: 'Pool the embeddings of each bag: a row of a ragged input, or the last axis of a dense one.'}
  graphferry.ir.nn.flatten: {parameters: 'x, *, name=None', summary: 'Keep the first axis, and join the others into one.'}
  graphferry.ir.nn.global_avg_pool2d: {parameters: 'x, *, name=None', summary: 'Average each channel of each image, to give (batch, channels).'}
  graphferry.ir.nn.group_norm: {parameters: 'x, groups, *, epsilon=1e-05, name=None', summary: 'Normalize each of `groups` runs of channels, in each row on its own.'}
  graphferry.ir.nn.gru: {parameters: 'x, units, *, lengths=None, state=None, direction=''forward'', name=None', summary: 'Like `lstm`, with a state of one tensor. The reset gate follows the product, as in PyTorch.'}
  graphferry.ir.nn.huber_loss: {parameters: 'prediction, target, *, delta=1.0, name=None', summary: 'Half the squared error up to `delta`, and linear beyond.'}
  graphferry.ir.nn.l1_loss: {parameters: 'prediction, target, *, name=None', summary: The mean absolute error.}
  graphferry.ir.nn.layer_norm: {parameters: 'x, *, epsilon=1e-05, name=None', summary: Normalize the last axis.}
  graphferry.ir.nn.linear: {parameters: 'x, features, *, bias=True, name=None', summary: Map the last axis to `features` values.}
  graphferry.ir.nn.lstm: {parameters: 'x, units, *, lengths=None, state=None, direction=''forward'', name=None', summary: 'Return the outputs (batch, time, units) and the last state: (hidden, cell), each (batch, units).'}
  graphferry.ir.nn.max_pool2d: {parameters: 'x, kernel_size, *, stride=None, padding=0, name=None', summary: Take the maximum of each window of channels-first images.}
  graphferry.ir.nn.mse_loss: {parameters: 'prediction, target, *, name=None', summary: The mean squared error.}
  graphferry.ir.nn.multi_head_attention: {parameters: 'x, heads, *, context=None, mask=None, causal=False, name=None', summary: 'Let (batch, length, width) attend to `context`, by default itself, with projections in and out.'}
  graphferry.ir.nn.shared: {parameters: 'function, name', summary: 'Return `function`, a layer or any function of layers, with one set of weights for all its calls.'}
  graphferry.ir.nn.sparse_matmul: {parameters: 'x, matrix, *, name=None', summary: 'Multiply a sparse input (rows, k) by a dense (k, columns), without making it dense.'}
  graphferry.ir.optim.LAMB: {kind: class, parameters: 'learning_rate=0.001, *, clip_norm=None, beta1=0.9, beta2=0.999, epsilon=1e-06, weight_decay=0.01', summary: 'AdamW, with each weight''s step scaled to the norm of that weight, unless either norm is 0.'}
  graphferry.ir.optim.LAMB.learning_rate: {}
  graphferry.ir.optim.LAMB.clip_norm: {}
  graphferry.ir.optim.LAMB.minimize: {parameters: 'loss, parameters=None', summary: Make each run of the program one training step. Return each trained weight with its gradient.}
  graphferry.ir.optim.LAMB.beta1: {}
  graphferry.ir.optim.LAMB.beta2: {}
  graphferry.ir.optim.LAMB.epsilon: {}
  graphferry.ir.optim.LAMB.weight_decay: {}
  graphferry.ir.optim.SGD: {kind: class, parameters: 'learning_rate, momentum=0.0, *, clip_norm=None, nesterov=False, weight_decay=0.0', summary: Gradient descent. `weight_decay` adds that multiple of each weight to its gradient.}
  graphferry.ir.optim.SGD.learning_rate: {}
  graphferry.ir.optim.SGD.clip_norm: {}
  graphferry.ir.optim.SGD.minimize: {parameters: 'loss, parameters=None', summary: Make each run of the program one training step. Return each trained weight with its gradient.}
  graphferry.ir.optim.SGD.momentum: {}
  graphferry.ir.optim.SGD.nesterov: {}
  graphferry.ir.optim.SGD.weight_decay: {}
  graphferry.ir.optim.Adam: {kind: class, parameters: 'learning_rate=0.001, *, clip_norm=None, beta1=0.9, beta2=0.999, epsilon=1e-08', summary: The Adam optimizer. `clip_norm` limits the L2 norm of all gradients together.}
  graphferry.ir.optim.Adam.learning_rate: {}
  graphferry.ir.optim.Adam.clip_norm: {}
  graphferry.ir.optim.Adam.minimize: {parameters: 'loss, parameters=None', summary: Make each run of the program one training step. Return each trained weight with its gradient.}
  graphferry.ir.optim.Adam.beta1: {}
  graphferry.ir.optim.Adam.beta2: {}
  graphferry.ir.optim.Adam.epsilon: {}
  graphferry.ir.optim.AdamW: {kind: class, parameters: 'learning_rate=0.001, *, clip_norm=None, beta1=0.9, beta2=0.999, epsilon=1e-08, weight_decay=0.01', summary: 'Adam, with weight decay that does not pass through the moments.'}
  graphferry.ir.optim.AdamW.learning_rate: {}
  graphferry.ir.optim.AdamW.clip_norm: {}
  graphferry.ir.optim.AdamW.minimize: {parameters: 'loss, parameters=None', summary: Make each run of the program one training step. Return each trained weight with its gradient.}
  graphferry.ir.optim.AdamW.beta1: {}
  graphferry.ir.optim.AdamW.beta2: {}
  graphferry.ir.optim.AdamW.epsilon: {}
  graphferry.ir.optim.AdamW.weight_decay: {}
  graphferry.ir.optim.Schedule: {summary: The type of a function from the number of steps taken to the learning rate.}
  graphferry.ir.optim.cosine_decay: {parameters: 'peak, steps, *, warmup=0, floor=0.0', summary: 'Rise to `peak` over `warmup` steps, then fall along half a cosine, to reach `floor` at `steps`.'}
  graphferry.ir.optim.exponential_decay: {parameters: 'first, factor, *, every=1', summary: Multiply the rate by `factor` after each `every` steps.}
  graphferry.ir.ops.abs: {parameters: x}
  graphferry.ir.ops.acos: {parameters: input}
  graphferry.ir.ops.acosh: {parameters: input}
  graphferry.ir.ops.add: {parameters: 'a, b'}
  graphferry.ir.ops.affine_grid: {parameters: 'theta, size, *, align_corners=None'}
  graphferry.ir.ops.and_: {parameters: 'a, b'}
  graphferry.ir.ops.arg_max: {parameters: 'data, *, axis=None, keepdims=None, select_last_index=None'}
  graphferry.ir.ops.arg_min: {parameters: 'data, *, axis=None, keepdims=None, select_last_index=None'}
  graphferry.ir.ops.argmax: {same_as: graphferry.ir.ops.arg_max}
  graphferry.ir.ops.argmin: {same_as: graphferry.ir.ops.arg_min}
  graphferry.ir.ops.asin: {parameters: input}
  graphferry.ir.ops.asinh: {parameters: input}
  graphferry.ir.ops.atan: {parameters: input}
  graphferry.ir.ops.atanh: {parameters: input}
  graphferry.ir.ops.average_pool: {parameters: 'x, *, auto_pad=None, ceil_mode=None, count_include_pad=None, dilations=None, kernel_shape, pads=None, strides=None'}
  graphferry.ir.ops.batch_normalization: {parameters: 'x, scale, b, input_mean, input_var, *, epsilon=None, momentum=None, training_mode=None'}
  graphferry.ir.ops.bernoulli: {parameters: 'input, *, dtype=None, seed=None'}
  graphferry.ir.ops.bit_shift: {parameters: 'x, y, *, direction'}
  graphferry.ir.ops.bitwise_and: {parameters: 'a, b'}
  graphferry.ir.ops.bitwise_not: {parameters: x}
  graphferry.ir.ops.bitwise_or: {parameters: 'a, b'}
  graphferry.ir.ops.bitwise_xor: {parameters: 'a, b'}
  graphferry.ir.ops.blackman_window: {parameters: 'size, *, output_datatype=None, periodic=None'}
  graphferry.ir.ops.cast: {parameters: 'input, *, saturate=None, to'}
  graphferry.ir.ops.cast_like: {parameters: 'input, target_type, *, saturate=None'}
  graphferry.ir.ops.ceil: {parameters: x}
  graphferry.ir.ops.celu: {parameters: 'x, *, alpha=None'}
  graphferry.ir.ops.center_crop_pad: {parameters: 'input_data, shape, *, axes=None'}
  graphferry.ir.ops.cholesky: {parameters: 'x, *, upper=False'}
  graphferry.ir.ops.clip: {parameters: 'input, min=None, max=None'}
  graphferry.ir.ops.col2im: {parameters: 'input, image_shape, block_shape, *, dilations=None, pads=None, strides=None'}
  graphferry.ir.ops.combined_nms: {parameters: 'boxes, scores, class_limit, image_limit, iou_threshold, score_threshold'}
  graphferry.ir.ops.compress: {parameters: 'input, condition, *, axis=None'}
  graphferry.ir.ops.concat: {parameters: '*inputs, axis'}
  graphferry.ir.ops.concat_from_sequence: {parameters: 'input_sequence, *, axis, new_axis=None'}
  graphferry.ir.ops.constant: {parameters: '*, sparse_value=None, value=None, value_float=None, value_floats=None, value_int=None, value_ints=None, value_string=None, value_strings=None'}
  graphferry.ir.ops.constant_of_shape: {parameters: 'input, *, value=None'}
  graphferry.ir.ops.conv: {parameters: 'x, w, b=None, *, auto_pad=None, dilations=None, group=None, kernel_shape=None, pads=None, strides=None'}
  graphferry.ir.ops.conv_integer: {parameters: 'x, w, x_zero_point=None, w_zero_point=None, *, auto_pad=None, dilations=None, group=None, kernel_shape=None, pads=None, strides=None'}
  graphferry.ir.ops.conv_transpose: {parameters: 'x, w, b=None, *, auto_pad=None, dilations=None, group=None, kernel_shape=None, output_padding=None, output_shape=None, pads=None, strides=None'}
  graphferry.ir.ops.cos: {parameters: input}
  graphferry.ir.ops.cosh: {parameters: input}
  graphferry.ir.ops.crop_and_resize: {parameters: 'x, boxes, box_images, size, fill_value, *, nearest=False'}
  graphferry.ir.ops.crop_lines: {parameters: 'picture, boxes, upside_down, size, scale, shift, *, stretch=False, reverse_channels=False'}
  graphferry.ir.ops.ctc_beam_search: {parameters: 'logits, lengths, *, beam_width=100, top_paths=1'}
  graphferry.ir.ops.cum_sum: {parameters: 'x, axis, *, exclusive=None, reverse=None'}
  graphferry.ir.ops.cumsum: {same_as: graphferry.ir.ops.cum_sum}
  graphferry.ir.ops.decode_image: {parameters: 'data, window, like, *, formats=''JPEG PNG BMP GIF WebP'', channels=0, all_frames=True, ratio=1, fast_dct=True, fancy_upsampling=True, allow_truncated=False'}
  graphferry.ir.ops.decode_picture: {parameters: data}
  graphferry.ir.ops.decode_sentence_pieces: {parameters: 'pieces, piece_counts, *, model='''''}
  graphferry.ir.ops.decode_utf8: {parameters: strings}
  graphferry.ir.ops.decode_wav: {parameters: 'data, *, samples=-1, channels=-1'}
  graphferry.ir.ops.deform_conv: {parameters: 'x, w, offset, b=None, mask=None, *, dilations=None, group=None, kernel_shape=None, offset_group=None, pads=None, strides=None'}
  graphferry.ir.ops.deformable_attention: {parameters: 'value, level_shapes, locations, weights'}
  graphferry.ir.ops.depth_to_space: {parameters: 'input, *, blocksize, mode=None'}
  graphferry.ir.ops.dequantize_linear: {parameters: 'x, x_scale, x_zero_point=None, *, axis=None, block_size=None'}
  graphferry.ir.ops.det: {parameters: x}
  graphferry.ir.ops.detokenize: {parameters: 'ids, *, tokenizer='''', special_tokens=False'}
  graphferry.ir.ops.dft: {parameters: 'input, dft_length=None, axis=None, *, inverse=None, onesided=None'}
  graphferry.ir.ops.distribute_fpn_proposals: {parameters: 'boxes, region_counts, *, min_level=2, max_level=5, refer_level=4, refer_scale=224, pixel_offset=False'}
  graphferry.ir.ops.div: {parameters: 'a, b'}
  graphferry.ir.ops.dropout: {parameters: 'data, ratio=None, training_mode=None, *, seed=None'}
  graphferry.ir.ops.dynamic_quantize_linear: {parameters: x}
  graphferry.ir.ops.einsum: {parameters: '*inputs, equation'}
  graphferry.ir.ops.elu: {parameters: 'x, *, alpha=None'}
  graphferry.ir.ops.encode_jpeg: {parameters: 'pixels, quality, *, progressive=False, optimize=False, halve_chroma=True, density=(0, 1, 1), xmp='''''}
  graphferry.ir.ops.encode_masks: {parameters: 'masks, size'}
  graphferry.ir.ops.encode_png: {parameters: 'pixels, *, thorough=False, level=-1'}
  graphferry.ir.ops.encode_sentence_pieces: {parameters: 'texts, *, model='''''}
  graphferry.ir.ops.encode_wav: {parameters: 'sound, rate'}
  graphferry.ir.ops.equal: {parameters: 'a, b'}
  graphferry.ir.ops.erf: {parameters: input}
  graphferry.ir.ops.exp: {parameters: input}
  graphferry.ir.ops.expand: {parameters: 'input, shape'}
  graphferry.ir.ops.eye_like: {parameters: 'input, *, dtype=None, k=None'}
  graphferry.ir.ops.find_text_boxes: {parameters: 'probabilities, picture_size, pixel_threshold, box_threshold, unclip_ratio, *, max_candidates=1000, dilate=False, score_outline=False'}
  graphferry.ir.ops.flatten: {parameters: 'input, *, axis=None'}
  graphferry.ir.ops.floor: {parameters: x}
  graphferry.ir.ops.format_numbers: {parameters: 'numbers, *, flag='''', width=0, precision=-1, notation=''f'''}
  graphferry.ir.ops.gather: {parameters: 'data, indices, *, axis=None'}
  graphferry.ir.ops.gather_elements: {parameters: 'data, indices, *, axis=None'}
  graphferry.ir.ops.gather_nd: {parameters: 'data, indices, *, batch_dims=None'}
  graphferry.ir.ops.gelu: {parameters: 'x, *, approximate=None'}
  graphferry.ir.ops.gemm: {parameters: 'a, b, c=None, *, alpha=None, beta=None, transA=None, transB=None'}
  graphferry.ir.ops.generate_proposals: {parameters: 'scores, deltas, image_shapes, image_scales, anchors, variances, *, pre_nms_top_n=6000, post_nms_top_n=1000, nms_threshold=0.5, nms_eta=1.0, min_size=0.1, pixel_offset=False'}
  graphferry.ir.ops.global_average_pool: {parameters: x}
  graphferry.ir.ops.global_lp_pool: {parameters: 'x, *, p=None'}
  graphferry.ir.ops.global_max_pool: {parameters: x}
  graphferry.ir.ops.greater: {parameters: 'a, b'}
  graphferry.ir.ops.greater_or_equal: {parameters: 'a, b'}
  graphferry.ir.ops.grid_sample: {parameters: 'x, grid, *, align_corners=None, mode=None, padding_mode=None'}
  graphferry.ir.ops.group_normalization: {parameters: 'x, scale, bias, *, epsilon=None, num_groups, stash_type=None'}
  graphferry.ir.ops.gru: {parameters: 'x, w, r, b=None, sequence_lens=None, initial_h=None, *, activation_alpha=None, activation_beta=None, activations=None, clip=None, direction=None, hidden_size=None, layout=None, linear_before_reset=None'}
  graphferry.ir.ops.hamming_window: {parameters: 'size, *, output_datatype=None, periodic=None'}
  graphferry.ir.ops.hann_window: {parameters: 'size, *, output_datatype=None, periodic=None'}
  graphferry.ir.ops.hard_sigmoid: {parameters: 'x, *, alpha=None, beta=None'}
  graphferry.ir.ops.hard_swish: {parameters: x}
  graphferry.ir.ops.hardmax: {parameters: 'input, *, axis=None'}
  graphferry.ir.ops.hash_strings: {parameters: 'strings, key, *, method=''farmhash'''}
  graphferry.ir.ops.identity: {parameters: input}
  graphferry.ir.ops.if_: {parameters: 'cond, *, then_branch, else_branch'}
  graphferry.ir.ops.image_decoder: {parameters: 'encoded_stream, *, pixel_format=None'}
  graphferry.ir.ops.instance_normalization: {parameters: 'input, scale, b, *, epsilon=None'}
  graphferry.ir.ops.inverse: {parameters: x}
  graphferry.ir.ops.is_inf: {parameters: 'x, *, detect_negative=None, detect_positive=None'}
  graphferry.ir.ops.is_nan: {parameters: x}
  graphferry.ir.ops.jpeg_shape: {parameters: data}
  graphferry.ir.ops.layer_normalization: {parameters: 'x, scale, b=None, *, axis=None, epsilon=None, stash_type=None'}
  graphferry.ir.ops.leaky_relu: {parameters: 'x, *, alpha=None'}
  graphferry.ir.ops.less: {parameters: 'a, b'}
  graphferry.ir.ops.less_or_equal: {parameters: 'a, b'}
  graphferry.ir.ops.limit_pictures: {parameters: 'files, *, limit=1'}
  graphferry.ir.ops.log: {parameters: input}
  graphferry.ir.ops.log_softmax: {parameters: 'input, *, axis=None'}
  graphferry.ir.ops.loop: {parameters: 'trip_count, cond, *values, body, scan_dtypes=()'}
  graphferry.ir.ops.lp_normalization: {parameters: 'input, *, axis=None, p=None'}
  graphferry.ir.ops.lp_pool: {parameters: 'x, *, auto_pad=None, ceil_mode=None, dilations=None, kernel_shape, p=None, pads=None, strides=None'}
  graphferry.ir.ops.lrn: {parameters: 'x, *, alpha=None, beta=None, bias=None, size'}
  graphferry.ir.ops.lstm: {parameters: 'x, w, r, b=None, sequence_lens=None, initial_h=None, initial_c=None, p=None, *, activation_alpha=None, activation_beta=None, activations=None, clip=None, direction=None, hidden_size=None, input_forget=None, layout=None'}
  graphferry.ir.ops.lu: {parameters: x}
  graphferry.ir.ops.mat_mul: {parameters: 'a, b'}
  graphferry.ir.ops.mat_mul_integer: {parameters: 'a, b, a_zero_point=None, b_zero_point=None'}
  graphferry.ir.ops.matmul: {same_as: graphferry.ir.ops.mat_mul}
  graphferry.ir.ops.matrix_nms: {parameters: 'boxes, scores, *, score_threshold=0.0, post_threshold=0.0, nms_top_k=-1, keep_top_k=-1, use_gaussian=False, gaussian_sigma=2.0, normalized=True, background_label=0'}
  graphferry.ir.ops.max: {parameters: '*data_0'}
  graphferry.ir.ops.max_pool: {parameters: 'x, *, auto_pad=None, ceil_mode=None, dilations=None, kernel_shape, pads=None, storage_order=None, strides=None'}
  graphferry.ir.ops.max_roi_pool: {parameters: 'x, rois, *, pooled_shape, spatial_scale=None'}
  graphferry.ir.ops.max_unpool: {parameters: 'x, i, output_shape=None, *, kernel_shape, pads=None, strides=None'}
  graphferry.ir.ops.mean: {parameters: '*data_0'}
  graphferry.ir.ops.mean_variance_normalization: {parameters: 'x, *, axes=None'}
  graphferry.ir.ops.mel_weight_matrix: {parameters: 'num_mel_bins, dft_length, sample_rate, lower_edge_hertz, upper_edge_hertz, *, output_datatype=None'}
  graphferry.ir.ops.min: {parameters: '*data_0'}
  graphferry.ir.ops.mish: {parameters: x}
  graphferry.ir.ops.mod: {parameters: 'a, b, *, fmod=None'}
  graphferry.ir.ops.mul: {parameters: 'a, b'}
  graphferry.ir.ops.multiclass_nms: {parameters: 'boxes, scores, *, score_threshold=0.0, nms_top_k=-1, keep_top_k=-1, nms_threshold=0.3, nms_eta=1.0, normalized=True, background_label=0'}
  graphferry.ir.ops.multinomial: {parameters: 'input, *, dtype=None, sample_size=None, seed=None'}
  graphferry.ir.ops.neg: {parameters: x}
  graphferry.ir.ops.negative_log_likelihood_loss: {parameters: 'input, target, weight=None, *, ignore_index=None, reduction=None'}
  graphferry.ir.ops.non_max_suppression: {parameters: 'boxes, scores, max_output_boxes_per_class=None, iou_threshold=None, score_threshold=None, *, center_point_box=None'}
  graphferry.ir.ops.non_zero: {parameters: x}
  graphferry.ir.ops.nonzero: {same_as: graphferry.ir.ops.non_zero}
  graphferry.ir.ops.normalize_strings: {parameters: 'strings, *, form=''NFKC'''}
  graphferry.ir.ops.not_: {parameters: x}
  graphferry.ir.ops.one_hot: {parameters: 'indices, depth, values, *, axis=None'}
  graphferry.ir.ops.optional: {parameters: 'input=None, *, type=None'}
  graphferry.ir.ops.optional_get_element: {parameters: input}
  graphferry.ir.ops.optional_has_element: {parameters: input=None}
  graphferry.ir.ops.or_: {parameters: 'a, b'}
  graphferry.ir.ops.p_relu: {parameters: 'x, slope'}
  graphferry.ir.ops.pack_strings: {parameters: 'bytes, starts, lengths'}
  graphferry.ir.ops.pad: {parameters: 'data, pads, constant_value=None, axes=None, *, mode=None'}
  graphferry.ir.ops.parse_numbers: {parameters: 'strings, like'}
  graphferry.ir.ops.pow: {parameters: 'x, y'}
  graphferry.ir.ops.prelu: {same_as: graphferry.ir.ops.p_relu}
  graphferry.ir.ops.projective_transform: {parameters: 'x, transforms, size, fill_value, *, nearest=False, border=0'}
  graphferry.ir.ops.q_linear_conv: {parameters: 'x, x_scale, x_zero_point, w, w_scale, w_zero_point, y_scale, y_zero_point, b=None, *, auto_pad=None, dilations=None, group=None, kernel_shape=None, pads=None, strides=None'}
  graphferry.ir.ops.q_linear_mat_mul: {parameters: 'a, a_scale, a_zero_point, b, b_scale, b_zero_point, y_scale, y_zero_point'}
  graphferry.ir.ops.qr: {parameters: 'x, *, full=False'}
  graphferry.ir.ops.quantize_linear: {parameters: 'x, y_scale, y_zero_point=None, *, axis=None, block_size=None, output_dtype=None, saturate=None'}
  graphferry.ir.ops.random_normal: {parameters: '*, dtype=None, mean=None, scale=None, seed=None, shape'}
  graphferry.ir.ops.random_normal_like: {parameters: 'input, *, dtype=None, mean=None, scale=None, seed=None'}
  graphferry.ir.ops.random_uniform: {parameters: '*, dtype=None, high=None, low=None, seed=None, shape'}
  graphferry.ir.ops.random_uniform_like: {parameters: 'input, *, dtype=None, high=None, low=None, seed=None'}
  graphferry.ir.ops.range: {parameters: 'start, limit, delta'}
  graphferry.ir.ops.read_features: {parameters: 'records, keys, *, kinds=(), dense=0, sequences=False'}
  graphferry.ir.ops.read_fixed_features: {parameters: 'records, keys, *, kinds=(), sizes=()'}
  graphferry.ir.ops.reciprocal: {parameters: x}
  graphferry.ir.ops.reduce_l1: {parameters: 'data, axes=None, *, keepdims=None, noop_with_empty_axes=None'}
  graphferry.ir.ops.reduce_l2: {parameters: 'data, axes=None, *, keepdims=None, noop_with_empty_axes=None'}
  graphferry.ir.ops.reduce_log_sum: {parameters: 'data, axes=None, *, keepdims=None, noop_with_empty_axes=None'}
  graphferry.ir.ops.reduce_log_sum_exp: {parameters: 'data, axes=None, *, keepdims=None, noop_with_empty_axes=None'}
  graphferry.ir.ops.reduce_max: {parameters: 'data, axes=None, *, keepdims=None, noop_with_empty_axes=None'}
  graphferry.ir.ops.reduce_mean: {parameters: 'data, axes=None, *, keepdims=None, noop_with_empty_axes=None'}
  graphferry.ir.ops.reduce_min: {parameters: 'data, axes=None, *, keepdims=None, noop_with_empty_axes=None'}
  graphferry.ir.ops.reduce_prod: {parameters: 'data, axes=None, *, keepdims=None, noop_with_empty_axes=None'}
  graphferry.ir.ops.reduce_sum: {parameters: 'data, axes=None, *, keepdims=None, noop_with_empty_axes=None'}
  graphferry.ir.ops.reduce_sum_square: {parameters: 'data, axes=None, *, keepdims=None, noop_with_empty_axes=None'}
  graphferry.ir.ops.regex_full_match: {parameters: 'x, *, pattern=None'}
  graphferry.ir.ops.region_nms: {parameters: 'boxes, scores, region_counts, *, score_threshold=0.0, nms_top_k=-1, keep_top_k=-1, nms_threshold=0.3, nms_eta=1.0, normalized=True, background_label=0'}
  graphferry.ir.ops.relu: {parameters: x}
  graphferry.ir.ops.replace_matches: {parameters: 'strings, program, ranges, *, rewrite='''', every=True'}
  graphferry.ir.ops.reshape: {parameters: 'data, shape, *, allowzero=None'}
  graphferry.ir.ops.resize: {parameters: 'x, roi=None, scales=None, sizes=None, *, antialias=None, axes=None, coordinate_transformation_mode=None, cubic_coeff_a=None, exclude_outside=None, extrapolation_value=None, keep_aspect_ratio_policy=None, mode=None, nearest_mode=None'}
  graphferry.ir.ops.resize_picture: {parameters: 'picture, size, scale, *, method=''linear'''}
  graphferry.ir.ops.resize_with_pillow: {parameters: 'picture, size, *, method=''bilinear'''}
  graphferry.ir.ops.reverse_sequence: {parameters: 'input, sequence_lens, *, batch_axis=None, time_axis=None'}
  graphferry.ir.ops.rnn: {parameters: 'x, w, r, b=None, sequence_lens=None, initial_h=None, *, activation_alpha=None, activation_beta=None, activations=None, clip=None, direction=None, hidden_size=None, layout=None'}
  graphferry.ir.ops.roi_align: {parameters: 'x, rois, batch_indices, *, coordinate_transformation_mode=None, mode=None, output_height=None, output_width=None, sampling_ratio=None, spatial_scale=None'}
  graphferry.ir.ops.round: {parameters: x}
  graphferry.ir.ops.scan: {parameters: '*values, body, num_scan_inputs, scan_dtypes=()'}
  graphferry.ir.ops.scatter_elements: {parameters: 'data, indices, updates, *, axis=None, reduction=None'}
  graphferry.ir.ops.scatter_nd: {parameters: 'data, indices, updates, *, reduction=None'}
  graphferry.ir.ops.selu: {parameters: 'x, *, alpha=None, gamma=None'}
  graphferry.ir.ops.sequence_at: {parameters: 'input_sequence, position'}
  graphferry.ir.ops.sequence_construct: {parameters: '*inputs'}
  graphferry.ir.ops.sequence_empty: {parameters: '*, dtype=None'}
  graphferry.ir.ops.sequence_erase: {parameters: 'input_sequence, position=None'}
  graphferry.ir.ops.sequence_insert: {parameters: 'input_sequence, tensor, position=None'}
  graphferry.ir.ops.sequence_length: {parameters: input_sequence}
  graphferry.ir.ops.sequence_map: {parameters: 'sequence, *, body, dtype=None'}
  graphferry.ir.ops.shape: {parameters: 'data, *, end=None, start=None'}
  graphferry.ir.ops.shrink: {parameters: 'input, *, bias=None, lambd=None'}
  graphferry.ir.ops.sigmoid: {parameters: x}
  graphferry.ir.ops.sign: {parameters: input}
  graphferry.ir.ops.sin: {parameters: input}
  graphferry.ir.ops.sinh: {parameters: input}
  graphferry.ir.ops.size: {parameters: data}
  graphferry.ir.ops.slice: {parameters: 'data, starts, ends, axes=None, steps=None'}
  graphferry.ir.ops.soft_nms: {parameters: 'boxes, scores, limit, iou_threshold, score_threshold, sigma'}
  graphferry.ir.ops.softmax: {parameters: 'input, *, axis=None'}
  graphferry.ir.ops.softmax_cross_entropy_loss: {parameters: 'scores, labels, weights=None, *, ignore_index=None, reduction=None'}
  graphferry.ir.ops.softplus: {parameters: x}
  graphferry.ir.ops.softsign: {parameters: input}
  graphferry.ir.ops.source_offsets: {parameters: 'sources, offsets, rows'}
  graphferry.ir.ops.space_to_depth: {parameters: 'input, *, blocksize'}
  graphferry.ir.ops.split: {parameters: 'input, split=None, *, axis=None, num_outputs=None'}
  graphferry.ir.ops.split_at_matches: {parameters: 'strings, program, ranges'}
  graphferry.ir.ops.split_csv: {parameters: 'records, *, columns=1, allow_more=False, delimiter='','', quotes=True'}
  graphferry.ir.ops.split_strings: {parameters: 'strings, separator, *, at_any_byte=False, skip_empty=False, max_splits=-1'}
  graphferry.ir.ops.split_to_sequence: {parameters: 'input, split=None, *, axis=None, keepdims=None'}
  graphferry.ir.ops.split_unigrams: {parameters: 'texts, pieces, scores, rules, replacements, *, add_space=True, merge_spaces=True, escape_spaces=True, unknown_id=-1, unknown_score=0.0'}
  graphferry.ir.ops.split_word_pieces: {parameters: 'words, *, vocabulary=''{}'', prefix=''##'', max_bytes=100, max_characters=0, split_unknown=False'}
  graphferry.ir.ops.sqrt: {parameters: x}
  graphferry.ir.ops.squeeze: {parameters: 'data, axes=None'}
  graphferry.ir.ops.stack: {parameters: 'arrays, axis=0, *, name=None'}
  graphferry.ir.ops.stft: {parameters: 'signal, frame_step, window=None, frame_length=None, *, onesided=None'}
  graphferry.ir.ops.string_concat: {parameters: 'x, y'}
  graphferry.ir.ops.string_normalizer: {parameters: 'x, *, case_change_action=None, is_case_sensitive=None, locale=None, stopwords=None'}
  graphferry.ir.ops.string_split: {parameters: 'x, *, delimiter=None, maxsplit=None'}
  graphferry.ir.ops.sub: {parameters: 'a, b'}
  graphferry.ir.ops.sum: {parameters: '*data_0'}
  graphferry.ir.ops.svd: {parameters: x}
  graphferry.ir.ops.tan: {parameters: input}
  graphferry.ir.ops.tanh: {parameters: input}
  graphferry.ir.ops.tf_idf_vectorizer: {parameters: 'x, *, max_gram_length, max_skip_count, min_gram_length, mode, ngram_counts, ngram_indexes, pool_int64s=None, pool_strings=None, weights=None'}
  graphferry.ir.ops.thresholded_relu: {parameters: 'x, *, alpha=None'}
  graphferry.ir.ops.tile: {parameters: 'input, repeats'}
  graphferry.ir.ops.tokenize: {parameters: 'texts, *, tokenizer='''', max_length=0, special_tokens=True'}
  graphferry.ir.ops.tokenize_to_length: {parameters: 'texts, *, tokenizer='''', max_length=0, special_tokens=True, length=128'}
  graphferry.ir.ops.top_k: {parameters: 'x, k, *, axis=None, largest=None, sorted=None'}
  graphferry.ir.ops.topk: {same_as: graphferry.ir.ops.top_k}
  graphferry.ir.ops.transpose: {parameters: 'data, *, perm=None'}
  graphferry.ir.ops.triangular_solve: {parameters: 'a, b, *, upper=True, unitriangular=False'}
  graphferry.ir.ops.trilu: {parameters: 'input, k=None, *, upper=None'}
  graphferry.ir.ops.unique: {parameters: 'x, *, axis=None, sorted=None'}
  graphferry.ir.ops.unpack_strings: {parameters: strings}
  graphferry.ir.ops.unsqueeze: {parameters: 'data, axes'}
  graphferry.ir.ops.viterbi_decode: {parameters: 'potentials, transitions, lengths, *, include_bos_eos_tag=True'}
  graphferry.ir.ops.warp_picture: {parameters: 'picture, transform, size'}
  graphferry.ir.ops.where: {parameters: 'condition, x, y'}
  graphferry.ir.ops.xor: {parameters: 'a, b'}
  graphferry.ir.ops.yolo_box: {parameters: 'x, image_sizes, anchors, *, class_num=1, conf_threshold=0.01, downsample_ratio=32, clip_bbox=True, scale_x_y=1.0, iou_aware=False, iou_aware_factor=0.5'}
  graphferry.ir.ops.zeros: {parameters: 'shape, dtype=''float32'', *, name=None'}
  graphferry.plugin.Const: {summary: '`Const[int]`, `Const[list[int]]` and so on annotate an operand that must be constant. The rule gets Python numbers.'}
  graphferry.plugin.Emitter: {kind: class, special_methods: [getattr], summary: 'The first argument of a [rule](rules.md). Each ONNX operator is a method, as in `op.Add(x, 1)`.'}
  graphferry.plugin.Emitter.several: {parameters: 'op_type, count, /, *operands, **attributes', summary: Emit an operator with `count` results.}
  graphferry.plugin.Emitter.custom: {parameters: 'name, /, *inputs, standard=False, **attributes', summary: 'Emit a custom op, with its standard body where it has one. With `standard`, only the body.'}
  graphferry.plugin.Emitter.constant: {parameters: 'value, dtype=None', summary: Return a constant.}
  graphferry.plugin.Emitter.cast: {parameters: 'x, dtype', summary: Return `x` in another dtype.}
  graphferry.plugin.Emitter.scalar: {parameters: 'x, dtype=None', summary: Reshape a tensor of one element to rank 0.}
  graphferry.plugin.Emitter.ints: {parameters: '*parts', summary: 'Join integers, lists and tensors into one int64 vector.'}
  graphferry.plugin.Emitter.size: {parameters: 'x, axis', summary: 'Return the size of one axis, as an int64 scalar.'}
  graphferry.plugin.Emitter.known: {parameters: x, summary: 'Return the array of a constant or a weight, whatever its size, and None for any other value.'}
  graphferry.plugin.Ints: {summary: Annotates an operand that the rule gets as one int64 vector.}
  graphferry.plugin.Unsupported: {kind: class, parameters: 'reason, way_out=None', caught_by: [GraphferryError, Exception], summary: Raised by a rule for what it cannot translate exactly. `reason` follows the operator's type.}
  graphferry.plugin.Unsupported.way_out: {}
  graphferry.plugin.Value: {kind: class, special_methods: [add, radd, sub, rsub, mul, rmul, truediv, rtruediv, floordiv, rfloordiv, mod, rmod, pow, rpow, matmul, rmatmul, neg, abs, and, rand, or, ror, xor, rxor, invert, lt, le, gt, ge, getitem], summary: A tensor that a rule takes or returns.}
  graphferry.plugin.Value.dtype: {}
  graphferry.plugin.Value.shape: {}
  graphferry.plugin.Value.rank: {}
  graphferry.plugin.Value.constant: {}
  graphferry.plugin.Value.axis: {parameters: axis, summary: 'Return an axis, which may be negative, as counted from the front.'}
  graphferry.plugin.branch: {parameters: 'op, condition, then, otherwise', summary: 'Return the results of `then()` where `condition` holds, else of `otherwise()`. Only that side runs.'}
  graphferry.plugin.keras: {summary: The dialect of Keras's layers and ops.}
  graphferry.plugin.legacy: {summary: The dialect of Paddle 1's and Paddle 2's operators.}
  graphferry.plugin.loop: {parameters: 'op, condition, state, body', summary: 'While `condition` holds, run `body`, which maps the state to (condition, *state).'}
  graphferry.plugin.pir: {summary: The dialect of Paddle 3's operators.}
  graphferry.plugin.pir_custom: {summary: The dialect of operators that users compile for Paddle 3.}
  graphferry.plugin.repeat: {parameters: 'op, count, state, step', summary: 'Run `step(i, *state)`, which returns the next state, for each `i` below the int64 scalar `count`.'}
  graphferry.plugin.tf: {summary: The dialect of TensorFlow's operators.}
  graphferry.plugin.tflite: {summary: The dialect of TFLite's operators.}
  graphferry.custom_ops.Body: {kind: class, special_methods: [getattr], summary: The first argument of a custom op's standard body. Each ONNX operator with one output is a method.}
  graphferry.custom_ops.Body.node: {parameters: 'op_type, *inputs, outputs=1, **attributes', summary: 'Emit an ONNX operator, and return a list of its `outputs` results.'}
  graphferry.custom_ops.Body.constant: {parameters: 'value, dtype=None', summary: 'Return a literal as a value, to compute with.'}
  graphferry.custom_ops.Body.fixed_size: {parameters: name, summary: 'Return a size that the declaration names if it is known at export, and otherwise None.'}
  graphferry.custom_ops.Body.size: {parameters: name, summary: 'Return a size that the declaration names, as a scalar.'}
  graphferry.custom_ops.Body.shape: {parameters: '*sizes', summary: 'Join declared sizes, numbers and scalars into a vector.'}
  graphferry.custom_ops.Body.reshape: {parameters: 'x, *sizes', summary: Reshape to sizes that are given as for `shape`.}
  graphferry.custom_ops.Body.cast: {parameters: 'x, dtype', summary: Return `x` in another dtype.}
  graphferry.custom_ops.Body.unstack: {parameters: 'x, count, axis', summary: 'Return the `count` slices of `x` along an axis, without that axis.'}
  graphferry.custom_ops.Body.filled: {parameters: 'shape, element', summary: Return a tensor of this shape that holds only `element`.}
  graphferry.custom_ops.Body.all: {parameters: mask, summary: 'Return whether every element of `mask` is true, as a scalar.'}
  graphferry.custom_ops.Body.require: {parameters: 'condition, value, otherwise', summary: 'Return `value` if `condition` holds, and otherwise fail the run at a node named `otherwise`.'}
  graphferry.custom_ops.Body.branch: {parameters: 'condition, then, otherwise', summary: 'Return `then()` if `condition` holds, and `otherwise()` if not.'}
  graphferry.custom_ops.Body.loop: {parameters: 'limit, start, step, *state', summary: 'Run `go_on, *state = step(*state)` at most `limit` times, if `start`; return the last state.'}
  graphferry.custom_ops.Body.repeat: {parameters: 'count, step, *state', summary: 'Run `state = step(turn, *state)` `count` times. Any further results of the turns are stacked.'}
  graphferry.custom_ops.BodyValue: {kind: class, special_methods: [add, radd, sub, rsub, mul, rmul, truediv, rtruediv, floordiv, rfloordiv, mod, rmod, pow, rpow, matmul, rmatmul, neg, abs, and, or, xor, invert, lt, le, gt, ge, getitem], summary: 'A tensor of a body. `/` truncates integers, and `x[i]` gathers along the first axis.'}
  graphferry.custom_ops.CustomOp: {kind: class, parameters: 'name, inputs, outputs, attributes={}, body=None, domain=''graphferry'', row_axis=None, python=None, prepare=None', summary: 'The declaration of an op, whose kernel is native or in Python. See [custom-ops.md](custom-ops.md#adding-an-op).'}
  graphferry.custom_ops.CustomOp.name: {}
  graphferry.custom_ops.CustomOp.inputs: {}
  graphferry.custom_ops.CustomOp.outputs: {}
  graphferry.custom_ops.CustomOp.attributes: {}
  graphferry.custom_ops.CustomOp.body: {}
  graphferry.custom_ops.CustomOp.domain: {}
  graphferry.custom_ops.CustomOp.row_axis: {}
  graphferry.custom_ops.CustomOp.python: {}
  graphferry.custom_ops.CustomOp.prepare: {}
  graphferry.custom_ops.CustomOp.input_tensors: {}
  graphferry.custom_ops.CustomOp.output_tensors: {}
  graphferry.custom_ops.CustomOp.dtype_choices: {}
  graphferry.custom_ops.CustomOp.input_sizes: {}
  graphferry.custom_ops.CustomOp.found_sizes: {}
  graphferry.custom_ops.CustomOp.layout: {}
  graphferry.custom_ops.CustomOp.has_strings: {}
  graphferry.custom_ops.CustomOp.attribute_type: {parameters: name, summary: 'Return the attribute''s type, as an annotation spells it.'}
  graphferry.custom_ops.CustomOp.sizes: {parameters: shapes, summary: 'Return each named size, as far as the inputs'' shapes give it.'}
  graphferry.custom_ops.CustomOp.output_shapes: {parameters: 'shapes, attributes', summary: 'Return the outputs'' shapes, as far as the inputs'' shapes and the attributes give them.'}
  graphferry.custom_ops.describe_library: {parameters: '', summary: 'Return one line that says which devices the library was built for, and by which compilers.'}
  graphferry.custom_ops.has_library: {parameters: '', summary: Return whether the package was installed with its native library.}
  graphferry.custom_ops.include_dir: {parameters: '', summary: Return the folder of the C++ headers that a library of one's own ops is built with.}
  graphferry.custom_ops.library_path: {parameters: '', summary: Return the file to pass to `SessionOptions.register_custom_ops_library`.}
  graphferry.custom_ops.register: {parameters: op, summary: Make your op known to the exporter. Its name and its domain must not be graphferry's.}
  graphferry.custom_ops.binary_strings.string_tensor: {parameters: elements, summary: Return an array of `bytes` or `str` as a value that a session can be fed.}
  graphferry.custom_ops.binary_strings.elements_of: {parameters: tensor, summary: 'Return a string tensor, which `run_with_ort_values` gave, as an array of `bytes`.'}
  graphferry.pipelines.Tokenizer: {kind: class, parameters: path, summary: 'A Hugging Face `tokenizer.json`, or the folder that holds one. Programs that use it keep a copy.'}
  graphferry.pipelines.Tokenizer.encode: {parameters: 'text, pair=None, *, max_length=None, pad_to=None, special_tokens=True', summary: 'Turn strings [N] into `input_ids`, `attention_mask` and `token_type_ids`, each int64 [N, length].'}
  graphferry.pipelines.Tokenizer.decode: {parameters: 'ids, *, special_tokens=False', summary: 'Turn integers [N, length] into strings [N]. Ids that the tokenizer lacks spell nothing.'}
  graphferry.pipelines.each_row: {parameters: 'batches, body, *, joined=()', summary: 'Call `body` on one row of each of `batches` at a time, and stack each of its results.'}
  graphferry.pipelines.from_config: {parameters: 'model, config=None', summary: 'Return a model with the steps of its YAML file around it: encoded pictures in, the answer out.'}
  graphferry.pipelines.ocr: {parameters: 'detector, recogniser, *, classifier=None, characters=None', summary: 'Return a program that takes encoded pictures, and gives their lines of text in reading order.'}
  graphferry.server.Client: {same_as: graphferry.Client}
  graphferry.server.Server: {kind: class, parameters: 'settings, *, convert=None, build_pipeline=None', special_methods: [enter, exit], summary: Serves on threads of its own inside a `with` block. The models are loaded before the block starts.}
  graphferry.server.Server.grpc_address: {}
  graphferry.server.Server.http_address: {}
  graphferry.server.Settings: {kind: class, parameters: 'path, *, name=None, poll_seconds=2, model_config=False, config_poll_seconds=None, labels_before_loading=False, warm_up_requests=True, model_control=False, op_libraries=(), plugins=(), cache_dir=None, cache_bytes=10737418240, device=''auto'', threads=None, tuning=True, workers=4, in_process=False, memory_bytes=None, gpu_memory_bytes=None, run_seconds=0, host=''127.0.0.1'', grpc_port=8001, http_port=8000, fast_path=True, tls_cert=None, tls_key=None, tls_client_ca=None, token_file=None, max_request_bytes=268435456, max_queued_calls=256, max_queued_bytes=1073741824, max_sequences=10000, max_state_bytes=268435456, max_connection_seconds=0, drain_seconds=25, otlp_endpoint=None, tf_serving=...', summary: The argument and flags of `graphferry serve`. A port of 0 picks a free one.}
  graphferry.server.Settings.path: {}
  graphferry.server.Settings.name: {}
  graphferry.server.Settings.poll_seconds: {}
  graphferry.server.Settings.model_config: {}
  graphferry.server.Settings.config_poll_seconds: {}
  graphferry.server.Settings.labels_before_loading: {}
  graphferry.server.Settings.warm_up_requests: {}
  graphferry.server.Settings.model_control: {}
  graphferry.server.Settings.op_libraries: {}
  graphferry.server.Settings.plugins: {}
  graphferry.server.Settings.cache_dir: {}
  graphferry.server.Settings.cache_bytes: {}
  graphferry.server.Settings.device: {}
  graphferry.server.Settings.threads: {}
  graphferry.server.Settings.tuning: {}
  graphferry.server.Settings.workers: {}
  graphferry.server.Settings.in_process: {}
  graphferry.server.Settings.memory_bytes: {}
  graphferry.server.Settings.gpu_memory_bytes: {}
  graphferry.server.Settings.run_seconds: {}
  graphferry.server.Settings.host: {}
  graphferry.server.Settings.grpc_port: {}
  graphferry.server.Settings.http_port: {}
  graphferry.server.Settings.fast_path: {}
  graphferry.server.Settings.tls_cert: {}
  graphferry.server.Settings.tls_key: {}
  graphferry.server.Settings.tls_client_ca: {}
  graphferry.server.Settings.token_file: {}
  graphferry.server.Settings.max_request_bytes: {}
  graphferry.server.Settings.max_queued_calls: {}
  graphferry.server.Settings.max_queued_bytes: {}
  graphferry.server.Settings.max_sequences: {}
  graphferry.server.Settings.max_state_bytes: {}
  graphferry.server.Settings.max_connection_seconds: {}
  graphferry.server.Settings.drain_seconds: {}
  graphferry.server.Settings.otlp_endpoint: {}
  graphferry.server.Settings.tf_serving: {}
  graphferry.server.samples.FILE_NAME: {value: samples.npz, summary: 'The [file of samples](model-repository.md) that a model''s version must reproduce before it is served.'}
  graphferry.server.samples.Run: {kind: class, parameters: 'inputs, outputs', summary: 'One run''s inputs and expected outputs, by name.'}
  graphferry.server.samples.Run.inputs: {}
  graphferry.server.samples.Run.outputs: {}
  graphferry.server.samples.Samples: {kind: class, parameters: 'runs, rtol, atol', summary: 'Runs, and the tolerances for their outputs.'}
  graphferry.server.samples.Samples.runs: {}
  graphferry.server.samples.Samples.rtol: {}
  graphferry.server.samples.Samples.atol: {}
  graphferry.server.samples.write: {parameters: 'file, samples', summary: 'Write a file of samples. It is replaced in one step, since a server may be watching it.'}
  graphferry.server.samples.read: {parameters: file, summary: 'Read a file of samples. Strings come back as `bytes`, as they do from a server.'}
  graphferry.server.samples.difference: {parameters: 'expected, actual, rtol, atol', summary: 'Describe the first expected output that differs, or return None. Floats get both tolerances, and integers of 8 or 16 bits get `atol`.'}
  graphferry.server.protocol.datatypes.BY_NAME: {keys: [BOOL, UINT8, UINT16, UINT32, UINT64, INT8, INT16, INT32, INT64, BF16, FP16, FP32, FP64, BYTES], summary: 'Each `Datatype`, by the protocol''s name for it, such as `"FP32"`.'}
  graphferry.server.protocol.datatypes.Datatype: {kind: class, summary: 'An element type of the protocol, with its NumPy dtype.'}
  graphferry.server.protocol.datatypes.Datatype.name: {}
  graphferry.server.protocol.datatypes.Datatype.dtype: {}
returned:
  Dialect: {kind: class, summary: 'The rules for one framework''s operators: `legacy`, `pir`, `pir_custom`, `tf`, `tflite` or `keras`.'}
  Dialect.rule: {parameters: 'types, slots=None, /, *, ignores='''', **spelling', summary: 'Return a decorator that registers a [rule](rules.md) for the operator types in `types`, which spaces separate.'}
  KerasDialect: {kind: class, summary: 'That of `keras`, which also registers layers.'}
  KerasDialect.layer: {parameters: 'types, /, *, weights='''', state='''', children=..., passes_mask=False, autocast=True, state_size=..., ignores='''', **spelling', summary: 'Return a decorator that registers a [layer](keras.md#a-layer-of-your-own) for the classes in `types`, which spaces separate.'}
  Output: {kind: class, summary: 'An item of `Program.outputs`: the name that callers use, and the name of the variable behind it.'}
  Output.name: {}
  Output.variable: {}
  PruneReport: {kind: class, summary: '`Program.report` and `Export.report`: what pruning kept and removed.'}
  PruneReport.kept: {}
  PruneReport.removed: {}
  PruneReport.removed_inputs: {}
  PruneReport.removed_weights: {}
  PruneReport.notes: {}
  Step: {kind: class, summary: 'The argument of a gradient rule: one operator, with the gradients of its outputs. The rule returns the gradient of the input at position `wrt`. `x` is the first input, `y` the first output and `g` the gradient of `y`.'}
  Step.op_type: {}
  Step.inputs: {}
  Step.outputs: {}
  Step.gradients: {}
  Step.attributes: {}
  Step.wrt: {}
  Step.input: {parameters: position, summary: Return an input that must be present.}
  Step.optional: {parameters: position, summary: 'Return an input, or None if it was left out.'}
  Step.x: {}
  Step.y: {}
  Step.g: {}
  Step.only_for_first_input: {parameters: '', summary: Raise an error unless `wrt` is 0.}
  Step.again: {parameters: x, summary: Apply the same operator to another first input.}
  Type: {kind: class, summary: '`Variable.type`, and each of `Export.inputs` and `Export.outputs`. None means unknown.'}
  Type.dtype: {}
  Type.shape: {}
  Type.kind: {}
  Type.lod_level: {}
commands:
  graphferry: {kind: command, summary: 'Prune a model for inference, export it to ONNX and serve it over gRPC.'}
  graphferry --version: {spellings: [--version]}
  graphferry --help: {spellings: [-h, --help]}
  graphferry bench: {kind: command, summary: Measure the throughput and latency of MODEL on any Open Inference Protocol server.}
  graphferry bench MODEL: {takes: text, required: true, variable: GRAPHFERRY_BENCH_MODEL, position: 0}
  graphferry bench --address: {takes: text, default: '127.0.0.1:8001', variable: GRAPHFERRY_BENCH_ADDRESS, spellings: [--address]}
  graphferry bench --model-version: {takes: text, default: '', variable: GRAPHFERRY_BENCH_MODEL_VERSION, spellings: [--model-version]}
  graphferry bench --concurrency: {takes: text, default: '1,2,4,8,16,32', variable: GRAPHFERRY_BENCH_CONCURRENCY, spellings: [--concurrency]}
  graphferry bench --seconds: {takes: float, default: 2.0, variable: GRAPHFERRY_BENCH_SECONDS, spellings: [--seconds]}
  graphferry bench --shape: {takes: text, repeats: true, variable: GRAPHFERRY_BENCH_SHAPE, spellings: [--shape]}
  graphferry bench --inputs: {takes: file, variable: GRAPHFERRY_BENCH_INPUTS, spellings: [--inputs]}
  graphferry bench --file: {takes: file, variable: GRAPHFERRY_BENCH_FILE, spellings: [--file]}
  graphferry bench --plot: {takes: file, variable: GRAPHFERRY_BENCH_PLOT, spellings: [--plot]}
  graphferry bench --json: {variable: GRAPHFERRY_BENCH_JSON, spellings: [--json]}
  graphferry bench --token-file: {takes: file, variable: GRAPHFERRY_BENCH_TOKEN_FILE, spellings: [--token-file]}
  graphferry bench --tls: {variable: GRAPHFERRY_BENCH_TLS, spellings: [--tls]}
  graphferry bench --tls-ca: {takes: file, variable: GRAPHFERRY_BENCH_TLS_CA, spellings: [--tls-ca]}
  graphferry bench --tls-cert: {takes: file, variable: GRAPHFERRY_BENCH_TLS_CERT, spellings: [--tls-cert]}
  graphferry bench --tls-key: {takes: file, variable: GRAPHFERRY_BENCH_TLS_KEY, spellings: [--tls-key]}
  graphferry bench --help: {spellings: [-h, --help]}
  graphferry demo: {kind: command, summary: 'Train a small detector, export it, serve it and call it.'}
  graphferry demo --help: {spellings: [-h, --help]}
  graphferry export: {kind: command, summary: Prune MODEL for inference and write it as ONNX.}
  graphferry export MODEL: {takes: path, required: true, position: 0}
  graphferry export --out: {takes: path, required: true, spellings: [-o, --out]}
  graphferry export --inputs: {takes: text, spellings: [--inputs]}
  graphferry export --outputs: {takes: text, spellings: [--outputs]}
  graphferry export --signature: {takes: text, spellings: [--signature]}
  graphferry export --tag: {takes: text, spellings: [--tag]}
  graphferry export --bind: {takes: text, repeats: true, spellings: [--bind]}
  graphferry export --shape: {takes: text, repeats: true, spellings: [--shape]}
  graphferry export --portable: {spellings: [--portable]}
  graphferry export --all-signatures: {spellings: [--all-signatures]}
  graphferry export --stateful: {spellings: [--stateful]}
  graphferry export --rename: {takes: text, repeats: true, spellings: [--rename]}
  graphferry export --opset: {takes: integer, spellings: [--opset]}
  graphferry export --precision: {choices: [fp32, fp16, int8], default: fp32, spellings: [--precision]}
  graphferry export --samples: {takes: path, repeats: true, spellings: [--samples]}
  graphferry export --max-error: {takes: float, spellings: [--max-error]}
  graphferry export --nchw: {takes: text, spellings: [--nchw]}
  graphferry export --check: {default: true, spellings: [--check, --no-check]}
  graphferry export --plugin: {takes: text, repeats: true, variable: GRAPHFERRY_PLUGIN, spellings: [--plugin]}
  graphferry export --op-library: {takes: file, repeats: true, variable: GRAPHFERRY_OP_LIBRARY, spellings: [--op-library]}
  graphferry export --help: {spellings: [-h, --help]}
  graphferry inspect: {kind: command, summary: 'Show what MODEL holds, and what an export would prune, make custom or refuse.'}
  graphferry inspect MODEL: {takes: path, required: true, position: 0}
  graphferry inspect --json: {spellings: [--json]}
  graphferry inspect --html: {takes: file, spellings: [--html]}
  graphferry inspect --inputs: {takes: text, spellings: [--inputs]}
  graphferry inspect --outputs: {takes: text, spellings: [--outputs]}
  graphferry inspect --signature: {takes: text, spellings: [--signature]}
  graphferry inspect --tag: {takes: text, spellings: [--tag]}
  graphferry inspect --bind: {takes: text, repeats: true, spellings: [--bind]}
  graphferry inspect --shape: {takes: text, repeats: true, spellings: [--shape]}
  graphferry inspect --portable: {spellings: [--portable]}
  graphferry inspect --check: {default: true, spellings: [--check, --no-check]}
  graphferry inspect --plugin: {takes: text, repeats: true, variable: GRAPHFERRY_PLUGIN, spellings: [--plugin]}
  graphferry inspect --op-library: {takes: file, repeats: true, variable: GRAPHFERRY_OP_LIBRARY, spellings: [--op-library]}
  graphferry inspect --help: {spellings: [-h, --help]}
  graphferry op: {kind: command, summary: 'Start, build and test an op of your own, for an operator that graphferry lacks.'}
  graphferry op --help: {spellings: [-h, --help]}
  graphferry op new: {kind: command, summary: Write a working op to start from.}
  graphferry op new NAME: {takes: text, required: true, position: 0}
  graphferry op new --help: {spellings: [-h, --help]}
  graphferry op build: {kind: command, summary: 'Compile an op''s kernels, and run its tests.'}
  graphferry op build FOLDER: {takes: directory, default: ., position: 0}
  graphferry op build --help: {spellings: [-h, --help]}
  graphferry pipeline: {kind: command, summary: Write one ONNX model that takes encoded pictures and gives the answer.}
  graphferry pipeline MODEL: {takes: path, required: true, position: 0}
  graphferry pipeline RECOGNISER: {takes: path, position: 1}
  graphferry pipeline --out: {takes: path, required: true, spellings: [-o, --out]}
  graphferry pipeline --config: {takes: path, spellings: [--config]}
  graphferry pipeline --classifier: {takes: path, spellings: [--classifier]}
  graphferry pipeline --characters: {takes: path, spellings: [--characters]}
  graphferry pipeline --rename: {takes: text, repeats: true, spellings: [--rename]}
  graphferry pipeline --opset: {takes: integer, spellings: [--opset]}
  graphferry pipeline --precision: {choices: [fp32, fp16, int8], default: fp32, spellings: [--precision]}
  graphferry pipeline --samples: {takes: path, repeats: true, spellings: [--samples]}
  graphferry pipeline --max-error: {takes: float, spellings: [--max-error]}
  graphferry pipeline --check: {default: true, spellings: [--check, --no-check]}
  graphferry pipeline --plugin: {takes: text, repeats: true, variable: GRAPHFERRY_PLUGIN, spellings: [--plugin]}
  graphferry pipeline --op-library: {takes: file, repeats: true, variable: GRAPHFERRY_OP_LIBRARY, spellings: [--op-library]}
  graphferry pipeline --help: {spellings: [-h, --help]}
  graphferry serve: {kind: command, summary: 'Serve models over gRPC and HTTP, with the Open Inference Protocol.'}
  graphferry serve PATH: {takes: path, variable: GRAPHFERRY_PATH, position: 0}
  graphferry serve --demo: {variable: GRAPHFERRY_DEMO, spellings: [--demo]}
  graphferry serve --pipeline: {variable: GRAPHFERRY_PIPELINE, spellings: [--pipeline]}
  graphferry serve --name: {takes: text, variable: GRAPHFERRY_NAME, spellings: [--name]}
  graphferry serve --poll-seconds: {takes: float, default: 2, variable: GRAPHFERRY_POLL_SECONDS, spellings: [--poll-seconds]}
  graphferry serve --model-config: {variable: GRAPHFERRY_MODEL_CONFIG, spellings: [--model-config]}
  graphferry serve --model-control: {variable: GRAPHFERRY_MODEL_CONTROL, spellings: [--model-control]}
  graphferry serve --plugin: {takes: text, repeats: true, variable: GRAPHFERRY_PLUGIN, spellings: [--plugin]}
  graphferry serve --op-library: {takes: file, repeats: true, variable: GRAPHFERRY_OP_LIBRARY, spellings: [--op-library]}
  graphferry serve --cache-dir: {takes: directory, variable: GRAPHFERRY_CACHE_DIR, spellings: [--cache-dir]}
  graphferry serve --cache-bytes: {takes: integer, default: 10737418240, variable: GRAPHFERRY_CACHE_BYTES, spellings: [--cache-bytes]}
  graphferry serve --device: {choices: [auto, cpu, cuda], default: auto, variable: GRAPHFERRY_DEVICE, spellings: [--device]}
  graphferry serve --threads: {takes: integer, variable: GRAPHFERRY_THREADS, spellings: [--threads]}
  graphferry serve --tuning: {default: true, variable: GRAPHFERRY_TUNING, spellings: [--tuning, --no-tuning]}
  graphferry serve --workers: {takes: integer, default: 4, variable: GRAPHFERRY_WORKERS, spellings: [--workers]}
  graphferry serve --in-process: {variable: GRAPHFERRY_IN_PROCESS, spellings: [--in-process]}
  graphferry serve --memory-bytes: {takes: integer, variable: GRAPHFERRY_MEMORY_BYTES, spellings: [--memory-bytes]}
  graphferry serve --gpu-memory-bytes: {takes: integer, variable: GRAPHFERRY_GPU_MEMORY_BYTES, spellings: [--gpu-memory-bytes]}
  graphferry serve --run-seconds: {takes: float, default: 0, variable: GRAPHFERRY_RUN_SECONDS, spellings: [--run-seconds]}
  graphferry serve --host: {takes: text, default: 127.0.0.1, variable: GRAPHFERRY_HOST, spellings: [--host]}
  graphferry serve --grpc-port: {takes: integer, default: 8001, variable: GRAPHFERRY_GRPC_PORT, spellings: [--grpc-port]}
  graphferry serve --http-port: {takes: integer, default: 8000, variable: GRAPHFERRY_HTTP_PORT, spellings: [--http-port]}
  graphferry serve --fast-path: {default: true, variable: GRAPHFERRY_FAST_PATH, spellings: [--fast-path, --no-fast-path]}
  graphferry serve --tls-cert: {takes: file, variable: GRAPHFERRY_TLS_CERT, spellings: [--tls-cert]}
  graphferry serve --tls-key: {takes: file, variable: GRAPHFERRY_TLS_KEY, spellings: [--tls-key]}
  graphferry serve --tls-client-ca: {takes: file, variable: GRAPHFERRY_TLS_CLIENT_CA, spellings: [--tls-client-ca]}
  graphferry serve --token-file: {takes: file, variable: GRAPHFERRY_TOKEN_FILE, spellings: [--token-file]}
  graphferry serve --max-request-bytes: {takes: integer, default: 268435456, variable: GRAPHFERRY_MAX_REQUEST_BYTES, spellings: [--max-request-bytes]}
  graphferry serve --max-queued-calls: {takes: integer, default: 256, variable: GRAPHFERRY_MAX_QUEUED_CALLS, spellings: [--max-queued-calls]}
  graphferry serve --max-queued-bytes: {takes: integer, default: 1073741824, variable: GRAPHFERRY_MAX_QUEUED_BYTES, spellings: [--max-queued-bytes]}
  graphferry serve --max-sequences: {takes: integer, default: 10000, variable: GRAPHFERRY_MAX_SEQUENCES, spellings: [--max-sequences]}
  graphferry serve --max-state-bytes: {takes: integer, default: 268435456, variable: GRAPHFERRY_MAX_STATE_BYTES, spellings: [--max-state-bytes]}
  graphferry serve --max-connection-seconds: {takes: float, default: 0, variable: GRAPHFERRY_MAX_CONNECTION_SECONDS, spellings: [--max-connection-seconds]}
  graphferry serve --drain-seconds: {takes: float, default: 25, variable: GRAPHFERRY_DRAIN_SECONDS, spellings: [--drain-seconds]}
  graphferry serve --otlp-endpoint: {takes: text, variable: GRAPHFERRY_OTLP_ENDPOINT, spellings: [--otlp-endpoint]}
  graphferry serve --log-format: {choices: [text, json], default: text, variable: GRAPHFERRY_LOG_FORMAT, spellings: [--log-format]}
  graphferry serve --help: {spellings: [-h, --help]}
  graphferry tf-serving: {kind: command, summary: 'Serve in place of tensorflow_model_server, with its flags.'}
  graphferry tf-serving --port: {takes: integer, spellings: [--port]}
  graphferry tf-serving --grpc_socket_path: {takes: text, spellings: [--grpc_socket_path]}
  graphferry tf-serving --grpc_channel_arguments: {takes: text, spellings: [--grpc_channel_arguments]}
  graphferry tf-serving --ssl_config_file: {takes: text, spellings: [--ssl_config_file]}
  graphferry tf-serving --rest_api_port: {takes: integer, spellings: [--rest_api_port]}
  graphferry tf-serving --rest_api_timeout_in_ms: {takes: integer, spellings: [--rest_api_timeout_in_ms]}
  graphferry tf-serving --rest_api_enable_cors_support: {takes: boolean, spellings: [--rest_api_enable_cors_support]}
  graphferry tf-serving --monitoring_config_file: {takes: text, spellings: [--monitoring_config_file]}
  graphferry tf-serving --model_name: {takes: text, spellings: [--model_name]}
  graphferry tf-serving --model_base_path: {takes: text, spellings: [--model_base_path]}
  graphferry tf-serving --model_config_file: {takes: text, spellings: [--model_config_file]}
  graphferry tf-serving --model_config_file_poll_wait_seconds: {takes: integer, spellings: [--model_config_file_poll_wait_seconds]}
  graphferry tf-serving --file_system_poll_wait_seconds: {takes: integer, spellings: [--file_system_poll_wait_seconds]}
  graphferry tf-serving --allow_version_labels_for_unavailable_models: {takes: boolean, spellings: [--allow_version_labels_for_unavailable_models]}
  graphferry tf-serving --saved_model_tags: {takes: text, spellings: [--saved_model_tags]}
  graphferry tf-serving --prefer_tflite_model: {takes: boolean, spellings: [--prefer_tflite_model]}
  graphferry tf-serving --enable_model_warmup: {takes: boolean, spellings: [--enable_model_warmup]}
  graphferry tf-serving --enable_signature_method_name_check: {takes: boolean, spellings: [--enable_signature_method_name_check]}
  graphferry tf-serving --enable_serialization_as_tensor_content: {takes: boolean, spellings: [--enable_serialization_as_tensor_content]}
  graphferry tf-serving --batching_parameters_file: {takes: text, spellings: [--batching_parameters_file]}
  graphferry tf-serving --per_process_gpu_memory_fraction: {takes: float, spellings: [--per_process_gpu_memory_fraction]}
  graphferry tf-serving --tensorflow_intra_op_parallelism: {takes: integer, spellings: [--tensorflow_intra_op_parallelism]}
  graphferry tf-serving --tensorflow_session_parallelism: {takes: integer, spellings: [--tensorflow_session_parallelism]}
  graphferry tf-serving --version: {takes: boolean, spellings: [--version]}
  graphferry tf-serving --enable_batching: {takes: boolean, spellings: [--enable_batching]}
  graphferry tf-serving --enable_grpc_healthcheck_service: {takes: boolean, spellings: [--enable_grpc_healthcheck_service]}
  graphferry tf-serving --enable_profiler: {takes: boolean, spellings: [--enable_profiler]}
  graphferry tf-serving --flush_filesystem_caches: {takes: boolean, spellings: [--flush_filesystem_caches]}
  graphferry tf-serving --grpc_max_threads: {takes: integer, spellings: [--grpc_max_threads]}
  graphferry tf-serving --load_retry_interval_micros: {takes: integer, spellings: [--load_retry_interval_micros]}
  graphferry tf-serving --max_num_load_retries: {takes: integer, spellings: [--max_num_load_retries]}
  graphferry tf-serving --num_load_threads: {takes: integer, spellings: [--num_load_threads]}
  graphferry tf-serving --num_request_iterations_for_warmup: {takes: integer, spellings: [--num_request_iterations_for_warmup]}
  graphferry tf-serving --num_tflite_interpreters_per_pool: {takes: integer, spellings: [--num_tflite_interpreters_per_pool]}
  graphferry tf-serving --num_tflite_pools: {takes: integer, spellings: [--num_tflite_pools]}
  graphferry tf-serving --num_unload_threads: {takes: integer, spellings: [--num_unload_threads]}
  graphferry tf-serving --remove_unused_fields_from_bundle_metagraph: {takes: boolean, spellings: [--remove_unused_fields_from_bundle_metagraph]}
  graphferry tf-serving --rest_api_num_threads: {takes: integer, spellings: [--rest_api_num_threads]}
  graphferry tf-serving --skip_initialize_tpu: {takes: boolean, spellings: [--skip_initialize_tpu]}
  graphferry tf-serving --tensorflow_inter_op_parallelism: {takes: integer, spellings: [--tensorflow_inter_op_parallelism]}
  graphferry tf-serving --tensorflow_session_config_file: {takes: text, spellings: [--tensorflow_session_config_file]}
  graphferry tf-serving --thread_pool_factory_config_file: {takes: text, spellings: [--thread_pool_factory_config_file]}
  graphferry tf-serving --xla_cpu_compilation_enabled: {takes: boolean, spellings: [--xla_cpu_compilation_enabled]}
  graphferry tf-serving --xla_gpu_compilation_enabled: {takes: boolean, spellings: [--xla_gpu_compilation_enabled]}
  graphferry tf-serving --enable_per_model_batching_parameters: {takes: boolean, spellings: [--enable_per_model_batching_parameters]}
  graphferry tf-serving --mixed_precision: {takes: text, spellings: [--mixed_precision]}
  graphferry tf-serving --platform_config_file: {takes: text, spellings: [--platform_config_file]}
  graphferry tf-serving --use_alts_credentials: {takes: boolean, spellings: [--use_alts_credentials]}
  graphferry tf-serving --pipeline: {variable: GRAPHFERRY_PIPELINE, spellings: [--pipeline]}
  graphferry tf-serving --poll-seconds: {takes: float, default: 2, variable: GRAPHFERRY_POLL_SECONDS, spellings: [--poll-seconds]}
  graphferry tf-serving --model-control: {variable: GRAPHFERRY_MODEL_CONTROL, spellings: [--model-control]}
  graphferry tf-serving --plugin: {takes: text, repeats: true, variable: GRAPHFERRY_PLUGIN, spellings: [--plugin]}
  graphferry tf-serving --op-library: {takes: file, repeats: true, variable: GRAPHFERRY_OP_LIBRARY, spellings: [--op-library]}
  graphferry tf-serving --cache-dir: {takes: directory, variable: GRAPHFERRY_CACHE_DIR, spellings: [--cache-dir]}
  graphferry tf-serving --cache-bytes: {takes: integer, default: 10737418240, variable: GRAPHFERRY_CACHE_BYTES, spellings: [--cache-bytes]}
  graphferry tf-serving --device: {choices: [auto, cpu, cuda], default: auto, variable: GRAPHFERRY_DEVICE, spellings: [--device]}
  graphferry tf-serving --threads: {takes: integer, variable: GRAPHFERRY_THREADS, spellings: [--threads]}
  graphferry tf-serving --tuning: {default: true, variable: GRAPHFERRY_TUNING, spellings: [--tuning, --no-tuning]}
  graphferry tf-serving --workers: {takes: integer, default: 4, variable: GRAPHFERRY_WORKERS, spellings: [--workers]}
  graphferry tf-serving --in-process: {variable: GRAPHFERRY_IN_PROCESS, spellings: [--in-process]}
  graphferry tf-serving --memory-bytes: {takes: integer, variable: GRAPHFERRY_MEMORY_BYTES, spellings: [--memory-bytes]}
  graphferry tf-serving --gpu-memory-bytes: {takes: integer, variable: GRAPHFERRY_GPU_MEMORY_BYTES, spellings: [--gpu-memory-bytes]}
  graphferry tf-serving --run-seconds: {takes: float, default: 0, variable: GRAPHFERRY_RUN_SECONDS, spellings: [--run-seconds]}
  graphferry tf-serving --host: {takes: text, default: 127.0.0.1, variable: GRAPHFERRY_HOST, spellings: [--host]}
  graphferry tf-serving --grpc-port: {takes: integer, default: 8001, variable: GRAPHFERRY_GRPC_PORT, spellings: [--grpc-port]}
  graphferry tf-serving --http-port: {takes: integer, default: 8000, variable: GRAPHFERRY_HTTP_PORT, spellings: [--http-port]}
  graphferry tf-serving --fast-path: {default: true, variable: GRAPHFERRY_FAST_PATH, spellings: [--fast-path, --no-fast-path]}
  graphferry tf-serving --tls-cert: {takes: file, variable: GRAPHFERRY_TLS_CERT, spellings: [--tls-cert]}
  graphferry tf-serving --tls-key: {takes: file, variable: GRAPHFERRY_TLS_KEY, spellings: [--tls-key]}
  graphferry tf-serving --tls-client-ca: {takes: file, variable: GRAPHFERRY_TLS_CLIENT_CA, spellings: [--tls-client-ca]}
  graphferry tf-serving --token-file: {takes: file, variable: GRAPHFERRY_TOKEN_FILE, spellings: [--token-file]}
  graphferry tf-serving --max-request-bytes: {takes: integer, default: 268435456, variable: GRAPHFERRY_MAX_REQUEST_BYTES, spellings: [--max-request-bytes]}
  graphferry tf-serving --max-queued-calls: {takes: integer, default: 256, variable: GRAPHFERRY_MAX_QUEUED_CALLS, spellings: [--max-queued-calls]}
  graphferry tf-serving --max-queued-bytes: {takes: integer, default: 1073741824, variable: GRAPHFERRY_MAX_QUEUED_BYTES, spellings: [--max-queued-bytes]}
  graphferry tf-serving --max-sequences: {takes: integer, default: 10000, variable: GRAPHFERRY_MAX_SEQUENCES, spellings: [--max-sequences]}
  graphferry tf-serving --max-state-bytes: {takes: integer, default: 268435456, variable: GRAPHFERRY_MAX_STATE_BYTES, spellings: [--max-state-bytes]}
  graphferry tf-serving --max-connection-seconds: {takes: float, default: 0, variable: GRAPHFERRY_MAX_CONNECTION_SECONDS, spellings: [--max-connection-seconds]}
  graphferry tf-serving --drain-seconds: {takes: float, default: 25, variable: GRAPHFERRY_DRAIN_SECONDS, spellings: [--drain-seconds]}
  graphferry tf-serving --otlp-endpoint: {takes: text, variable: GRAPHFERRY_OTLP_ENDPOINT, spellings: [--otlp-endpoint]}
  graphferry tf-serving --log-format: {choices: [text, json], default: text, variable: GRAPHFERRY_LOG_FORMAT, spellings: [--log-format]}
  graphferry tf-serving --help: {spellings: [-h, --help]}
  graphferry verify: {kind: command, summary: 'Export MODEL, run its framework beside the export, and name the first operator that differs.'}
  graphferry verify MODEL: {takes: path, required: true, position: 0}
  graphferry verify --python: {takes: text, default: sys.executable, spellings: [--python]}
  graphferry verify --data: {takes: file, repeats: true, spellings: [--data]}
  graphferry verify --seed: {takes: integer, default: 0, spellings: [--seed]}
  graphferry verify --rtol: {takes: float, spellings: [--rtol]}
  graphferry verify --atol: {takes: float, spellings: [--atol]}
  graphferry verify --out: {takes: path, spellings: [-o, --out]}
  graphferry verify --inputs: {takes: text, spellings: [--inputs]}
  graphferry verify --outputs: {takes: text, spellings: [--outputs]}
  graphferry verify --signature: {takes: text, spellings: [--signature]}
  graphferry verify --tag: {takes: text, spellings: [--tag]}
  graphferry verify --bind: {takes: text, repeats: true, spellings: [--bind]}
  graphferry verify --shape: {takes: text, repeats: true, spellings: [--shape]}
  graphferry verify --portable: {spellings: [--portable]}
  graphferry verify --rename: {takes: text, repeats: true, spellings: [--rename]}
  graphferry verify --opset: {takes: integer, spellings: [--opset]}
  graphferry verify --precision: {choices: [fp32, fp16, int8], default: fp32, spellings: [--precision]}
  graphferry verify --samples: {takes: path, repeats: true, spellings: [--samples]}
  graphferry verify --max-error: {takes: float, spellings: [--max-error]}
  graphferry verify --nchw: {takes: text, spellings: [--nchw]}
  graphferry verify --plugin: {takes: text, repeats: true, variable: GRAPHFERRY_PLUGIN, spellings: [--plugin]}
  graphferry verify --op-library: {takes: file, repeats: true, variable: GRAPHFERRY_OP_LIBRARY, spellings: [--op-library]}
  graphferry verify --help: {spellings: [-h, --help]}
routes:
  GET /v2/health/live: {}
  GET /v2/health/ready: {}
  GET /v2: {}
  GET /v2/models/stats: {}
  POST /v2/repository/index: {}
  POST /v2/repository/models/NAME/load: {}
  POST /v2/repository/models/NAME/unload: {}
  POST /v2/models/NAME/infer: {}
  POST /v2/models/NAME/versions/VERSION/infer: {}
  GET /v2/models/NAME: {}
  GET /v2/models/NAME/ready: {}
  GET /v2/models/NAME/config: {}
  GET /v2/models/NAME/stats: {}
  GET /v2/models/NAME/versions/VERSION: {}
  GET /v2/models/NAME/versions/VERSION/ready: {}
  GET /v2/models/NAME/versions/VERSION/config: {}
  GET /v2/models/NAME/versions/VERSION/stats: {}
  POST /v1/REST: {}
  GET /v1/REST: {}
  GET /metrics: {}
rpcs:
  grpc.health.v1.Health: {}
  grpc.reflection.v1alpha.ServerReflection: {}
  inference.GRPCInferenceService/ServerLive: {request: ServerLiveRequest, response: ServerLiveResponse}
  inference.GRPCInferenceService/ServerReady: {request: ServerReadyRequest, response: ServerReadyResponse}
  inference.GRPCInferenceService/ServerMetadata: {request: ServerMetadataRequest, response: ServerMetadataResponse}
  inference.GRPCInferenceService/ModelReady: {request: ModelReadyRequest, response: ModelReadyResponse}
  inference.GRPCInferenceService/ModelMetadata: {request: ModelMetadataRequest, response: ModelMetadataResponse}
  inference.GRPCInferenceService/ModelConfig: {request: ModelConfigRequest, response: ModelConfigResponse}
  inference.GRPCInferenceService/ModelInfer: {request: ModelInferRequest, response: ModelInferResponse}
  inference.GRPCInferenceService/ModelStreamInfer: {request: stream ModelInferRequest, response: stream ModelStreamInferResponse}
  inference.GRPCInferenceService/ModelStatistics: {request: ModelStatisticsRequest, response: ModelStatisticsResponse}
  inference.GRPCInferenceService/RepositoryIndex: {request: RepositoryIndexRequest, response: RepositoryIndexResponse}
  inference.GRPCInferenceService/RepositoryModelLoad: {request: RepositoryModelLoadRequest, response: RepositoryModelLoadResponse}
  inference.GRPCInferenceService/RepositoryModelUnload: {request: RepositoryModelUnloadRequest, response: RepositoryModelUnloadResponse}
  tensorflow.serving.ModelService/GetModelStatus: {request: GetModelStatusRequest, response: GetModelStatusResponse}
  tensorflow.serving.ModelService/HandleReloadConfigRequest: {request: ReloadConfigRequest, response: ReloadConfigResponse}
  tensorflow.serving.PredictionService/Predict: {request: PredictRequest, response: PredictResponse}
  tensorflow.serving.PredictionService/Classify: {request: ClassificationRequest, response: ClassificationResponse}
  tensorflow.serving.PredictionService/Regress: {request: RegressionRequest, response: RegressionResponse}
  tensorflow.serving.PredictionService/MultiInference: {request: MultiInferenceRequest, response: MultiInferenceResponse}
  tensorflow.serving.PredictionService/GetModelMetadata: {request: GetModelMetadataRequest, response: GetModelMetadataResponse}
chart:
  image.repository: {default: graphferry}
  image.tag: {default: ''}
  image.pullPolicy: {default: IfNotPresent}
  image.pullSecrets: {default: []}
  models.url: {default: ''}
  models.claim: {default: ''}
  models.image: {default: ''}
  models.volume: {default: {}}
  models.path: {default: ''}
  models.name: {default: ''}
  models.pipeline: {default: false}
  models.pollSeconds: {default: 10}
  models.config: {default: ''}
  models.configFile: {default: ''}
  cache.claim: {default: ''}
  cache.volume: {default: {}}
  cache.maxSize: {default: ''}
  tmp.volume: {default: {}}
  server.host: {default: 0.0.0.0}
  server.grpcPort: {default: 8001}
  server.httpPort: {default: 8000}
  server.maxConnectionSeconds: {default: 120}
  server.startupSeconds: {default: 600}
  server.stopDelaySeconds: {default: 10}
  server.drainSeconds: {default: 25}
  server.runSeconds: {default: 0}
  server.workers: {default: 0}
  server.inProcess: {default: false}
  server.tuning: {default: true}
  server.maxSequences: {default: 0}
  server.maxStateSize: {default: ''}
  replicas: {default: 1}
  rollingUpdate.maxSurge: {default: 1}
  rollingUpdate.maxUnavailable: {default: 0}
  resources.requests.cpu: {default: 1}
  resources.requests.memory: {default: 1Gi}
  resources.limits.cpu: {default: 2}
  resources.limits.memory: {default: 2Gi}
  gpu.enabled: {default: false}
  gpu.resource: {default: nvidia.com/gpu}
  gpu.runtimeClassName: {default: ''}
  gpu.memory: {default: ''}
  autoscaling.enabled: {default: false}
  autoscaling.minReplicas: {default: 2}
  autoscaling.maxReplicas: {default: 10}
  autoscaling.cpuPercent: {default: 70}
  autoscaling.queueMilliseconds: {default: 0}
  disruptionBudget.enabled: {default: false}
  disruptionBudget.maxUnavailable: {default: 1}
  token.secret: {default: ''}
  token.key: {default: token}
  tls.secret: {default: ''}
  tls.clientSecret: {default: ''}
  service.type: {default: ClusterIP}
  service.annotations: {default: {}}
  networkPolicy.enabled: {default: false}
  networkPolicy.from: {default: [{podSelector: {}}]}
  route.enabled: {default: false}
  route.parentRefs: {default: []}
  route.hostnames: {default: []}
  ingress.enabled: {default: false}
  ingress.className: {default: ''}
  ingress.annotations: {default: {}}
  ingress.host: {default: ''}
  ingress.tlsSecret: {default: ''}
  ingress.protocol: {default: http}
  serviceMonitor.enabled: {default: false}
  serviceMonitor.labels: {default: {}}
  dashboard.enabled: {default: false}
  dashboard.labels.grafana_dashboard: {default: '1'}
  serviceAccount.name: {default: ''}
  serviceAccount.annotations: {default: {}}
  fullnameOverride: {default: ''}
  env: {default: []}
  envFrom: {default: []}
  volumes: {default: []}
  volumeMounts: {default: []}
  initContainers: {default: []}
  podLabels: {default: {}}
  podAnnotations: {default: {}}
  podSecurityContext.runAsNonRoot: {default: true}
  podSecurityContext.runAsUser: {default: 65532}
  podSecurityContext.runAsGroup: {default: 65532}
  podSecurityContext.seccompProfile.type: {default: RuntimeDefault}
  nodeSelector: {default: {}}
  affinity: {default: {}}
  tolerations: {default: []}
  topologySpreadConstraints: {default: []}
  priorityClassName: {default: ''}
headers:
  graphferry/call.h: {summary: 'What a kernel sees of onnxruntime: tensors, scratch memory, and the threads or the stream.'}
  graphferry/cuda.h: {summary: 'Launches kernels on a call''s stream, and copies to and from the GPU.'}
  graphferry/declaration.h: {summary: What the generated declarations are made of.}
  graphferry/entry_point.h: {summary: The function that onnxruntime looks for. Exactly one source file of a library includes this.}
  graphferry/ort_abi.h: {summary: The part of onnxruntime's C ABI that the other headers use.}
  graphferry/portability.h: {summary: '`GF_HOST_DEVICE`, and what else differs between compilers and processors.'}
  graphferry/registration.h: {summary: '`gf::Registration`, which turns a struct into onnxruntime ops.'}
  graphferry/runtime.h: {summary: '`gf::require` and `gf::Refusal`, which fail a call with `INVALID_ARGUMENT`.'}
  graphferry/strings.h: {summary: 'String tensors, whose elements are any bytes.'}
