# What the functions of TensorFlow, Keras and TensorFlow Probability do to a gradient, and what they give.
# docs/mapping.md explains the format. The tests run every example under each name of its entry.
format: 1

# ---------------------------------------------------------------- namespaces

tensorflow.*:
  library: TensorFlow
  host: false
  effect: live

keras.*:
  library: Keras
  host: false
  effect: live
  promotes: true

tensorflow_probability.*:
  library: TensorFlow Probability
  host: false
  effect: live

tensorflow.math.*:
  also: tensorflow.math.special.* tensorflow.nn.* tensorflow.linalg.* tensorflow.image.* tensorflow.signal.*
    tensorflow.bitwise.* keras.ops.* keras.ops.image.* keras.activations.*
  kind: tensor

tensorflow.experimental.numpy.*:
  mirrors: numpy

tensorflow.data.*:
  effect: flat
  advice: No gradient passes through a `tf.data` pipeline. Feed it data only, and compute with the model or
    the watched tensor after the pipeline, inside the tape.

tensorflow.summary.*:
  also: tensorflow.debugging.* tensorflow.io.* tensorflow.strings.* tensorflow.logging.*
  effect: flat
  advice: This call reports or encodes a value and passes no gradient on. Compute the loss from the tensor itself.

pickle.dumps:
  also: cloudpickle.dumps dill.dumps
  library: pickle
  host: true
  effect: foreign
  advice: A pickle holds a tensor's numbers and not its history. Hand the tensor itself on.

# ---------------------------------------------------------------- conversions

tensorflow.convert_to_tensor:
  signature: value, dtype=None, dtype_hint=None, name=None
  tags: reshapes
  effects: {dtype_hint: shape}
  rank: value.rank
  dtype: named(dtype, converted(value) if dtype_hint is None else unknown)
  examples: [f(x), "f([x, y])", "f(1.5)", "f([1, 2], dtype='float64')"]

keras.ops.convert_to_tensor:
  also: .array
  signature: x, dtype=None
  tags: reshapes
  effects: {x: flat if is_whole(dtype) else live}
  kind: unknown if sure(x.kind == variable) else tensor
  rank: x.rank
  dtype: named(dtype, converted(x))
  examples: [f(x), "f(x, dtype='float32')"]

tensorflow.constant:
  signature: value, dtype=None, shape=None, name=None
  tags: reshapes
  # A tensor that has the shape already is passed through. One of the same rank is taken to have it.
  effects:
    value: cut if value.kind in (variable, sequence) or count(shape) != value.rank or (known(shape) and shape is not None and not known(value.rank)) else live
  rank: value.rank if shape is None else count(shape)
  dtype: named(dtype, converted(value))
  examples: [f(x), "f(v, shape=[2, 2])", "f(v, shape=[4])", "f([[1.0, 2.0]])", "f(2, dtype='float64')"]

keras.backend.constant:
  like: tensorflow.constant
  dtype: named(dtype)
  examples: [f(v), "f([1.0, 2.0], dtype='float64')"]

tensorflow.cast:
  also: keras.backend.cast keras.ops.cast
  signature: x, dtype, name=None
  tags: reshapes
  effects: {x: flat if is_whole(dtype) else live}
  kind: (variable if named(dtype) == x.dtype else tensor) if sure(x.kind == variable) else tensor
  rank: x.rank
  dtype: named(dtype)
  advice: A cast to integers or booleans has no gradient. Keep the value in floats, or pass the gradient
    straight through with `x + tf.stop_gradient(tf.round(x) - x)`.
  examples: ["f(x, 'float64')", "f(x, 'float32')", "f(x, 'int32')"]

tensorflow.saturate_cast:
  also: keras.ops.saturate_cast
  like: tensorflow.cast
  kind: tensor
  examples: ["f(x, 'float64')", "f(x, 'int32')"]

tensorflow.identity:
  signature: input, name=None
  tags: reshapes
  kind: unknown if sure(input.kind == sequence) else tensor
  rank: input.rank
  dtype: converted(input)
  examples: f(x)

tensorflow.ensure_shape:
  also: tensorflow.debugging.check_numerics .assert_all_finite
  signature: x, shape=None, name=None
  tags: reshapes
  effect: live
  rank: x.rank
  dtype: converted(x)

tensorflow.stop_gradient:
  also: keras.backend.stop_gradient keras.ops.stop_gradient
  signature: input, name=None
  effect: stopped
  kind: unknown if sure(input.kind == sequence) else tensor
  rank: unknown if sure(input.kind == sequence) else input.rank
  dtype: converted(input)
  examples: f(x)

keras.backend.eval:
  also: .get_value keras.ops.convert_to_numpy
  signature: x
  host: true
  promotes: false
  effect: cut
  tags: convert
  takes: anything
  rank: x.rank
  dtype: x.dtype if x.kind in (tensor, variable) else unknown
  singular: none
  forms: "{x:tensor}"
  examples: keras.ops.convert_to_numpy(x)

keras.backend.batch_get_value:
  signature: tensors
  host: true
  effect: cut
  tags: convert
  kind: sequence
  returns: [{kind: array}]

tensorflow.get_static_value:
  signature: tensor, partial=False
  effect: cut
  tags: convert
  kind: unknown
  advice: Use the tensor itself where its gradient matters.

keras.utils.img_to_array:
  also: .array_to_img keras.preprocessing.image.img_to_array .array_to_img tensorflow.make_tensor_proto
  host: true
  effect: cut
  kind: unknown
  advice: This copies the tensor out of TensorFlow. Use the tensor itself, with `tf.cast` if it needs another dtype.

