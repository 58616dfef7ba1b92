# The keras.ops form of each TensorFlow call that has a faithful one, for files that do not import TensorFlow.
#
# A row is `call: [form, example, ...]`, and the first row that takes a call's arguments is used.
#   call     TensorFlow's name, without `tf.`, and its own names for the arguments that the form can honour.
#            `tnp.` is tf.experimental.numpy. An absent argument whose default is `...` is left out, and one
#            that the form does not use must be written as its default.
#   form     `ops` is keras.ops. It uses each argument at most once, and may call one of the `functions` below
#            or of mapping/helpers.yaml.
#            `*axis` takes only a list that is written out and has one item.
#   example  Arguments on which the tests compare value, dtype and gradient. They are named in
#            tests/transforms/keras_rows.py.
#
# Left out on purpose, because keras.ops does something else: `norm` has a gradient of NaN at 0; `inv`, `det`,
# `solve` and `cholesky` refuse a matrix whose size is unknown while it is traced; `boolean_mask` needs a shape
# that depends on the data; the Fourier transforms take no complex tensors. `lgamma`, `erfc` and `cbrt` are
# missing from early versions of Keras 3. The rows of `split` and `diag` hold for a count and for a vector,
# which is all that the forms give them.

# TensorFlow converts a NumPy operand to the dtype of the tensor beside it. These promote the tensor instead.
promoting:
  [add, arctan2, clip, concatenate, divide_no_nan, maximum, minimum, power, scatter_update, stack, where]

functions:
  ops_at_least: |
    def ops_at_least(x, rank):
        """x with new first axes, if it has fewer than `rank`."""
        return ops.convert_to_tensor(x)[(None,) * (rank - ops.ndim(x)) + (...,)]
  ops_hstack: |
    def ops_hstack(parts):
        """Scalars and vectors end to end, and anything else side by side."""
        parts = [ops_at_least(part, 1) for part in parts]
        return ops.concatenate(parts, axis=min(ops.ndim(parts[0]) - 1, 1))
  ops_vstack: |
    def ops_vstack(parts):
        """Rows and matrices one below the other."""
        return ops.concatenate([ops_at_least(part, 2) for part in parts], axis=0)
  ops_inner: |
    def ops_inner(a, b):
        """The sums of products over the last axes, or the product with a scalar."""
        return ops.tensordot(a, b, [[-1], [-1]] if ops.ndim(a) and ops.ndim(b) else 0)
  ops_nanmean: |
    def ops_nanmean(x, axis=None, keepdims=False):
        """The mean of the values that are not NaN."""
        present = ops.logical_not(ops.isnan(x))
        total = ops.sum(ops.where(present, x, 0), axis=axis, keepdims=keepdims)
        return total / ops.sum(ops.cast(present, x.dtype), axis=axis, keepdims=keepdims)
  ops_polyval: |
    def ops_polyval(coefficients, x):
        """The polynomial with these coefficients, from the highest power, at x."""
        total = ops.zeros_like(x)
        for coefficient in coefficients:
            total = total * x + coefficient
        return total
  ops_select: |
    def ops_select(conditions, choices, default):
        """For each element, the choice of the first condition that holds."""
        for condition, choice in reversed(list(zip(conditions, choices))):
            default = ops.where(condition, choice, default)
        return default
  ops_unit: |
    def ops_unit(x, axis=None):
        """x divided by its Euclidean norm."""
        return x * ops.rsqrt(ops.sum(ops.square(x), axis=axis, keepdims=True))

# `f(x)` for `f(x)`.
elementwise:
  abs: abs
  acos: arccos
  acosh: arccosh
  asin: arcsin
  asinh: arcsinh
  atan: arctan
  atanh: arctanh
  cos: cos
  cosh: cosh
  exp: exp
  floor: floor
  math.ceil: ceil
  math.erf: erf
  math.erfinv: erfinv
  math.expm1: expm1
  math.is_finite: isfinite
  math.is_inf: isinf
  math.is_nan: isnan
  math.log: log
  math.log1p: log1p
  math.log_sigmoid: log_sigmoid
  math.reciprocal: reciprocal
  math.rsqrt: rsqrt
  negative: negative
  nn.relu: relu
  nn.softplus: softplus
  round: round
  sigmoid: sigmoid
  sign: sign
  sin: sin
  sinh: sinh
  sqrt: sqrt
  square: square
  stop_gradient: stop_gradient
  tan: tan
  tanh: tanh
  tnp.log10: log10
  tnp.log2: log2