keras.backend.variable:
  signature: value, dtype=None, name=None, constraint=None
  effect: cut
  tags: convert
  kind: variable
  rank: value.rank
  advice: A new variable only copies the value. Use the tensor itself.
  examples: f(v)

keras.backend.set_value:
  also: .update .update_add .update_sub tensorflow.assign .assign_add .assign_sub
  signature: x, value
  effect: assigned
  tags: mutates
  kind: unknown
  advice: No gradient passes through an assignment to a variable. Compute with the new value as a tensor.

# ---------------------------------------------------------------- elementwise

_elementwise:
  signature: x, name=None
  rank: x.rank
  dtype: converted(x)

tensorflow.square:
  also: .sin .cos .tan .atan .sinh .cosh .tanh .asinh .atanh .sigmoid .log1p .expm1
    .rsqrt .reciprocal .erf .erfc .lgamma .digamma .log_sigmoid tensorflow.nn.softplus .softsign .relu .relu6
    .elu .selu .silu .swish .gelu keras.backend.square .sqrt .sin .cos .tanh .sigmoid .log .softplus
    .relu keras.ops.square .sin .cos .tanh .sigmoid .log1p .softplus .relu
    keras.activations.relu .sigmoid .tanh .softplus
  like: _elementwise
  examples: f(p)

# A repair can make these live, so they declare their points too.
tensorflow.sqrt:
  also: keras.ops.sqrt
  like: _elementwise
  singular: {x: 0}
  domain: {x: [0, .inf]}
  guard: safe_sqrt
  examples: f(p)

tensorflow.asin:
  like: _elementwise
  singular: {x: [-1, 1]}
  domain: {x: [-1, 1]}
  guard: safe_asin
  examples: f(p)

tensorflow.acos:
  like: _elementwise
  singular: {x: [-1, 1]}
  domain: {x: [-1, 1]}
  guard: safe_acos
  examples: f(p)

tensorflow.log:
  also: keras.ops.log
  like: _elementwise
  poles: {x: 0}
  domain: {x: [0, .inf]}
  examples: f(p)

tensorflow.nn.leaky_relu:
  signature: x, alpha=0.2, name=None
  like: _elementwise
  dtype: unknown if converted(x) == int else converted(x)
  examples: f(x)

tensorflow.exp:
  also: keras.backend.exp keras.ops.exp
  like: _elementwise
  tags: exp
  poles: {x: .inf}
  guard: safe_exp
  examples: f(x)

tensorflow.negative:
  also: keras.ops.negative
  like: _elementwise
  tags: negate
  examples: f(x)

tensorflow.imag:
  also: .angle keras.ops.imag .angle
  like: _elementwise
  dtype: real(converted(x))
  examples: f(c)

tensorflow.signal.fft:
  also: .ifft .fft2d .ifft2d tensorflow.conj
  like: _elementwise
  dtype: x.dtype if x.kind in (tensor, variable) else unknown
  examples: f(c)

tensorflow.signal.rfft:
  also: .rfft2d .stft
  dtype: complex64 if operands[0].dtype == float32 else complex128 if operands[0].dtype == float64 else unknown

tensorflow.abs:
  also: .real keras.backend.abs keras.ops.abs .absolute
  like: _elementwise
  dtype: real(converted(x))
  examples: f(x)

tensorflow.round:
  also: .rint .floor .ceil keras.backend.round keras.ops.round .floor .ceil .trunc
  like: _elementwise
  effect: flat
  advice: A step function has no gradient. Leave it out while training, or pass the gradient
    straight through with `x + tf.stop_gradient(y - x)`, where `y` is this step's result.
  examples: f(x)

tensorflow.sign:
  also: keras.backend.sign keras.ops.sign
  like: tensorflow.round
  advice: The gradient of a sign is zero everywhere. Use a smooth one such as `tf.tanh(x / temperature)`, or pass
    the gradient straight through with `x + tf.stop_gradient(tf.sign(x) - x)`.
  examples: f(x)

tensorflow.is_nan:
  also: .is_inf .is_finite keras.ops.isnan .isinf .isfinite .isneginf .isposinf .isreal .signbit
  like: _elementwise
  effect: flat
  dtype: bool
  advice: A test gives booleans, which have no gradient. Use it only to choose between values with `tf.where`.
  examples: f(x)

tensorflow.logical_not:
  also: keras.ops.logical_not
  like: tensorflow.is_nan
  examples: f(mask)

_pairwise:
  signature: x, y, name=None
  rank: broadcast(x, y)
  dtype: converted(x, y)

tensorflow.add:
  also: keras.ops.add
  like: _pairwise
  tags: add
  examples: ["f(x, y)", "f(x, 2.0)"]

tensorflow.subtract:
  also: keras.ops.subtract
  like: _pairwise
  tags: subtract
  examples: ["f(x, y)", "f(M, v)"]

tensorflow.multiply:
  also: .multiply_no_nan keras.ops.multiply
  like: _pairwise
  tags: multiply
  examples: f(x, y)

tensorflow.scalar_mul:
  like: tensorflow.multiply
  examples: f(s, y)

tensorflow.divide:
  also: .truediv .realdiv .divide_no_nan keras.ops.divide .true_divide
  like: _pairwise
  tags: divide
  dtype: unknown if converted(x, y) == int else converted(x, y)
  examples: f(x, y)

tensorflow.pow:
  also: keras.backend.pow keras.ops.power
  like: _pairwise
  singular: {x: 0}
  domain: {x: [0, .inf]}
  guard: safe_pow
  examples: f(p, q)

tensorflow.maximum:
  also: .minimum .squared_difference .atan2 .xlogy .xlog1py .xdivy .floormod .mod
    keras.backend.maximum .minimum keras.ops.maximum .minimum
  like: _pairwise
  examples: f(p, q)

tensorflow.floordiv:
  also: keras.ops.floor_divide
  like: _pairwise
  effect: flat
  advice: Floor division has no gradient. Divide with `/`.
  examples: f(x, y)

tensorflow.truncatediv:
  like: tensorflow.floordiv

tensorflow.greater:
  also: .greater_equal .less .less_equal .equal .not_equal
    keras.backend.greater .greater_equal .less .less_equal .equal .not_equal
    keras.ops.greater .greater_equal .less .less_equal .equal .not_equal
  like: _pairwise
  effect: flat
  dtype: bool
  advice: A comparison has no gradient. Train on the values themselves, or on a soft threshold such as
    `tf.sigmoid((x - threshold) / temperature)`.
  examples: f(x, y)

tensorflow.logical_and:
  also: .logical_or .logical_xor keras.ops.logical_and .logical_or .logical_xor
  like: tensorflow.greater
  examples: f(mask, mask)

tensorflow.clip_by_value:
  also: keras.backend.clip keras.ops.clip
  signature: t, clip_value_min, clip_value_max, name=None
  rank: t.rank if broadcast(clip_value_min, clip_value_max) == 0 else unknown
  dtype: converted(t)
  examples: f(x, -0.95, 0.95)

tensorflow.clip_by_norm:
  signature: t, clip_norm, axes=None, name=None
  rank: t.rank
  dtype: converted(t)
  examples: f(M, 0.5)

tensorflow.where:
  also: keras.ops.where
  signature: condition, x=None, y=None, name=None
  effects: {condition: flat}
  kind: tensor if x.given else unknown
  rank: broadcast(condition, x, y) if x.given else unknown
  dtype: converted(x, y)
  advice: The condition of `tf.where` has no gradient. Blend the two values with a soft weight such as `tf.sigmoid`.
  examples: ["f(mask, x, y)", "f(mask, x, 0.0)"]

keras.backend.switch:
  signature: condition, then_expression, else_expression
  effects: {condition: flat}
  examples: f(mask, x, y)

tensorflow.nn.softmax:
  also: .log_softmax keras.backend.softmax keras.ops.softmax .log_softmax keras.activations.softmax
  signature: logits, axis=None, name=None
  tags: softmax
  rank: logits.rank
  dtype: converted(logits)
  examples: [f(M), "f(M, axis=0)"]

tensorflow.nn.l2_normalize:
  also: tensorflow.cumsum .cumprod .sort keras.backend.l2_normalize .cumsum keras.ops.sort
  signature: x, axis=None
  rank: x.rank
  dtype: converted(x)
  examples: f(M, axis=1)

tensorflow.nn.dropout:
  signature: x, rate, noise_shape=None, seed=None, name=None
  effects: {noise_shape: shape}
  rank: x.rank
  dtype: converted(x)
  examples: f(M, 0.1)

tensorflow.nn.bias_add:
  signature: value, bias, data_format=None, name=None
  tags: add
  rank: value.rank
  dtype: converted(value, bias)
  examples: f(M, v)

tensorflow.add_n:
  signature: inputs, name=None
  tags: sum
  rank: inputs.item.rank
  dtype: converted(inputs)
  examples: f([x, y])

tensorflow.complex:
  signature: real, imag, name=None
  rank: broadcast(real, imag)
  dtype: complex64 if converted(real, imag) == float32 else complex128 if converted(real, imag) == float64 else unknown
  examples: f(x, y)

# ---------------------------------------------------------------- reductions

_reduction:
  signature: input_tensor, axis=None, keepdims=False, name=None
  rank: reduced(input_tensor, axis, keepdims)
  dtype: converted(input_tensor)

tensorflow.reduce_sum:
  also: .reduce_mean keras.backend.sum .mean keras.ops.sum .mean
  like: _reduction
  tags: sum
  examples: [f(x), "f(T, axis=1)", "f(T, (0, 2))", "f(M, axis=-1, keepdims=True)"]

tensorflow.reduce_max:
  also: keras.backend.max keras.ops.max .amax
  like: _reduction
  tags: max
  examples: [f(x), "f(M, axis=1, keepdims=True)"]

tensorflow.reduce_logsumexp:
  also: keras.ops.logsumexp
  like: _reduction
  tags: logsumexp
  poles: {input_tensor: -.inf}
  examples: [f(v), "f(M, axis=1)"]

tensorflow.reduce_min:
  also: .reduce_prod .reduce_variance .reduce_euclidean_norm keras.backend.min .prod .var
    keras.ops.min .amin .prod .var
  like: _reduction
  examples: [f(v), "f(M, axis=1)"]

tensorflow.reduce_std:
  also: keras.backend.std keras.ops.std
  like: _reduction
  singular: {input_tensor: constant}
  guard: safe_std
  examples: [f(v), "f(M, axis=1)"]

tensorflow.reduce_any:
  also: .reduce_all keras.backend.any .all keras.ops.any .all
  like: _reduction
  effect: flat
  dtype: bool
  advice: A test gives booleans, which have no gradient.
  examples: f(mask)

tensorflow.count_nonzero:
  also: keras.ops.count_nonzero
  signature: input, axis=None, keepdims=False, dtype='int64', name=None
  effect: flat
  rank: reduced(input, axis, keepdims)
  dtype: named(dtype)
  advice: A count has no gradient. For sparsity, penalise `tf.reduce_sum(tf.abs(x))`.
  examples: f(M)