calls:
  # Conversions
  cast(x, dtype): ["ops.cast(x, dtype)", "x, tf.float16", "mask, x.dtype", "array, x.dtype", "2, x.dtype"]
  convert_to_tensor(value, dtype=...):
    ["ops.convert_to_tensor(value, dtype)", x, weight, "[s, s]", "0.1, x.dtype"]
  convert_to_tensor(value, *, dtype_hint):
    ["ops.convert_to_tensor(value, dtype_hint)", "[0.1], dtype_hint=x.dtype"]
  constant(value, dtype): ["ops.convert_to_tensor(value, dtype)", "0.1, x.dtype", "[1, 2], x.dtype"]
  is_tensor(x): ["ops.is_tensor(x)", x, array]

  # New tensors
  zeros(shape, dtype="float32"): ["ops.zeros(shape, dtype=dtype)", "[2, 3]", "tf.shape(x), dtype=x.dtype"]
  ones(shape, dtype="float32"): ["ops.ones(shape, dtype=dtype)", "[2, 3]", "tf.shape(x), dtype=x.dtype"]
  zeros_like(input, dtype=...): ["ops.zeros_like(input, dtype=dtype)", x, "x, dtype=tf.int32"]
  ones_like(input, dtype=...): ["ops.ones_like(input, dtype=dtype)", x, "x, dtype=tf.int32"]
  fill(dims, value): ["ops.broadcast_to(value, dims)", "[2, 3], s"]
  eye(num_rows, *, dtype="float32"): ["ops.eye(num_rows, dtype=dtype)", "3", "3, dtype=x.dtype"]
  range(start, limit=..., *, dtype=...):
    ["ops.arange(start, limit, dtype=dtype)", "1, 4", "tf.shape(x)[0], dtype=x.dtype"]

  # Shapes
  shape(input): ["ops.shape(input)", x]
  size(input): ["ops.size(input)", x]
  rank(input): ["ops.ndim(input)", x]
  reshape(tensor, shape):
    ["ops.reshape(tensor, shape)", "x, [-1]", "y, tf.shape(x)", "x, [tf.shape(x)[0], 1, -1]"]
  squeeze(input, axis=...): ["ops.squeeze(input, axis=axis)", "v[None]", "x[:, :1], axis=1"]
  expand_dims(input, axis): ["ops.expand_dims(input, axis)", "x, -1"]
  transpose(a, perm=...): ["ops.transpose(a, perm)", x, "x[None], [2, 0, 1]"]
  linalg.matrix_transpose(a): ["ops.swapaxes(a, -1, -2)", "x[None]"]
  tnp.swapaxes(a, axis1, axis2): ["ops.swapaxes(a, axis1, axis2)", "x[None], 0, -1"]
  tnp.moveaxis(a, source, destination): ["ops.moveaxis(a, source, destination)", "x[None], 0, -1"]
  broadcast_to(input, shape): ["ops.broadcast_to(input, shape)", "v, [2, 3]", "s, tf.shape(x)"]
  concat(values, axis): ["ops.concatenate(values, axis=axis)", "[x, y], 0", "[x, y], axis=-1"]
  stack(values, axis=...):
    ["ops.stack(values, axis=axis)", "[s, s]", "[x, y], axis=1", "[s, 0.1]", "[[s, s], [s, s]]"]
  tnp.hstack(tup): ["ops_hstack(tup)", "[x, y]", "[v, s]"]
  tnp.vstack(tup): ["ops_vstack(tup)", "[x, v]", "[v, v]", "[s, s]"]
  tnp.atleast_1d(x, /): ["ops_at_least(x, 1)", s, x]
  tnp.atleast_2d(x, /): ["ops_at_least(x, 2)", s, v, x]
  meshgrid(a, b, /): ["ops.meshgrid(a, b)", "v, 2 * v"]
  split(value, num_or_size_splits, axis=...):
    ["ops.split(value, num_or_size_splits, axis=axis)", "v, 3", "x, 3, axis=1"]
  pad(tensor, paddings, *, constant_values=...):
    ["ops.pad(tensor, paddings, constant_values=constant_values)", "x, [[1, 0], [0, 2]]",
     "v, [[1, 1]], constant_values=2"]
  unstack(value, *, axis=...): ["ops.unstack(value, axis=axis)", v, "x, axis=1"]
  tile(input, multiples): ["ops.tile(input, multiples)", "x, [2, 1]"]
  repeat(input, repeats, axis=...): ["ops.repeat(input, repeats, axis=axis)", "x, 2", "x, 2, axis=1"]
  reverse(tensor, axis): ["ops.flip(tensor, *axis)", "x, [0]", "x, axis=[-1]"]
  tnp.flip(m, axis=...): ["ops.flip(m, axis=axis)", x, "x, axis=1"]
  roll(input, shift, axis): ["ops.roll(input, shift, axis=axis)", "x, 1, axis=1"]
  tnp.roll(a, shift): ["ops.roll(a, shift)", "x, 1"]
  tnp.tile(a, reps): ["ops.tile(a, reps)", "x, 2", "v, (2, 1)"]
  tnp.split(ary, indices_or_sections, axis=...):
    ["ops.split(ary, indices_or_sections, axis=axis)", "v, 3", "square[:2], [1, 2], axis=1"]
  tnp.take_along_axis(arr, indices, axis):
    ["ops.take_along_axis(arr, indices, axis=axis)", "x, indices[None], 1"]
  tensor_scatter_nd_update(tensor, indices, updates):
    ["ops.scatter_update(tensor, indices, updates)", "v, [[1]], [s]", "x, [[0]], [v]"]
  gather(params, indices, *, axis=0):
    ["ops.take(params, indices, axis=axis)", "x, [1, 0]", "x, indices, axis=1"]

  # Two operands
  add(x, y): ["ops.add(x, y)", "x, y", "x, 1"]
  maximum(x, y): ["ops.maximum(x, y)", "x, y", "x, 0", "x, 1e-30", "x, 0.1"]
  minimum(x, y): ["ops.minimum(x, y)", "x, y", "x, 0", "x, 0.1"]
  pow(x, y): ["ops.power(x, y)", "positive, y", "x, 2", "positive, 0.3"]
  atan2(y, x): ["ops.arctan2(y, x)", "x, y"]
  math.divide_no_nan(x, y): ["ops.divide_no_nan(x, y)", "x, y", "x, 0 * y"]
  tnp.logaddexp(x1, x2): ["ops.logaddexp(x1, x2)", "x, y"]
  math.xlogy(x, y):
    ["safe_xlogy(x, y)", "x, positive", "0 * x, positive", "tf.zeros_like(x), tf.zeros_like(y)"]
  equal(x, y): ["ops.equal(x, y)", "x, x", "x, 0"]
  not_equal(x, y): ["ops.not_equal(x, y)", "x, x", "x, 0"]
  logical_and(x, y): ["ops.logical_and(x, y)", "mask, y > 0"]
  logical_or(x, y): ["ops.logical_or(x, y)", "mask, y > 0"]
  logical_not(x): ["ops.logical_not(x)", mask]
  where(condition, x, y): ["ops.where(condition, x, y)", "mask, x, y", "mask, x, 0", "mask, 0.1, x"]
  tnp.select(condlist, choicelist, default):
    ["ops_select(condlist, choicelist, default)", "[mask, y > 0], [x, y], s"]
  tnp.exp2(x): ["ops.power(2, x)", x]
  tnp.deg2rad(x): ["ops.multiply(x, 0.017453292519943295)", x]
  math.polyval(coeffs, x): ["ops_polyval(coeffs, x)", "tf.unstack(v), x"]
  clip_by_value(t, clip_value_min, clip_value_max):
    ["ops.clip(t, clip_value_min, clip_value_max)", "x, 0, 0.3", "x, -s, s"]

  # Reductions
  reduce_sum(input_tensor, axis=..., keepdims=...):
    ["ops.sum(input_tensor, axis=axis, keepdims=keepdims)", x, "x, 1, True", "[s, s]"]
  reduce_mean(input_tensor, axis=..., keepdims=...):
    ["ops.mean(input_tensor, axis=axis, keepdims=keepdims)", x, "x, 1, True", "[s, s]", "x, [0, 1]"]
  reduce_prod(input_tensor, axis=..., keepdims=...):
    ["ops.prod(input_tensor, axis=axis, keepdims=keepdims)", x, "x, 1, True"]
  reduce_max(input_tensor, axis=..., keepdims=...):
    ["ops.max(input_tensor, axis=axis, keepdims=keepdims)", x, "x, 1, True", "[s, 2 * s]"]
  reduce_min(input_tensor, axis=..., keepdims=...):
    ["ops.min(input_tensor, axis=axis, keepdims=keepdims)", x, "x, 1, True", "[s, 2 * s]"]
  reduce_any(input_tensor, axis=..., keepdims=...):
    ["ops.any(input_tensor, axis=axis, keepdims=keepdims)", mask, "mask, 1, True"]
  reduce_all(input_tensor, axis=..., keepdims=...):
    ["ops.all(input_tensor, axis=axis, keepdims=keepdims)", mask, "mask, 1, True"]
  reduce_logsumexp(input_tensor, axis=..., keepdims=...):
    ["ops.logsumexp(input_tensor, axis=axis, keepdims=keepdims)", x, "1000 * x, 1, True"]
  math.reduce_variance(input_tensor, axis=..., keepdims=...):
    ["ops.var(input_tensor, axis=axis, keepdims=keepdims)", x, "x, 1, True"]
  math.reduce_std(input_tensor, axis=..., keepdims=...):
    ["ops.std(input_tensor, axis=axis, keepdims=keepdims)", x, "x, 1, True"]
  norm(tensor, *, axis=..., keepdims=...):
    ["safe_norm(tensor, axis=axis, keepdims=keepdims)", x, "0 * x", "x, axis=1, keepdims=True"]
  tnp.mean(a, axis=..., *, keepdims=...):
    ["ops.mean(a, axis=axis, keepdims=keepdims)", x, "x, 1, keepdims=True"]
  tnp.nanmean(a, axis=..., *, keepdims=...):
    ["ops_nanmean(a, axis=axis, keepdims=keepdims)", x, "tf.where(mask, x, float('nan')), 0, keepdims=True"]
  nn.l2_normalize(x, axis=..., *, epsilon=0): ["ops_unit(x, axis=axis)", "v, epsilon=0", "x, axis=1, epsilon=0"]
  argmax(input, axis=0): ['ops.cast(ops.argmax(input, axis=axis), "int64")', v, "x, axis=1"]
  argmin(input, axis=0): ['ops.cast(ops.argmin(input, axis=axis), "int64")', v, "x, axis=1"]
  argsort(values, axis=..., *, stable=True): ["ops.argsort(values, axis=axis)", v, "x, axis=0, stable=True"]
  math.count_nonzero(input, axis=..., *, dtype="int64"):
    ["ops.cast(ops.count_nonzero(input, axis=axis), dtype)", mask, "x, axis=1, dtype=x.dtype"]
  searchsorted(sorted_sequence, values, side=...):
    ['ops.cast(ops.searchsorted(sorted_sequence, values, side=side), "int32")',
     "tf.sort(v), x[:, 0], side='right'", "tf.sort(x[:, 0]), v"]
  cumsum(x, axis=0): ["ops.cumsum(x, axis=axis)", x, "x, axis=-1"]
  math.cumprod(x, axis=0): ["ops.cumprod(x, axis=axis)", x, "x, axis=-1"]
  tnp.diff(a, n=..., axis=...): ["ops.diff(a, n=n, axis=axis)", x, "x, n=2, axis=0"]
  sort(values, axis=...): ["ops.sort(values, axis=axis)", x, "x, axis=0"]
  nn.softmax(logits, axis=...): ["ops.softmax(logits, axis=axis)", x, "x, axis=0"]
  nn.log_softmax(logits, axis=...): ["ops.log_softmax(logits, axis=axis)", x, "x, axis=0"]

  # Linear algebra
  matmul(a, b): ["ops.matmul(a, b)", "x, square"]
  matmul(a, b, *, transpose_b=True): ["ops.matmul(a, ops.swapaxes(b, -1, -2))", "x, y, transpose_b=True"]
  nn.conv1d(input, filters, stride=1, padding="VALID"):
    ["ops.conv(input, filters)", 'x[:, :, None], v[:2, None, None], 1, "VALID"']
  tnp.inner(a, b): ["ops_inner(a, b)", "x, y", "v, v", "s, x"]
  linalg.cross(a, b): ["ops.cross(a, b)", "x, y"]
  tnp.cross(a, b): ["ops.cross(a, b)", "x, v", "x[:, :2], y[:, :2]"]
  linalg.band_part(input, num_lower=0, num_upper=-1): ["ops.triu(input)", "square, 0, -1"]
  linalg.band_part(input, num_lower=-1, num_upper=0): ["ops.tril(input)", "square, -1, 0"]
  tnp.matmul(x1, x2): ["ops.matmul(x1, x2)", "x, square", "x, v", "v, square", "v, v"]
  tnp.dot(a, b): ["ops.dot(a, b)", "x, square", "x, v", "v, v", "s, x", "x[None], square[None]"]
  linalg.matvec(a, b): ["ops.einsum(\"...ij,...j->...i\", a, b)", "x, v", "square[None], x"]
  tensordot(a, b, axes): ["ops.tensordot(a, b, axes)", "x, v, 1", "v, v, 0", "x, y, [[-1], [-1]]"]
  einsum(equation, a, b=..., c=..., /):
    ["ops.einsum(equation, a, b, c)", "'ij,ij->i', x, y", "'i,ij,j->', v, square, v"]
  linalg.trace(x): ["ops.trace(x, axis1=-2, axis2=-1)", square, "square[None]"]
  tnp.trace(a, offset=..., axis1=..., axis2=...):
    ["ops.trace(a, offset=offset, axis1=axis1, axis2=axis2)", square, "square, offset=1"]
  tnp.diagonal(a, offset=..., axis1=..., axis2=...):
    ["ops.diagonal(a, offset=offset, axis1=axis1, axis2=axis2)", square, "square, offset=1"]
  linalg.diag_part(input, *, k=...):
    ["ops.diagonal(input, offset=k, axis1=-2, axis2=-1)", square, "square[None]", "square, k=1"]
  linalg.diag(diagonal, *, k=...): ["ops.diag(diagonal, k=k)", v, "v, k=-1"]