tensorflow.norm:
  signature: tensor, ord='euclidean', axis=None, keepdims=None, name=None
  rank: reduced(tensor, axis, keepdims)
  dtype: converted(tensor)
  singular: {tensor: zeros}
  guard: safe_norm
  examples: [f(M), "f(M, axis=1)", "f(M, 1, 0, True)"]

tensorflow.nn.l2_loss:
  signature: t, name=None
  rank: 0
  dtype: converted(t)
  examples: f(x)

tensorflow.linalg.global_norm:
  signature: t_list, name=None
  rank: 0
  examples: f([M, v])

tensorflow.nn.moments:
  also: keras.ops.moments
  signature: x, axes, *, keepdims=False, name=None
  kind: sequence
  length: 2
  returns: [{rank: "reduced(x, axes, keepdims)", dtype: converted(x)}]
  examples: f(M, axes=[0])

tensorflow.argmax:
  also: .argmin
  signature: input, axis=None, output_type=None, name=None
  effect: flat
  rank: input.rank - 1
  dtype: int
  advice: An index has no gradient. Use the score at that index, `tf.reduce_max(scores, axis)`, train on the
    scores with a cross-entropy, or take a soft argmax, the indices weighted by `tf.nn.softmax(scores)`.
  examples: [f(M), "f(M, axis=1)"]

keras.backend.argmax:
  also: .argmin
  like: tensorflow.argmax
  examples: f(M)

keras.ops.argmax:
  also: .argmin
  like: tensorflow.argmax
  signature: x, axis=None, keepdims=False
  rank: reduced(x, axis, keepdims)
  examples: [f(M), "f(M, axis=1)"]

tensorflow.argsort:
  also: keras.ops.argsort
  signature: values, axis=-1, direction=None, stable=False, name=None
  effect: flat
  rank: values.rank if axis is not None else unknown
  dtype: int
  advice: Ranks have no gradient. Use the sorted values, `tf.sort`, or a pairwise ranking loss such as
    `tf.nn.softplus(worse - better)`.
  examples: f(M)

tensorflow.searchsorted:
  also: keras.ops.searchsorted .digitize tensorflow.nn.in_top_k keras.backend.in_top_k keras.ops.in_top_k
    tensorflow.invert_permutation .sequence_mask .zero_fraction .is_non_decreasing .is_strictly_increasing
    .bitcast .fingerprint tensorflow.nn.zero_fraction tensorflow.linalg.matrix_rank
    keras.ops.allclose .isclose .isin .argpartition .nanargmax .nanargmin .matrix_rank .multi_hot .view
    tensorflow.image.non_max_suppression
  effect: flat
  advice: Indices, counts and masks have no gradient. Compute the loss from the values themselves.

tensorflow.confusion_matrix:
  signature: labels, predictions, num_classes=None, weights=None, dtype='int32', name=None
  effect: flat
  effects: {weights: flat if is_whole(dtype) else live}
  rank: 2
  dtype: named(dtype)
  advice: Counts have no gradient. Multiply the one-hot labels by the probabilities, with `tf.matmul`.

tensorflow.histogram_fixed_width:
  also: .histogram_fixed_width_bins .bincount keras.ops.bincount
  effect: flat
  advice: A histogram has no useful gradient. Use a smooth alternative, such as a kernel density estimate
    or a comparison of sorted values.

tensorflow.nn.top_k:
  also: keras.ops.top_k
  signature: input, k=1, sorted=True
  kind: sequence
  returns: [{rank: input.rank, dtype: converted(input)}, {rank: input.rank, dtype: int}]
  examples: f(M, 2)

tensorflow.unique:
  also: .unique_with_counts keras.ops.unique .nonzero
  effect: flat
  kind: unknown
  advice: TensorFlow defines no gradient for `tf.unique`. Select the values with `tf.gather` instead.

tensorflow.segment_sum:
  also: .segment_mean .segment_max .segment_min .segment_prod .unsorted_segment_sum .unsorted_segment_mean
    .unsorted_segment_max .unsorted_segment_min keras.ops.segment_sum .segment_max
  signature: data, segment_ids, num_segments=None, name=None
  effects: {segment_ids: index, num_segments: shape}
  dtype: converted(data)

# ---------------------------------------------------------------- shapes and joining

tensorflow.shape:
  also: keras.backend.shape
  signature: input, out_type=None, name=None
  effect: shape
  rank: 1
  dtype: int
  examples: f(x)

tensorflow.size:
  also: .rank
  like: tensorflow.shape
  rank: 0
  examples: f(x)

keras.backend.int_shape:
  also: keras.ops.shape
  signature: x
  effect: shape
  kind: sequence
  length: x.rank
  returns: [{kind: unknown}]
  examples: f(M)

tensorflow.is_tensor:
  also: .TensorShape .TensorSpec .as_dtype .shape_n .type_spec_from_value .broadcast_static_shape
    .broadcast_dynamic_shape .executing_eagerly tensorflow.compat.dimension_value tensorflow.nest.is_nested
    .assert_same_structure keras.backend.ndim .dtype .is_keras_tensor .count_params keras.ops.ndim .is_tensor .dtype
    .size
  effect: shape
  kind: unknown

keras.backend.epsilon:
  signature: ""
  promotes: false
  kind: number
  rank: 0
  dtype: float
  examples: f()

tensorflow.print:
  also: .Assert .assert_equal .assert_greater .assert_less .assert_rank .as_string
  effect: flat
  kind: unknown
  advice: This call reports a value and passes no gradient on.

tensorflow.reshape:
  also: .broadcast_to keras.backend.reshape keras.ops.reshape .broadcast_to
  signature: tensor, shape, name=None
  tags: reshapes
  rank: count(shape)
  dtype: converted(tensor)
  examples: f(M, (1, 3, 4))

keras.backend.flatten:
  also: keras.ops.ravel
  signature: x
  tags: reshapes
  rank: 1
  dtype: converted(x)
  examples: f(x)

keras.backend.batch_flatten:
  like: keras.backend.flatten
  rank: 2
  examples: f(T)

tensorflow.transpose:
  also: tensorflow.linalg.matrix_transpose .adjoint keras.backend.transpose .permute_dimensions keras.ops.transpose
  signature: a, perm=None, conjugate=False, name=None
  tags: reshapes
  rank: a.rank
  dtype: converted(a)

tensorflow.expand_dims:
  also: keras.backend.expand_dims keras.ops.expand_dims
  signature: input, axis=-1, name=None
  tags: reshapes
  rank: input.rank + count(axis)
  dtype: converted(input)
  examples: f(x, 0)

tensorflow.squeeze:
  also: keras.backend.squeeze keras.ops.squeeze
  signature: input, axis=None, name=None
  tags: reshapes
  rank: input.rank - count(axis) if axis is not None else unknown
  dtype: converted(input)
  examples: f(column, 1)

tensorflow.tile:
  signature: input, multiples, name=None
  tags: reshapes
  rank: input.rank
  dtype: converted(input)
  examples: f(M, [2, 1])

tensorflow.repeat:
  also: keras.ops.repeat
  signature: input, repeats, axis=None, name=None
  tags: reshapes
  rank: 1 if axis is None else unknown if input.rank == 0 else input.rank
  dtype: converted(input)
  examples: ["f(M, 2)", "f(M, 2, axis=0)"]

tensorflow.reverse:
  signature: tensor, axis, name=None
  tags: reshapes
  rank: tensor.rank
  dtype: converted(tensor)
  examples: f(M, [0])

tensorflow.roll:
  also: keras.ops.roll
  signature: input, shift, axis=None, name=None
  tags: reshapes
  effects: {shift: index}
  rank: input.rank
  dtype: converted(input)
  examples: f(M, 1, 0)

tensorflow.slice:
  signature: input_, begin, size, name=None
  tags: reshapes
  effects: {begin: index}
  rank: input_.rank
  dtype: converted(input_)
  examples: f(M, [0, 1], [2, 2])

tensorflow.pad:
  signature: tensor, paddings, mode='CONSTANT', constant_values=0, name=None
  tags: reshapes
  rank: tensor.rank
  dtype: converted(tensor)
  examples: f(v, [[1, 1]])

tensorflow.stack:
  also: keras.backend.stack keras.ops.stack
  signature: values, axis=0, name=None
  tags: gathers
  rank: values.item.rank + 1
  dtype: converted(values)
  examples: ["f([x, y])", "f([v, w], axis=1)"]

tensorflow.concat:
  also: keras.backend.concatenate keras.ops.concatenate
  signature: values, axis=0, name=None
  tags: gathers
  rank: values.item.rank if values.kind == sequence and axis is not None else unknown
  dtype: converted(values)
  examples: f([M, N], 1)

tensorflow.unstack:
  also: keras.ops.unstack
  signature: value, num=None, axis=0, name=None
  tags: reshapes
  kind: sequence
  length: num
  returns: [{rank: value.rank - 1, dtype: converted(value)}]
  examples: [f(M), "f(M, 3)"]

tensorflow.split:
  signature: value, num_or_size_splits, axis=0, num=None, name=None
  tags: reshapes
  effects: {num_or_size_splits: shape}
  kind: sequence
  length: num_or_size_splits if num_or_size_splits.kind == number else num_or_size_splits.length
  returns: [{rank: value.rank, dtype: converted(value)}]
  examples: ["f(v, 2)", "f(M, [1, 1, 2], axis=1)"]

tensorflow.gather:
  signature: params, indices, validate_indices=None, axis=None, batch_dims=0, name=None
  tags: reshapes
  effects: {indices: index, batch_dims: shape}
  rank: params.rank + indices.rank - 1 - batch_dims if batch_dims >= 0 else unknown
  dtype: converted(params)
  examples: ["f(M, i)", "f(M, 1, axis=1)", "f(M, i, batch_dims=1)"]

tensorflow.gather_nd:
  also: keras.backend.gather keras.ops.take .take_along_axis
  signature: params, indices, axis=None
  tags: reshapes
  effects: {indices: index}
  dtype: converted(params)

tensorflow.nn.embedding_lookup:
  signature: params, ids, max_norm=None, name=None
  effects: {ids: index}
  examples: f(M, i)

tensorflow.boolean_mask:
  signature: tensor, mask, axis=None, name=None
  tags: reshapes
  effects: {mask: index}
  rank: tensor.rank - mask.rank + 1
  dtype: converted(tensor)
  examples: f(x, mask)

tensorflow.scatter_nd:
  also: keras.ops.scatter
  signature: indices, updates, shape, name=None
  effects: {indices: index}
  rank: count(shape)
  dtype: converted(updates)
  examples: f([[0], [2], [1]], u, [4])

tensorflow.tensor_scatter_nd_update:
  also: .tensor_scatter_nd_add .tensor_scatter_nd_sub keras.ops.scatter_update
  signature: tensor, indices, updates, name=None
  effects: {indices: index}
  rank: tensor.rank
  dtype: converted(tensor, updates)
  examples: f(v, [[0], [2], [1]], u)

tensorflow.dynamic_partition:
  signature: data, partitions, num_partitions, name=None
  effects: {partitions: index, num_partitions: shape}
  kind: sequence
  length: num_partitions
  returns: [{dtype: converted(data)}]
  examples: f(u, [0, 1, 0], 2)

tensorflow.meshgrid:
  also: keras.ops.meshgrid
  signature: "*operands, indexing='xy'"
  kind: sequence
  length: operands.length
  returns: [{rank: operands.length}]
  examples: f(u, v)

# ---------------------------------------------------------------- linear algebra

tensorflow.matmul:
  signature: a, b, transpose_a=False, transpose_b=False, adjoint_a=False, adjoint_b=False, name=None
  rank: broadcast(a, b)
  dtype: converted(a, b)
  examples: ["f(M, A)", "f(T, A)", "f(M, N, transpose_b=True)"]

tensorflow.linalg.matvec:
  signature: a, b, transpose_a=False, adjoint_a=False
  rank: max(a.rank - 1, b.rank)
  dtype: converted(a, b)
  examples: ["f(M, v)", "f(A, M)"]

tensorflow.tensordot:
  also: keras.ops.tensordot
  signature: a, b, axes=2, name=None
  rank: a.rank + b.rank - axes - axes if axes.kind == number else unknown
  dtype: converted(a, b)
  examples: ["f(M, v, 1)", "f(u, v, 0)", "f(M, N, [[0], [0]])"]

tensorflow.einsum:
  also: keras.ops.einsum
  signature: equation, *operands
  rank: einsum_rank(equation)
  dtype: converted(operands)
  examples: ["f('ij,j->i', M, v)", "f('ij,jk', M, A)"]

keras.backend.dot:
  also: .batch_dot keras.ops.dot .matmul
  signature: x, y, axes=None
  dtype: converted(x, y)
  examples: f(A, B)

tensorflow.linalg.inv:
  also: .cholesky .pinv .expm .sqrtm
  signature: input
  rank: input.rank
  dtype: converted(input)
  examples: f(S)

tensorflow.linalg.det:
  also: .logdet .trace
  like: tensorflow.linalg.inv
  rank: input.rank - 2
  examples: f(S)

tensorflow.linalg.diag_part:
  also: .eigvalsh
  like: tensorflow.linalg.inv
  rank: input.rank - 1
  examples: f(S)

tensorflow.linalg.diag:
  like: tensorflow.linalg.inv
  rank: input.rank + 1
  examples: f(v)

tensorflow.linalg.band_part:
  signature: input, num_lower, num_upper, name=None
  effects: {num_lower: shape, num_upper: shape}
  rank: input.rank
  dtype: converted(input)
  examples: f(A, 0, -1)

tensorflow.linalg.solve:
  also: .triangular_solve .cholesky_solve
  signature: matrix, rhs
  rank: broadcast(matrix, rhs)
  dtype: converted(matrix, rhs)
  examples: f(S, B)

tensorflow.linalg.svd:
  signature: tensor, full_matrices=False, compute_uv=True, name=None
  kind: sequence if compute_uv else tensor
  rank: tensor.rank - 1
  dtype: real(converted(tensor))
  returns: [{rank: tensor.rank - 1}, {rank: tensor.rank}, {rank: tensor.rank}]
  examples: [f(M), "f(M, compute_uv=False)"]

tensorflow.linalg.eigh:
  also: .slogdet .qr keras.ops.eigh .slogdet .qr
  kind: sequence
  length: 2
  returns: [{}]
  examples: f(S)

tensorflow.linalg.eig:
  also: .normalize .eigh_tridiagonal tensorflow.nn.weighted_moments .normalize_moments .sufficient_statistics
    .max_pool_with_argmax .fractional_avg_pool .fractional_max_pool .ctc_greedy_decoder .ctc_beam_search_decoder
    .ctc_unique_labels .collapse_repeated .isotonic_regression .approx_max_k .approx_min_k .all_candidate_sampler
    .fixed_unigram_candidate_sampler .learned_unigram_candidate_sampler .compute_accidental_hits
    .fused_batch_norm .dynamic_rnn .static_rnn .raw_rnn .bidirectional_dynamic_rnn .static_bidirectional_rnn
    .static_state_saving_rnn .ctc_beam_search_decoder_v2 .quantized_avg_pool .quantized_conv2d .quantized_max_pool
    .quantized_relu_x
    tensorflow.math.approx_max_k .approx_min_k tensorflow.image.image_gradients .sample_distorted_bounding_box
    .stateless_sample_distorted_bounding_box .combined_non_max_suppression .non_max_suppression_padded
    .non_max_suppression_with_scores .generate_bounding_box_proposals tensorflow.signal.inverse_stft_window_fn
    keras.ops.svd .eig .split .array_split .hsplit .vsplit .dsplit .histogram .fft .fft2 .ifft2
    .rfft .stft .unravel_index .ctc_decode .custom_gradient .cond .switch .scan .map .vectorize .vectorized_map
    .while_loop .fori_loop .associative_scan .jvp .rearrange
    keras.activations.get .serialize .deserialize
  kind: unknown

tensorflow.linalg.lu:
  also: .logm tensorflow.signal.rfft3d tensorflow.truncatemod .guarantee_const keras.ops.lu_factor
  effect: flat
  kind: unknown
  advice: TensorFlow defines no gradient for this op. Build the step from ones that have one, such as
    `tf.linalg.solve`, `tf.linalg.eigh`, `tf.signal.fft3d` or `tf.math.floormod`.

tensorflow.betainc:
  signature: a, b, x, name=None
  effects: {a: flat, b: flat}
  advice: TensorFlow differentiates `betainc` only by `x`. TensorFlow Probability's `tfp.math.betainc` has all three.

# ---------------------------------------------------------------- creating and sampling

tensorflow.zeros:
  also: .ones
  signature: shape, dtype='float32', name=None
  rank: count(shape)
  dtype: named(dtype)
  examples: ["f((2, 3))", "f([], 'float64')", f(3)]

keras.ops.zeros:
  also: .ones
  like: tensorflow.zeros
  signature: shape, dtype=None
  examples: f((2, 3))

tensorflow.zeros_like:
  also: .ones_like keras.backend.zeros_like .ones_like keras.ops.zeros_like .ones_like
  signature: input, dtype=None, name=None
  effect: shape
  rank: input.rank
  dtype: named(dtype, converted(input))
  examples: [f(x), "f(x, dtype='int32')"]

keras.ops.empty_like:
  like: tensorflow.zeros_like
  dtype: null

keras.ops.full_like:
  signature: x, fill_value, dtype=None
  effects: {x: shape}
  rank: x.rank
  examples: f(M, s)

tensorflow.fill:
  signature: dims, value, name=None
  effects: {dims: shape}
  rank: count(dims)
  dtype: converted(value)
  examples: ["f([2, 3], s)", "f([2], 1)"]

tensorflow.eye:
  signature: num_rows, num_columns=None, batch_shape=None, dtype='float32', name=None
  effect: shape
  rank: 2 if batch_shape is None else count(batch_shape) + 2
  dtype: named(dtype)
  examples: [f(3), "f(2, batch_shape=[4])"]

tensorflow.range:
  signature: start, limit=None, delta=1, dtype=None, name=None
  effect: flat
  rank: 1
  dtype: named(dtype, int if promoted(start, limit, delta) == int else unknown)
  advice: TensorFlow defines no gradient for `tf.range`. Scale a fixed range, or use `tf.linspace`.
  examples: [f(3), "f(0.0, 1.0, 0.25)", "f(3, dtype='float32')"]

tensorflow.linspace:
  signature: start, stop, num, name=None, axis=0
  rank: broadcast(start, stop) + 1
  dtype: converted(start) if converted(start) != int else unknown
  examples: ["f(0.0, 1.0, 5)", "f(s, t, 3)", "f(0, 1, 3)"]

tensorflow.one_hot:
  signature: indices, depth, on_value=None, off_value=None, axis=None, dtype=None, name=None
  effect: flat
  rank: indices.rank + 1
  dtype: named(dtype, float32 if on_value is None and off_value is None else unknown)
  advice: A one-hot vector has no gradient. Use the probabilities from `tf.nn.softmax`, or a Gumbel-softmax sample.
  examples: ["f(i, 3)", "f(1, 3, dtype='int32')"]

keras.backend.one_hot:
  also: keras.ops.one_hot
  like: tensorflow.one_hot
  signature: indices, num_classes
  dtype: null
  examples: f(i, 3)

keras.utils.to_categorical:
  signature: x, num_classes=None
  effect: flat
  kind: unknown
  advice: A one-hot vector has no gradient. Use the probabilities from `tf.nn.softmax`.

tensorflow.random.normal:
  aliases: tensorflow.random_normal
  also: .truncated_normal
  signature: shape, mean=0.0, stddev=1.0, dtype='float32', seed=None, name=None
  tags: samples
  rank: max(count(shape), broadcast(mean, stddev))
  dtype: named(dtype)
  examples: ["f([2, 3])", "f([4], v, s)", "f([], dtype='float64')"]

tensorflow.random.uniform:
  aliases: tensorflow.random_uniform
  signature: shape, minval=0, maxval=None, dtype='float32', seed=None, name=None
  tags: samples
  rank: max(count(shape), broadcast(minval, maxval))
  dtype: named(dtype)
  examples: ["f([2, 3])", "f([4], s, 2.0)", "f([2], 0, 5, 'int32')"]

keras.random.normal:
  also: .uniform .truncated_normal keras.backend.random_normal .random_uniform .truncated_normal
    tensorflow.random.gamma .stateless_normal .stateless_uniform .stateless_truncated_normal .stateless_gamma
  signature: shape, *operands
  tags: samples

tensorflow.random.categorical:
  also: keras.random.categorical
  signature: logits, num_samples, dtype=None, seed=None, name=None
  tags: samples
  effect: flat
  rank: logits.rank
  dtype: int
  advice: A discrete sample has no gradient. Use a reparameterisation such as the Gumbel-softmax, or weight the
    sample's log-probability by its reward (REINFORCE).
  examples: f(M, 2)

tensorflow.random.poisson:
  also: .stateless_categorical .stateless_poisson .stateless_binomial keras.random.randint .binomial
  like: tensorflow.random.categorical
  signature: "*operands"
  rank: null
  dtype: null

tensorflow.random.shuffle:
  signature: value, seed=None, name=None
  effect: flat
  rank: value.rank
  dtype: converted(value)
  advice: TensorFlow defines no gradient for `tf.random.shuffle`. Shuffle the indices instead, as in
    `tf.gather(x, tf.random.shuffle(tf.range(tf.shape(x)[0])))`.
  examples: f(M)

tensorflow.image.resize:
  signature: images, size, method='bilinear', preserve_aspect_ratio=False, antialias=False, name=None
  rank: images.rank
  dtype: float32 if images.dtype == float32 else unknown
  effects: {images: flat if method == 'area' else live}
  advice: TensorFlow defines no gradient for the method `area`. Use `bilinear` with `antialias=True`, or
    `tf.nn.avg_pool2d`.
  examples: f(T, (4, 4))

tensorflow.image.convert_image_dtype:
  signature: image, dtype, saturate=False, name=None
  effects: {image: flat if is_whole(dtype) else live}
  rank: image.rank
  dtype: named(dtype)
  advice: An integer image has no gradient. Keep it in floats.
  examples: ["f(p, 'float64')", "f(p, 'uint8')"]

tensorflow.image.adjust_hue:
  also: .adjust_saturation .random_hue .random_saturation .adjust_jpeg_quality .random_jpeg_quality
    .stateless_random_hue .stateless_random_saturation .stateless_random_jpeg_quality .hsv_to_rgb
    keras.ops.image.hsv_to_rgb
  signature: image, *operands
  effect: flat
  rank: image.rank
  advice: TensorFlow defines no gradient for this image op. Apply it to the data before the tape, or write
    it as a product with a colour matrix.

tensorflow.image.extract_glimpse:
  effect: flat
  advice: TensorFlow defines no gradient for a glimpse. Use `tf.image.crop_and_resize`, or a slice.

# ---------------------------------------------------------------- losses and metrics

tensorflow.nn.softmax_cross_entropy_with_logits:
  signature: labels, logits, axis=-1, name=None
  tags: loss softmax casts
  labels: labels
  rank: logits.rank - 1
  dtype: converted(logits)
  examples: f(labels=P, logits=M)

tensorflow.nn.sparse_softmax_cross_entropy_with_logits:
  signature: labels, logits, name=None
  like: tensorflow.nn.softmax_cross_entropy_with_logits
  effects: {labels: index}
  examples: f(labels=i, logits=M)

tensorflow.nn.sigmoid_cross_entropy_with_logits:
  signature: labels=None, logits=None, name=None
  tags: loss
  labels: labels
  rank: logits.rank
  dtype: converted(logits)
  examples: f(labels=p, logits=x)

tensorflow.nn.weighted_cross_entropy_with_logits:
  like: tensorflow.nn.sigmoid_cross_entropy_with_logits
  signature: labels, logits, pos_weight, name=None
  labels: labels pos_weight
  rank: broadcast(logits, pos_weight)
  examples: f(p, x, 2.0)

tensorflow.nn.compute_average_loss:
  signature: per_example_loss, sample_weight=None, global_batch_size=None
  tags: sum
  labels: sample_weight
  rank: 0
  examples: f(v)

keras.losses.mean_squared_error:
  aliases: .mse .MSE
  also: .mean_absolute_error .mae .MAE .mean_absolute_percentage_error .mape .MAPE
    .mean_squared_logarithmic_error .msle .MSLE .huber .log_cosh .logcosh .hinge .squared_hinge
    .categorical_hinge .poisson .kl_divergence .kld .KLD .kullback_leibler_divergence .cosine_similarity
    .binary_crossentropy .binary_focal_crossentropy .categorical_crossentropy .categorical_focal_crossentropy
    keras.metrics.mean_squared_error .mse .MSE .mean_absolute_error .mae .MAE .binary_crossentropy
    .categorical_crossentropy .kl_divergence
  signature: y_true, y_pred, *operands, from_logits=False, label_smoothing=0.0, axis=-1, delta=1.0
  tags: loss casts
  labels: y_true
  rank: y_pred.rank - 1 if y_true.rank == y_pred.rank else unknown
  dtype: converted(y_pred)
  examples: f(P, Q)

keras.losses.sparse_categorical_crossentropy:
  also: keras.metrics.sparse_categorical_crossentropy
  like: keras.losses.mean_squared_error
  effects: {y_true: index}
  rank: y_pred.rank - 1
  examples: f(i, P)

keras.backend.categorical_crossentropy:
  also: keras.ops.categorical_crossentropy
  signature: target, output, from_logits=False, axis=-1
  tags: loss
  labels: target
  rank: output.rank - 1
  dtype: converted(output)
  examples: f(P, Q)

keras.backend.sparse_categorical_crossentropy:
  also: keras.ops.sparse_categorical_crossentropy
  like: keras.backend.categorical_crossentropy
  tags: loss casts
  effects: {target: index}
  examples: f(i, P)

keras.backend.binary_crossentropy:
  also: keras.ops.binary_crossentropy
  like: keras.backend.categorical_crossentropy
  rank: broadcast(target, output)
  examples: f(P, Q)

keras.metrics.categorical_accuracy:
  also: .binary_accuracy .top_k_categorical_accuracy
  signature: y_true, y_pred, *operands
  tags: metric
  labels: y_true
  effect: flat
  advice: Accuracy counts right answers, so it has no gradient. Train on a cross-entropy, and keep accuracy
    for reporting.
  examples: f(P, Q)

keras.metrics.sparse_categorical_accuracy:
  also: .sparse_top_k_categorical_accuracy
  like: keras.metrics.categorical_accuracy
  examples: f(i, P)

# ---------------------------------------------------------------- TensorFlow Probability

tensorflow_probability.stats.histogram:
  also: .find_bins .count_integers
  like: tensorflow.histogram_fixed_width

tensorflow_probability.stats.percentile:
  also: .quantiles .covariance .correlation .variance .stddev .auto_correlation
    tensorflow_probability.math.softplus_inverse .log_add_exp .reduce_logmeanexp .interp_regular_1d_grid
    .batch_interp_regular_1d_grid .fill_triangular .trapz .clip_by_value_preserve_gradient
    tensorflow_probability.distributions.kl_divergence
  kind: tensor
