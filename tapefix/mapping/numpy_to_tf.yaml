# What NumPy, SciPy, `math` and other libraries outside TensorFlow do to a gradient, and the TensorFlow
# form of each call that has a faithful one. docs/mapping.md explains the format and the names in examples.
format: 1

# ---------------------------------------------------------------- Conversions

numpy.array:
  also: .asarray .asanyarray
  signature: a, dtype=None, order=None, *, copy=True
  tags: convert
  takes: anything
  ignores: copy order
  effects: {a: flat if is_whole(dtype) else cut}
  rank: a.rank
  dtype: named(dtype, promoted(a))
  advice: A cast to integers or booleans has no gradient. Keep the value in floats.
  singular: none
  forms:
    - when: dtype is None and not known(a.kind)
      to: tf.convert_to_tensor({a})
    - when: dtype is None or (named(dtype) == a.dtype and a.dtype != int and a.kind != sequence)
      to: "{a:tensor}"
    # A cast to another dtype makes a tensor of a variable too.
    - when: a.kind == variable and a.dtype == float32 and named(dtype) == float64
      to: tf.cast({a}, tf.float64)
      dtype: float64
    - when: dtype is not None or dtype.kind == other
      to: tf.cast({a:tensor}, {dtype:dtype})
      dtype: named(dtype)
  examples:
    - np.array(x)
    - np.asarray([x, y])
    - np.array([[s, 1.0], [t, s]])
    - np.array(x, dtype=np.float32)
    - np.asarray([s, t], 'float64')

numpy.ndarray.astype:
  like: numpy.array
  signature: a, dtype, order='K', casting='unsafe', subok=True, copy=True
  tags: reshapes
  ignores: copy
  singular: none
  examples: [x.astype(np.float32), "x.astype('float64')", x.astype(np.int32)]

numpy.float32:
  aliases: .single
  signature: a
  tags: convert
  rank: a.rank
  dtype: float32
  singular: none
  forms:
    - when: a.dtype == float32 and a.kind == tensor
      to: "{a}"
    - when: a.dtype in (float64, bool) and a.kind in (tensor, variable)
      to: tf.cast({a:raw}, tf.float32)
      dtype: float32
    - to: tf.cast({a:tensor}, tf.float32)
      dtype: float32
  examples: np.float32(x)

numpy.float64:
  aliases: .double .float_
  like: numpy.float32
  dtype: float64
  singular: none
  forms:
    - when: a.dtype == float64 and a.kind == tensor
      to: "{a}"
    - when: a.dtype in (float32, bool) and a.kind in (tensor, variable)
      to: tf.cast({a:raw}, tf.float64)
      dtype: float64
    - to: tf.cast({a:tensor}, tf.float64)
      dtype: float64
  examples: np.float64(x)

numpy.float16:
  like: numpy.float32
  dtype: float16
  singular: none
  forms:
    - to: tf.cast({a:tensor}, tf.float16)
      dtype: float16
  examples: np.float16(x)

numpy.int64:
  also: .int32 .int16 .int8 .uint8 .int_ .intp
  signature: a
  effect: flat
  rank: a.rank
  dtype: int
  advice: A cast to integers has no gradient. Keep the value in floats, or pass the gradient straight through
    with `x + tf.stop_gradient(tf.round(x) - x)`.
  examples: np.int32(x)

numpy.copy:
  also: numpy.ndarray.copy
  signature: a, order='K', subok=False
  tags: convert
  takes: anything
  ignores: order
  rank: a.rank
  dtype: promoted(a)
  singular: none
  forms: "{a:tensor}"
  examples: [np.copy(x), x.copy()]

numpy.ascontiguousarray:
  like: numpy.copy
  signature: a, dtype=None
  ignores: []
  rank: max(a.rank, 1)
  singular: none
  dtype: named(dtype, promoted(a))
  forms:
    - when: a.rank >= 1
      to: "{a:tensor}"
    - tnp.atleast_1d({a:tensor})
  examples: np.ascontiguousarray(x)

numpy.ndarray.item:
  signature: a
  tags: convert
  takes: anything
  kind: number
  rank: 0
  dtype: int if a.dtype == int else float if a.dtype in (float16, float32, float64) else unknown
  singular: none
  forms:
    - when: a.rank == 0
      to: "{a:tensor}"
    - tf.reshape({a}, [])
  examples: [s.item(), single.item()]

numpy.ndarray.tolist:
  signature: a
  tags: convert
  takes: anything
  kind: number if a.rank == 0 else sequence
  rank: 0 if a.rank == 0 else unknown
  returns: [{kind: number if a.rank == 1 else unknown, rank: a.rank - 1}]
  singular: none
  forms:
    - when: a.rank >= 1
      to: tf.unstack({a})
    - "{a:tensor}"
  examples: x.tolist()

builtins.float:
  library: Python
  signature: a=0.0
  tags: convert
  scalars: true
  kind: number
  rank: 0
  dtype: float
  singular: none
  forms: "{a:tensor}"
  examples: float(s)

builtins.int:
  library: Python
  signature: a=0, base=10
  effect: flat
  scalars: true
  takes: anything
  kind: number
  rank: 0
  dtype: int
  advice: An integer has no gradient. Keep the value as a floating tensor.
  forms: tf.cast({a}, tf.int32)
  examples: int(s)

builtins.round:
  library: Python
  signature: number, ndigits=None
  effect: flat
  kind: number if number.kind == 'number' else unknown
  rank: 0
  advice: Rounding has no gradient. Round only the copy that you print or log.
  examples: ["round(2.5)", "round(2.25, 1)"]

# ---------------------------------------------------------------- Reductions

_reduction:
  signature: a, axis=None, dtype=None, out=None, keepdims=False
  rank: reduced(a, axis, keepdims)
  dtype: named(dtype, summed(a))
  takes: numbers
  complex: true
  forms:
    - when: a.rank == 0 and axis in (0, -1)
      to: $op({a})
    - when: not sure(a.rank == 0 and axis is not None)
      to: $op({a}, axis={axis?}, keepdims={keepdims?})
    - when: named(dtype) in (float32, float64)
      to: $op(tf.cast({a}, {dtype:dtype}), axis={axis?}, keepdims={keepdims?})
      dtype: named(dtype)

numpy.sum:
  also: numpy.ndarray.sum
  like: _reduction
  op: tf.reduce_sum
  tags: sum
  singular: none
  examples:
    - np.sum(x)
    - np.sum(x, axis=-1)
    - np.sum([x, y], 0)
    - x.sum(axis=(0, 1), keepdims=True)
    - np.sum(M, 1, np.float64)
    - np.sum(mask)

numpy.mean:
  also: numpy.ndarray.mean
  like: _reduction
  tags: sum
  takes: floats
  dtype: named(dtype, floating(a))
  singular: none
  forms:
    # tf.reduce_mean truncates integers, and only a tensor that carries a gradient is sure to hold floats.
    - when: not a.carries and not known(a.dtype) and known(a.kind)
      to: tnp.mean({a:tensor}, axis={axis?}, keepdims={keepdims?})
      dtype: unknown
    - tf.reduce_mean({a}, axis={axis?}, keepdims={keepdims?})
    - when: named(dtype) in (float32, float64)
      to: tf.reduce_mean(tf.cast({a}, {dtype:dtype}), axis={axis?}, keepdims={keepdims?})
      dtype: named(dtype)
  examples:
    - np.mean(x)
    - np.mean([s, t])
    - x.mean(0)
    - np.mean(T, axis=(1, 2), keepdims=True)
    - np.mean(v, dtype=np.float32)
    - np.mean(i)

numpy.prod:
  aliases: .product
  also: numpy.ndarray.prod
  like: _reduction
  op: tf.reduce_prod
  singular: none
  examples: [np.prod(x), x.prod(axis=0), "np.prod(v, dtype=np.float64)"]

numpy.max:
  aliases: .amax
  also: numpy.ndarray.max
  signature: a, axis=None, out=None, keepdims=False
  op: tf.reduce_max
  tags: max
  takes: numbers
  rank: reduced(a, axis, keepdims)
  dtype: promoted(a)
  singular: none
  forms:
    - when: a.rank == 0 and axis in (0, -1)
      to: $op({a})
    - when: not sure(a.rank == 0 and axis is not None)
      to: $op({a}, axis={axis?}, keepdims={keepdims?})
  examples: [np.max(x), "np.amax(x, 0)", "M.max(axis=-1, keepdims=True)", "np.max([s, t])"]

numpy.min:
  aliases: .amin
  also: numpy.ndarray.min
  like: numpy.max
  op: tf.reduce_min
  tags: []
  singular: none
  examples: [np.min(x), x.min(axis=-1)]

numpy.ptp:
  like: numpy.min
  singular: none
  forms: tf.reduce_max({a}, axis={axis?}, keepdims={keepdims?}) - tf.reduce_min({a}, axis={axis?}, keepdims={keepdims?})
  examples: [np.ptp(v), "np.ptp(M, axis=0)"]

numpy.var:
  also: numpy.ndarray.var
  signature: a, axis=None, dtype=None, out=None, ddof=0, keepdims=False
  rank: reduced(a, axis, keepdims)
  dtype: named(dtype, real(floating(a)))
  complex: true
  singular: none
  forms:
    - tf.math.reduce_variance({a}, axis={axis?}, keepdims={keepdims?})
    - tf_var({a:tensor}, axis={axis?}, ddof={ddof}, keepdims={keepdims?})
  examples: [np.var(v), "M.var(axis=0, keepdims=True)", "np.var(M, ddof=1)", "np.var(T, axis=-1, ddof=1)", np.var(c)]

numpy.std:
  also: numpy.ndarray.std
  like: numpy.var
  singular: {a: constant}
  forms:
    - when: a.clear
      to: tf.math.reduce_std({a}, axis={axis?}, keepdims={keepdims?})
    - safe_std({a:cast}, axis={axis?}, keepdims={keepdims?})
    - when: a.clear
      to: tf.sqrt(tf_var({a:tensor}, axis={axis?}, ddof={ddof}, keepdims={keepdims?}))
    - safe_sqrt(tf_var({a:tensor}, axis={axis?}, ddof={ddof}, keepdims={keepdims?}))
  examples: [np.std(M), "T.std(axis=(0, 1))", "np.std(v, ddof=1)", "np.std(M, 0, ddof=1, keepdims=True)"]

numpy.average:
  signature: a, axis=None, weights=None, returned=False, *, keepdims=False
  tags: sum
  labels: weights
  kind: sequence if returned else array
  rank: reduced(a, axis, keepdims)
  dtype: floating(a, weights) if not sure(a.rank == 0) and not sure(weights.rank == 0) else unknown
  singular: none
  forms:
    - when: weights is None
      to: tf.reduce_mean({a}, axis={axis?}, keepdims={keepdims?})
    - when: axis is None and weights is not None
      to: tf.reduce_sum({a:cast} * {weights}, keepdims={keepdims?}) / tf.reduce_sum({weights:cast})
    - tf_average({a:tensor}, {weights:nullable}, axis={axis?}, keepdims={keepdims?})
  examples:
    - np.average(x)
    - np.average(x, weights=p)
    - np.average(M, axis=1, weights=P)
    - np.average(M, axis=1, weights=rates)
    - np.average(C, axis=1, weights=rates, keepdims=True)

numpy.median:
  signature: a, axis=None, out=None, overwrite_input=False, keepdims=False
  rank: reduced(a, axis, keepdims)
  dtype: floating(a)
  singular: {a: ties}
  forms:
    - when: axis is None
      to: tf_median({a:tensor})
    - when: axis.kind == number
      to: tf_median({a:tensor}, axis={axis}, keepdims={keepdims?})
  examples: [np.median(x), np.median(u), "np.median(M, axis=0)", "np.median(T, -1, keepdims=True)"]

numpy.percentile:
  signature: a, q, axis=None, out=None, overwrite_input=False, method='linear', keepdims=False
  op: " / 100"
  rank: reduced(a, axis, keepdims) + q.rank
  singular: none
  forms:
    - when: axis is None or axis.kind == number
      to: tf_quantile({a:tensor}, {q}$op, axis={axis?})
  examples: ["np.percentile(x, 90)", "np.percentile(v, [25, 75])", "np.percentile(M, 30, axis=-1)"]

numpy.quantile:
  like: numpy.percentile
  op: ""
  singular: none
  examples: ["np.quantile(M, 0.9)", "np.quantile(v, [0.1, 0.6])", "np.quantile(T, [0.1, 0.6], axis=0)"]

numpy.cumsum:
  also: numpy.ndarray.cumsum
  signature: a, axis=None, dtype=None, out=None
  op: tf.cumsum
  takes: numbers
  rank: 1 if axis is None else max(a.rank, 1)
  dtype: named(dtype, summed(a))
  singular: none
  forms:
    - when: axis is None and a.rank == 1
      to: $op({a})
    - when: axis is None
      to: $op(tf.reshape({a}, [-1]))
    - when: axis is not None
      to: $op({a}, axis={axis})
  examples: [np.cumsum(x), M.cumsum(axis=1), "np.cumsum(T, -1)"]

numpy.cumprod:
  also: numpy.ndarray.cumprod
  like: numpy.cumsum
  singular: {a: 0}
  # Older versions of TensorFlow divide by each factor to get the gradient.
  forms:
    - when: axis is None and a.rank == 1 and a.clear
      to: tf.math.cumprod({a})
    - when: axis is not None and a.clear
      to: tf.math.cumprod({a}, axis={axis})
    - when: axis is None and a.rank == 1
      to: safe_cumprod({a:tensor})
    - when: axis is None
      to: safe_cumprod(tf.reshape({a}, [-1]))
    - when: axis is not None
      to: safe_cumprod({a:tensor}, axis={axis})
  examples: [np.cumprod(x), M.cumprod(axis=1)]

numpy.diff:
  signature: a, n=1, axis=-1, prepend=None
  takes: numbers
  rank: a.rank
  dtype: promoted(a) if not prepend.given else unknown
  singular: none
  forms:
    - when: a.kind in (tensor, variable) and (axis == 0 or (axis == -1 and a.rank == 1))
      to: "{a}[1:] - {a}[:-1]"
    - when: a.kind in (tensor, variable) and axis == -1
      to: "{a}[..., 1:] - {a}[..., :-1]"
    - when: a.kind in (tensor, variable) and axis == 1
      to: "{a}[:, 1:] - {a}[:, :-1]"
    - tnp.diff({a:tensor}, n={n?}, axis={axis?})
    - when: a.rank == 1 and axis in (0, -1) and prepend.given
      to: tnp.diff(tf.concat([tf.reshape({prepend:cast}, [-1]), {a:cast}], axis=0))
  examples: [np.diff(x), "np.diff(M, axis=0)", "np.diff(T, 2)", "np.diff(T, axis=1)", "np.diff(v, prepend=s)"]

numpy.maximum.accumulate:
  signature: a, axis=0, dtype=None, out=None
  op: tf.maximum
  rank: a.rank
  dtype: named(dtype, promoted(a))
  singular: none
  forms: tf.scan($op, {a:tensor})
  examples: [np.maximum.accumulate(v), np.maximum.accumulate(M)]

numpy.minimum.accumulate:
  like: numpy.maximum.accumulate
  op: tf.minimum
  singular: none
  examples: np.minimum.accumulate(v)

numpy.gradient:
  signature: f, *spacing, axis=None, edge_order=1
  kind: array if f.rank == 1 or axis.kind == number else unknown
  rank: f.rank
  singular: none
  forms:
    - when: (f.rank == 1 and axis is None) or axis.kind == number
      to: tf_gradient({f:tensor}, axis={axis?})
    - when: ((f.rank == 1 and axis is None) or axis.kind == number) and spacing.length == 1 and spacing.item.rank == 0
      to: tf_gradient({f:tensor}, axis={axis?}) / {spacing}
  examples:
    - np.gradient(v)
    - np.gradient(v, 0.1)
    - np.gradient(M, s, axis=0)
    - np.gradient(M, axis=1)
    - np.gradient(M, 0.1, axis=-1)

numpy.trapezoid:
  aliases: .trapz
  also: scipy.integrate.trapezoid .trapz
  signature: y, x=None, dx=1.0, axis=-1
  rank: y.rank - 1
  singular: none
  forms:
    - when: x is None and (axis == -1 or y.rank == 1) and known(axis)
      to: tf_trapezoid({y:tensor}, dx={dx?})
    - when: not sure(x is None) and (axis == -1 or y.rank == 1) and known(axis)
      to: tf_trapezoid({y:tensor}, {x})
      assumes: x is not None
      guess: that `{x}` is not None
  examples: ["scipy.integrate.trapezoid(M, dx=0.5)", "scipy.integrate.trapezoid(v, grid)", "scipy.integrate.trapezoid(M, grid)"]

numpy.cov:
  signature: m, y=None, rowvar=True, bias=False, ddof=None, fweights=None, aweights=None
  rank: 2 if y.given else unknown
  dtype: float64
  effects: {bias: shape}
  singular: none
  forms:
    - when: ddof is None and bias == False or ddof is not None and known(bias)
      to: tf_cov({m:tensor}, y={y:nullable?}, rowvar={rowvar?}, ddof={ddof?})
    - when: ddof is None and bias == True
      to: tf_cov({m:tensor}, y={y:nullable?}, rowvar={rowvar?}, ddof=0)
  examples: ["np.cov(M, rowvar=False, bias=True)", "np.cov(M, ddof=0)", np.cov(v), np.cov(M), "np.cov(M, rowvar=False)", "np.cov(v, w)", "np.cov(M, N)"]

numpy.corrcoef:
  signature: x, y=None, rowvar=True
  rank: 2 if y.given else unknown
  dtype: float64
  singular: none
  poles: {x: constant, y: constant}
  forms: tf_corrcoef({x:tensor}, y={y:nullable?}, rowvar={rowvar?})
  examples: ["np.corrcoef(v, w)", np.corrcoef(M), "np.corrcoef(M, rowvar=False)"]

# A NaN that is skipped here would still reach the gradient of earlier steps, so the repair guards those.
numpy.nansum:
  signature: a, axis=None, dtype=None, out=None, keepdims=False
  tags: sum
  rank: reduced(a, axis, keepdims)
  singular: none
  forms: tf_nansum({a:tensor}, axis={axis?}, keepdims={keepdims?})
  examples: [np.nansum(x), "np.nansum(M, axis=0)"]

numpy.nanmean:
  like: numpy.nansum
  singular: none
  forms: tnp.nanmean({a:tensor}, axis={axis?}, keepdims={keepdims?})
  examples: [np.nanmean(x), "np.nanmean(M, axis=0)"]

numpy.nanmax:
  also: .nanmin .nanstd .nanvar .nanmedian .nanprod
  signature: a, axis=None, *, keepdims=False
  rank: reduced(a, axis, keepdims)
  advice: A NaN that is skipped only here still makes the gradient of the earlier steps NaN. Select the valid
    entries first, with `tf.boolean_mask` and `tf.math.is_finite`, and then compute and reduce in TensorFlow.
  examples: [np.nanmax(M), "np.nanstd(M, axis=0)"]

numpy.nan_to_num:
  signature: x, copy=True, nan=0.0, posinf=None, neginf=None
  rank: x.rank
  singular: none
  forms: tf_nan_to_num({x:tensor}, nan={nan?}, posinf={posinf:nullable?}, neginf={neginf:nullable?})
  examples: [np.nan_to_num(x), "np.nan_to_num(v, nan=1.0, posinf=0, neginf=0)"]

# ---------------------------------------------------------------- Elementwise, one operand

_unary:
  signature: x, out=None
  rank: x.rank
  dtype: floating(x)
  forms: $op({x})

_unary_tnp:
  like: _unary
  forms: $op({x:tensor})

numpy.abs:
  aliases: .absolute
  like: _unary
  op: tf.abs
  takes: numbers
  complex: true
  dtype: real(promoted(x))
  singular: none
  examples: [np.abs(x), "np.absolute([x, y])", np.abs(c), np.abs(i)]

numpy.square:
  like: _unary
  op: tf.square
  takes: numbers
  complex: true
  dtype: promoted(x) if x.dtype != bool else int
  singular: none
  examples: [np.square(x), np.square(i)]

numpy.sqrt:
  like: _unary
  singular: {x: 0}
  domain: {x: [0, .inf]}
  forms:
    - when: x.clear
      to: tf.sqrt({x})
    - safe_sqrt({x:tensor})
  examples: [np.sqrt(p), np.sqrt(i)]

numpy.exp:
  like: _unary
  op: tf.exp
  tags: exp
  complex: true
  singular: none
  poles: {x: .inf}
  guard: safe_exp
  examples: [np.exp(x), np.exp(c)]

numpy.log:
  like: _unary
  op: tf.math.log
  singular: none
  poles: {x: 0}
  domain: {x: [0, .inf]}
  signature: x, out=None, *, where=True
  effects: {where: index, out: cut if where.given else shape}
  forms:
    - when: not where.given
      to: $op({x})
    - when: out.kind in (array, tensor)
      to: tf.where({where:bool}, $op(tf.where({where:bool}, {x:tensor}, 1)), {out:cast})
  examples: ["np.log(p)", "np.log(p, out=y, where=mask)"]

numpy.negative:
  like: _unary
  tags: negate
  takes: numbers
  complex: true
  dtype: promoted(x)
  singular: none
  forms: -{x}
  examples: np.negative(x)

numpy.sin:
  like: _unary
  op: tf.sin
  singular: none
  examples: np.sin(x)

numpy.cos:
  like: _unary
  op: tf.cos
  singular: none
  examples: np.cos(x)

numpy.tan:
  like: _unary
  op: tf.tan
  singular: none
  examples: np.tan(x)

numpy.tanh:
  like: _unary
  op: tf.tanh
  singular: none
  examples: np.tanh(x)

numpy.log1p:
  like: _unary
  op: tf.math.log1p
  singular: none
  poles: {x: -1}
  domain: {x: [-1, .inf]}
  examples: np.log1p(p)

numpy.expm1:
  like: _unary
  op: tf.math.expm1
  singular: none
  poles: {x: .inf}
  guard: safe_expm1
  examples: np.expm1(x)

numpy.log2:
  like: _unary_tnp
  op: tnp.log2
  singular: none
  poles: {x: 0}
  domain: {x: [0, .inf]}
  examples: np.log2(p)

numpy.log10:
  like: _unary_tnp
  op: tnp.log10
  singular: none
  poles: {x: 0}
  domain: {x: [0, .inf]}
  examples: np.log10(p)

numpy.exp2:
  like: _unary_tnp
  op: tnp.exp2
  singular: none
  poles: {x: .inf}
  examples: np.exp2(x)

numpy.sinh:
  like: _unary
  op: tf.sinh
  singular: none
  poles: {x: .inf}
  guard: safe_sinh
  examples: np.sinh(x)

numpy.cosh:
  like: _unary
  op: tf.cosh
  singular: none
  poles: {x: .inf}
  guard: safe_cosh
  examples: np.cosh(x)

numpy.arcsin:
  aliases: .asin
  like: _unary
  op: asin
  singular: {x: [-1, 1]}
  domain: {x: [-1, 1]}
  forms:
    - when: x.clear
      to: tf.$op({x})
    - safe_$op({x:tensor})
  examples: np.arcsin(x)

numpy.arccos:
  aliases: .acos
  like: numpy.arcsin
  op: acos
  singular: {x: [-1, 1]}
  domain: {x: [-1, 1]}
  examples: np.arccos(x)

numpy.arctan:
  aliases: .atan
  like: _unary
  op: tf.atan
  singular: none
  examples: np.arctan(x)

numpy.arcsinh:
  aliases: .asinh
  like: _unary
  op: tf.asinh
  singular: none
  examples: np.arcsinh(x)

numpy.arccosh:
  aliases: .acosh
  like: _unary
  singular: {x: 1}
  domain: {x: [1, .inf]}
  forms:
    - when: x.clear
      to: tf.acosh({x})
    - tf.acosh(stop_gradient_at({x:tensor}, 1))
  examples: np.arccosh(big)

numpy.arctanh:
  aliases: .atanh
  like: _unary
  op: tf.atanh
  singular: none
  poles: {x: [-1, 1]}
  domain: {x: [-1, 1]}
  examples: np.arctanh(x)

numpy.fabs:
  like: _unary
  op: tf.abs
  singular: none
  examples: np.fabs(x)

numpy.cbrt:
  like: _unary
  singular: {x: 0}
  forms:
    - when: x.clear
      to: tnp.cbrt({x:tensor})
    - tnp.cbrt(stop_gradient_at({x:tensor}, 0))
  examples: np.cbrt(x)

numpy.sinc:
  like: _unary_tnp
  op: safe_sinc
  singular: {x: 0}
  examples: np.sinc(x)

numpy.i0:
  like: _unary
  op: tf.math.bessel_i0
  singular: none
  examples: np.i0(x)

numpy.deg2rad:
  aliases: .radians
  like: _unary_tnp
  op: tnp.deg2rad
  singular: none
  examples: np.deg2rad(x)

numpy.rad2deg:
  aliases: .degrees
  like: _unary
  singular: none
  forms: "{x} * (180 / np.pi)"
  examples: np.rad2deg(x)

numpy.reciprocal:
  like: _unary
  op: tf.math.reciprocal
  singular: none
  poles: {x: 0}
  forms:
    - when: x.carries
      to: $op({x})
  examples: np.reciprocal(x)

numpy.real:
  like: _unary
  signature: x
  op: tf.math.real
  complex: true
  kind: number if sure(x.kind == number) else array
  dtype: real(promoted(x))
  singular: none
  examples: [np.real(c), np.real(x)]

numpy.imag:
  like: numpy.real
  op: tf.math.imag
  singular: none
  examples: np.imag(c)

numpy.ndarray.real:
  like: numpy.real
  tags: attribute
  singular: none
  examples: c.real

numpy.ndarray.imag:
  like: numpy.imag
  tags: attribute
  singular: none
  examples: c.imag

numpy.conj:
  aliases: .conjugate
  also: numpy.ndarray.conj .conjugate
  like: _unary
  complex: true
  dtype: promoted(x) if x.dtype != bool else unknown
  singular: none
  forms: tf.math.conj({x:tensor})
  examples: [np.conj(c), x.conj()]

numpy.angle:
  like: _unary
  signature: x, deg=False
  complex: true
  dtype: real(floating(x))
  singular: {x: 0}
  forms:
    - when: x.clear
      to: tf.math.angle({x})
    - safe_angle({x:tensor})
  examples: np.angle(c)

# ---------------------------------------------------------------- Elementwise, several operands

# Operators convert an ndarray or a number on either side, which tf.add and its like do not.
_binary:
  signature: x1, x2, out=None
  rank: broadcast(x1, x2)
  dtype: promoted(x1, x2)
  takes: numbers
  complex: true
  forms: "{x1} $op {x2}"

numpy.add:
  like: _binary
  op: +
  tags: add
  singular: none
  examples: ["np.add(x, y)", "np.add(1, x)", "np.add(M, v)", "np.add([s, t], s)"]

numpy.subtract:
  like: _binary
  op: "-"
  tags: subtract
  singular: none
  examples: ["np.subtract(x, y)", "np.subtract(x, 0.1)"]

numpy.multiply:
  like: _binary
  op: "*"
  tags: multiply
  singular: none
  examples: ["np.multiply(x, y)", "np.multiply(mask, x)", "np.multiply(c, x)", "np.multiply(x, 1j)"]

numpy.divide:
  aliases: .true_divide
  like: _binary
  op: /
  tags: divide
  takes: floats
  dtype: floating(x1, x2)
  singular: none
  poles: {x2: 0}
  guard: safe_divide
  signature: x1, x2, out=None, *, where=True
  effects: {where: index, out: cut if where.given else shape}
  forms:
    - when: not where.given
      to: "{x1} / {x2}"
    - when: out.kind in (array, tensor)
      to: tf.where({where:bool}, {x1} / tf.where({where:bool}, {x2:tensor}, 1), {out:cast})
  examples: ["np.divide(x, big)", "np.divide(2, x)", "np.divide(x, big, out=y, where=mask)"]

numpy.power:
  aliases: .pow
  like: _binary
  complex: false
  singular: {x1: 0}
  domain: {x1: [0, .inf]}
  forms:
    - when: not x1.tensor
      to: "{x1} ** {x2}"
    - when: x1.clear or x2 >= 1
      to: tf.pow({x1:tensor}, {x2})
    - when: x2 == 0.5 and x2.literal
      to: safe_sqrt({x1:tensor})
    - safe_pow({x1:tensor}, {x2})
  examples: ["np.power(x, 2)", "np.power(big, y)", "np.power(10, x)", "np.power([p, q], 0.5)", "np.power(p, 0.3)"]

numpy.float_power:
  like: numpy.power
  takes: floats
  dtype: float64
  singular: {x1: 0}
  domain: {x1: [0, .inf]}
  examples: ["np.float_power(p, 1.5)", "np.float_power(2, x)", "np.float_power(p, 0.3)"]

numpy.mod:
  aliases: .remainder
  like: _binary
  op: "%"
  complex: false
  singular: none
  poles: {x2: 0}
  examples: ["np.mod(x, 0.13)", "np.mod(x, big)"]

numpy.maximum:
  like: _binary
  op: tf.maximum
  complex: false
  singular: none
  forms:
    # A graph takes the op's dtype from its first operand.
    - when: not x1.tensor and x1.repeatable and not sure(x2.dtype == float32 and (x1.literal or x1.dtype == float))
      to: $op({x2}, {x1})
    - $op({x1:cast}, {x2})
  examples: ["np.maximum(x, y)", "np.maximum(0, x)", "np.maximum(x, 0)", "np.maximum(0.1, x)"]

numpy.minimum:
  like: numpy.maximum
  op: tf.minimum
  singular: none
  examples: ["np.minimum(x, y)", "np.minimum(-1, x)"]

numpy.fmax:
  like: numpy.arctan2
  op: ">="
  singular: none
  forms:
    - when: x2 in (0, 1)
      to: tf.where({x1:tensor} $op {x2}, {x1:cast}, {x2})
    - tf.where(({x1:tensor} $op {x2}) | tf.math.is_nan({x2:cast}), {x1:cast}, {x2})
  examples: ["np.fmax(x, y)", "np.fmax(x, 0)"]

numpy.fmin:
  like: numpy.fmax
  op: <=
  singular: none
  examples: np.fmin(x, y)

numpy.subtract.outer:
  signature: a, b
  op: "-"
  rank: a.rank + b.rank
  singular: none
  forms:
    - when: b.rank == 1
      to: "{a:tensor}[..., None] $op {b}"
  examples: ["np.subtract.outer(u, v)", "np.subtract.outer(M, v)"]

numpy.add.outer:
  like: numpy.subtract.outer
  op: +
  singular: none
  examples: np.add.outer(u, v)

numpy.multiply.outer:
  like: numpy.subtract.outer
  singular: none
  forms: tf.tensordot({a:cast}, {b:cast}, 0)
  examples: np.multiply.outer(u, v)

numpy.clip:
  signature: a, a_min=None, a_max=None, out=None
  takes: numbers
  rank: broadcast(a, a_min, a_max)
  dtype: promoted(a, a_min, a_max)
  singular: none
  forms:
    - when: a_min is None and a_max is not None
      to: tf.minimum({a:cast}, {a_max})
    - when: a_max is None and a_min is not None
      to: tf.maximum({a:cast}, {a_min})
    # tf.clip_by_value differs when the bounds cross, and does not broadcast its operand.
    - when: a_min.rank == 0 and a_max.rank == 0 and a_min <= a_max
      to: tf.clip_by_value({a:cast}, {a_min}, {a_max})
    - when: a_min is not None and a_max is not None
      to: tf.minimum(tf.maximum({a:cast}, {a_min}), {a_max})
    - tf_clip({a:tensor}, {a_min:nullable}, {a_max:nullable})
  examples:
    - np.clip(x, -0.5, 0.5)
    - np.clip(x, None, 0.5)
    - np.clip(x, a_min=0, a_max=None)
    - np.clip(x, 0.5, -0.5)
    - np.clip(v, M, P)

numpy.ndarray.clip:
  like: numpy.clip
  signature: a, min=None, max=None, out=None
  rank: broadcast(a, min, max)
  dtype: promoted(a, min, max)
  singular: none
  forms:
    - when: min is None and max is not None
      to: tf.minimum({a:cast}, {max})
    - when: max is None and min is not None
      to: tf.maximum({a:cast}, {min})
    - when: min.rank == 0 and max.rank == 0 and min <= max
      to: tf.clip_by_value({a:cast}, {min}, {max})
    - when: min is not None and max is not None
      to: tf.minimum(tf.maximum({a:cast}, {min}), {max})
    - tf_clip({a:tensor}, {min:nullable}, {max:nullable})
  examples: ["x.clip(-0.5, 0.5)", x.clip(min=0), x.clip(max=0), "x.clip(y, p)"]

numpy.where:
  signature: condition, x=None, y=None
  effects: {condition: flat}
  takes: anything
  kind: array if x.given else sequence
  rank: broadcast(condition, x, y)
  dtype: promoted(x, y)
  length: condition.rank
  returns: [{rank: 1, dtype: int}]
  advice: The condition of `np.where` has no gradient. Blend the two values with a soft weight such as `tf.sigmoid`.
  singular: none
  forms:
    - when: x.given and y.given
      to: tf.where({condition:bool}, {x:cast}, {y})
    - when: not x.given and not y.given and not sure(condition.rank == 0)
      to: tuple(tf.unstack(tf.where({condition:bool}), axis=1))
  examples:
    - np.where(mask, x, y)
    - np.where(mask, x, 0)
    - np.where(mask, 1, x)
    - np.where(i, u, -1.0)
    - np.where(mask, 1.0, 0.0)
    - np.where(i)

numpy.select:
  signature: condlist, choicelist, default=0
  effects: {condlist: flat}
  singular: none
  forms: tnp.select({condlist:raw}, {choicelist:tensors}, {default:tensor})
  examples: ["np.select([mask], [x])", "np.select([mask, mask], [x, y], 0.5)"]

numpy.arctan2:
  aliases: .atan2
  signature: x1, x2, out=None
  rank: broadcast(x1, x2)
  dtype: floating(x1, x2)
  singular: {x1: 0, x2: 0}
  forms:
    - when: x1.clear or x2.clear
      to: tf.atan2({x1:cast}, {x2})
    - safe_atan2({x1:tensor}, {x2:tensor})
  examples: ["np.arctan2(x, y)", "np.arctan2(1, x)"]

numpy.hypot:
  like: numpy.arctan2
  singular: {x1: 0, x2: 0}
  forms:
    - when: x1.clear or x2.clear
      to: tf.sqrt(tf.square({x1:cast}) + tf.square({x2:cast}))
    - safe_sqrt(tf.square({x1:cast}) + tf.square({x2:cast}))
  examples: ["np.hypot(x, y)", "np.hypot(x, 1)"]

numpy.logaddexp:
  like: numpy.arctan2
  tags: logsumexp
  singular: none
  poles: {x1: -.inf, x2: -.inf}
  forms:
    - when: x1 == 0
      to: tf.nn.softplus({x2})
    - when: x2 == 0
      to: tf.nn.softplus({x1})
    # tnp.logaddexp gives the whole gradient to one of two equal operands.
    - tf_logaddexp({x1:tensor}, {x2:tensor})
  examples: ["np.logaddexp(0, x)", "np.logaddexp(x, 0.0)", "np.logaddexp(x, y)"]

numpy.copysign:
  like: numpy.arctan2
  effects: {x2: flat}
  singular: none
  forms: tf_copysign({x1:tensor}, {x2:tensor})
  examples: ["np.copysign(x, y)", "np.copysign(s, [-0.0, 1.0])"]

numpy.interp:
  signature: x, xp, fp, left=None, right=None, period=None
  rank: x.rank
  singular: {xp: ties}
  forms: tf_interp({x:tensor}, {xp:tensor}, {fp:tensor}, left={left:nullable?}, right={right:nullable?})
  examples: ["np.interp(x, grid, v)", "np.interp(v, [-1, 0, 1], [0.0, 2.0, 3.0])", "np.interp(M, [0, 0.5], [1, 2], 0.1, right=7)"]

numpy.polyval:
  signature: p, x
  rank: x.rank if p.rank == 1 else unknown
  singular: none
  forms: tf.math.polyval(tf.unstack({p:tensor}), {x:tensor})
  examples: ["np.polyval(u, x)", "np.polyval([2, 0, 1], x)", "np.polyval([s, t, 1.0], v)"]

numpy.polyfit:
  signature: x, y, deg, rcond=None, full=False, w=None, cov=False
  effects: {deg: shape}
  rank: y.rank
  singular: none
  kind: array if not full and not cov else unknown
  # The fit is badly conditioned, so NumPy inverts it, in float64.
  forms:
    - when: not x.tensor and not x.carries and known(x.kind)
      to: tf.tensordot(tf.cast(np.linalg.pinv(np.vander({x:raw}, {deg} + 1)), $dtype), {y:cast}, 1)
  examples: np.polyfit([0, 1, 2, 4], v, 1)

numpy.convolve:
  signature: a, v, mode='full'
  rank: 1
  dtype: promoted(a, v) if a.rank == 1 and v.rank == 1 else unknown
  singular: none
  forms: tf_convolve({a:tensor}, {v:tensor}, mode={mode?})
  examples:
    - np.convolve(v, u)
    - np.convolve(v, u, 'valid')
    - np.convolve(u, v, 'valid')
    - np.convolve(v, [0.3, 0.7], mode='same')
    - np.convolve(u, v, mode='same')

numpy.correlate:
  like: numpy.convolve
  signature: a, v, mode='valid'
  singular: none
  forms:
    - when: mode in ('full', 'valid')
      to: tf_convolve({a:tensor}, {v:tensor}[::-1], mode={mode})
  examples: ["np.correlate(v, u)", "np.correlate(u, v)", "np.correlate(u, v, 'full')"]

# ---------------------------------------------------------------- Products and linear algebra

numpy.linalg.norm:
  signature: x, ord=None, axis=None, keepdims=False
  effects: {x: flat if ord == 0 else cut}
  rank: reduced(x, axis, keepdims)
  dtype: real(floating(x))
  advice: A count of non-zero entries has no gradient. For sparsity, use the 1-norm.
  singular: {x: zeros}
  forms:
    - when: sure(x.dtype in (complex64, complex128)) and (ord is None or ord == 'fro')
      to: safe_norm(tf.abs({x}), axis={axis?}, keepdims={keepdims?})
      complex: true
    - when: (ord is None or ord == 'fro' or (ord == 2 and (axis.kind == number or x.rank == 1))) and x.clear
      to: tf.norm({x}, axis={axis?}, keepdims={keepdims?})
    - when: ord is None or ord == 'fro' or (ord == 2 and (axis.kind == number or x.rank == 1))
      to: safe_norm({x:cast}, axis={axis?}, keepdims={keepdims?})
    # Without an axis tf.norm flattens, where NumPy takes a matrix norm.
    - when: (ord in (1, inf) or (ord >= 1 and x.clear)) and (axis.kind == number or x.rank == 1)
      to: tf.norm({x}, ord={ord}, axis={axis?}, keepdims={keepdims?})
    - when: ord in (1, inf) and axis is not None
      to: tf.norm({x}, ord={ord}, axis={axis}, keepdims={keepdims?})
    - when: ord.kind == number and not sure(ord == 0) and (axis.kind == number or x.rank == 1 or ord not in (1, -1, 2, -2, inf, -inf))
      to: safe_p_norm({x:tensor}, {ord}, axis={axis?}, keepdims={keepdims?})
    - when: ord == 1 and axis is None
      to: tf.reduce_max(tf.reduce_sum(tf.abs({x}), axis=0))
    - when: ord == inf and axis is None and x.rank == 2
      to: tf.reduce_max(tf.reduce_sum(tf.abs({x}), axis=1))
    - when: ord == inf and axis is None
      to: tf.reduce_max(tf.reduce_sum(tf.abs(tnp.atleast_2d(tf.transpose({x}))), axis=0))
    - when: ord == 2 and axis is None and x.rank == 2
      to: tf.linalg.svd({x}, compute_uv=False)[0]
    - when: ord == 2 and axis is None
      to: tf.linalg.svd(tnp.atleast_2d({x:tensor}), compute_uv=False)[0]
    - when: ord == 2 and axis in ((1, 2), (-2, -1)) and x.rank == 3
      to: tf.linalg.svd({x}, compute_uv=False)[:, 0]
    - when: ord == 'nuc' and axis is None
      to: tf.reduce_sum(tf.linalg.svd({x}, compute_uv=False))
  examples:
    - np.linalg.norm(x)
    - np.linalg.norm(x, axis=-1, keepdims=True)
    - np.linalg.norm(x, 1)
    - np.linalg.norm(x, 2)
    - np.linalg.norm(x, np.inf)
    - np.linalg.norm(v, 3)
    - np.linalg.norm(M, 2, 1)
    - np.linalg.norm(M, -np.inf, axis=0)
    - np.linalg.norm(M, 'fro')
    - np.linalg.norm(M, 'nuc')
    - np.linalg.norm(c, axis=1)
    - np.linalg.norm(T, ord=1, axis=(1, 2))
    - np.linalg.norm(T, ord=2, axis=(1, 2))
    - np.linalg.norm(M, 0.5, axis=1)

scipy.linalg.norm:
  like: numpy.linalg.norm
  effect: cut
  kind: array
  dtype: null
  signature: x, ord=None, axis=None, keepdims=False, check_finite=True
  ignores: check_finite
  singular: {x: zeros}
  examples:
    - scipy.linalg.norm(M)
    - scipy.linalg.norm(x, 1)
    - scipy.linalg.norm(x, 2)
    - scipy.linalg.norm(x, np.inf)

numpy.dot:
  also: numpy.ndarray.dot
  signature: a, b, out=None
  complex: true
  rank: broadcast(a, b) if a.rank == 0 or b.rank == 0 else a.rank + b.rank - 2
  dtype: promoted(a, b) if a.kind != number and b.kind != number else unknown
  singular: none
  forms:
    - when: a.rank == 0 or b.rank == 0
      to: "{a} * {b}"
    - when: a.rank == 2 and b.rank == 2
      to: tf.matmul({a:cast}, {b:cast})
    - when: a.rank >= 2 and b.rank == 1
      to: tf.linalg.matvec({a:cast}, {b:cast})
    - when: a.rank >= 1 and b.rank in (1, 2)
      to: tf.tensordot({a:cast}, {b:cast}, 1)
    - tnp.dot({a:tensor}, {b:tensor})
  examples: ["np.dot(v, w)", "np.dot(M, A)", M.dot(v), "np.dot(u, M)", "np.dot(T, A)", "np.dot(M, C)", "np.dot(s, v)"]

numpy.matmul:
  signature: x1, x2, out=None
  complex: true
  rank: x1.rank + x2.rank - 2 if x1.rank == 1 or x2.rank == 1 else broadcast(x1, x2)
  dtype: promoted(x1, x2)
  singular: none
  forms:
    - when: x1.rank >= 2 and x2.rank >= 2
      to: tf.matmul({x1:cast}, {x2:cast})
    - when: x1.rank >= 2 and x2.rank == 1
      to: tf.linalg.matvec({x1:cast}, {x2:cast})
    - when: x2.rank in (1, 2)
      to: tf.tensordot({x1:cast}, {x2:cast}, 1)
    - tnp.matmul({x1:tensor}, {x2:tensor})
  examples: ["np.matmul(M, A)", "np.matmul(T, C)", "np.matmul(T, v)", "np.matmul(v, w)", "np.matmul(u, M)", "np.matmul(v, C)"]

numpy.inner:
  signature: a, b
  rank: broadcast(a, b) if a.rank == 0 or b.rank == 0 else a.rank + b.rank - 2
  dtype: promoted(a, b) if a.kind != number and b.kind != number else unknown
  singular: none
  forms:
    - when: a.rank == 1 and b.rank == 1
      to: tf.tensordot({a:cast}, {b:cast}, 1)
    - when: a.rank >= 1 and b.rank >= 1
      to: tf.tensordot({a:cast}, {b:cast}, [[-1], [-1]])
    - tnp.inner({a:tensor}, {b:tensor})
  examples: np.inner(x, y)

numpy.vdot:
  like: numpy.inner
  rank: 0
  complex: true
  singular: none
  forms:
    - when: sure(a.dtype in (complex64, complex128))
      to: tf.tensordot(tf.math.conj(tf.reshape({a:cast}, [-1])), tf.reshape({b:cast}, [-1]), 1)
    - tf.tensordot(tf.reshape({a:cast}, [-1]), tf.reshape({b:cast}, [-1]), 1)
  examples: ["np.vdot(x, y)", "np.vdot(c, c)"]

numpy.outer:
  like: numpy.inner
  signature: a, b, out=None
  rank: 2
  singular: none
  forms:
    - when: a.rank == 1 and b.rank == 1
      to: tf.tensordot({a:cast}, {b:cast}, 0)
    - tf.tensordot(tf.reshape({a:cast}, [-1]), tf.reshape({b:cast}, [-1]), 0)
  examples: ["np.outer(u, v)", "np.outer(M, v)"]

numpy.tensordot:
  like: numpy.inner
  signature: a, b, axes=2
  rank: a.rank + b.rank - axes - axes if axes.kind == number else unknown
  singular: none
  forms: tf.tensordot({a:cast}, {b:cast}, {axes})
  examples: ["np.tensordot(T, M)", "np.tensordot(M, v, 1)", "np.tensordot(M, N, axes=([0], [0]))"]

numpy.einsum:
  signature: subscripts, *operands, optimize=False
  ignores: optimize
  rank: einsum_rank(subscripts)
  dtype: promoted(operands)
  singular: none
  forms:
    - when: "'->' in subscripts or '.' not in subscripts"
      to: tf.einsum({subscripts}, {operands:cast})
  examples:
    - np.einsum('ni,ij,nj->n', M, A, N)
    - np.einsum('ij,jk', M, A)
    - np.einsum('...i,...i->...', T, M)
    - np.einsum('ii->', A, optimize=True)

numpy.cross:
  signature: a, b, axisa=-1, axisb=-1, axisc=-1, axis=None
  rank: broadcast(a, b) if (a.length == 3 or b.length == 3) and axis is None else unknown
  dtype: promoted(a, b)
  singular: none
  # tf.linalg.cross neither broadcasts nor takes vectors of two.
  forms: tf_cross({a:tensor}, {b:tensor})
  examples: ["np.cross(u, [s, t, 1.0])", "np.cross(batch, u)", "np.cross(batch, points)"]

numpy.kron:
  like: numpy.inner
  rank: broadcast(a, b)
  singular: none
  forms:
    - when: a.rank == 1 and b.rank == 1
      to: tf.reshape(tf.tensordot({a:cast}, {b:cast}, 0), [-1])
    - when: a.rank == 2 and b.rank == 2
      to: tf.reshape(tf.einsum("ij,kl->ikjl", {a:cast}, {b:cast}), tf.shape({a:cast}) * tf.shape({b:cast}))
  examples: ["np.kron(u, v)", "np.kron(M, A)"]

numpy.trace:
  also: numpy.ndarray.trace
  signature: a, offset=0, axis1=0, axis2=1, dtype=None, out=None
  tags: sum
  rank: a.rank - 2
  dtype: named(dtype, summed(a))
  singular: none
  forms:
    # TensorFlow takes the last two axes, and NumPy the first two.
    - when: a.rank == 2
      to: tf.linalg.trace({a})
    - tf.reduce_sum(tf_diagonal({a:tensor}, offset={offset?}, axis1={axis1?}, axis2={axis2?}), axis=-1)
  examples: [np.trace(A), T.trace(), "np.trace(M, 1)", "np.trace(C, axis1=1, axis2=2)"]

numpy.diag:
  signature: v, k=0
  tags: reshapes
  rank: 3 - v.rank
  dtype: promoted(v)
  singular: none
  forms:
    - when: v.rank == 1
      to: tf.linalg.diag({v}, k={k?})
    - when: v.rank == 2
      to: tf.linalg.diag_part({v}, k={k?})
    - (tf.linalg.diag if len({v}.shape) == 1 else tf.linalg.diag_part)({v}, k={k?})
  examples: [np.diag(v), np.diag(M), "np.diag(v, 1)", "np.diag(A, k=-1)"]

numpy.diagonal:
  also: numpy.ndarray.diagonal
  like: numpy.trace
  tags: reshapes
  rank: a.rank - 1
  dtype: promoted(a)
  singular: none
  forms:
    - when: a.rank == 2
      to: tf.linalg.diag_part({a}, k={offset?})
    - tf_diagonal({a:tensor}, offset={offset?}, axis1={axis1?}, axis2={axis2?})
  examples: [np.diagonal(M), T.diagonal(), "np.diagonal(C, axis1=-2, axis2=-1)"]

numpy.triu:
  signature: m, k=0
  tags: reshapes
  rank: max(m.rank, 2)
  dtype: promoted(m)
  singular: none
  forms:
    - when: m.rank >= 2 and k == 0
      to: tf.linalg.band_part({m}, 0, -1)
    - tf_triu({m:tensor}, k={k?})
  examples: [np.triu(x), "np.triu(M, 1)", "np.triu(C, k=-1)"]

numpy.tril:
  like: numpy.triu
  singular: none
  forms:
    - when: m.rank >= 2 and k == 0
      to: tf.linalg.band_part({m}, -1, 0)
    - tf_tril({m:tensor}, k={k?})
  examples: [np.tril(x), "np.tril(M, -1)"]

numpy.linalg.inv:
  also: scipy.linalg.inv
  signature: a
  op: tf.linalg.inv
  rank: a.rank
  dtype: floating(a)
  singular: none
  poles: {a: deficient}
  forms: $op({a})
  examples: [np.linalg.inv(A), np.linalg.inv(C), scipy.linalg.inv(A)]

numpy.linalg.pinv:
  like: numpy.linalg.inv
  signature: a, rcond=None, hermitian=False
  singular: {a: deficient}
  # NumPy decomposes in float64, and keeps far smaller singular values than tf.linalg.pinv.
  forms:
    - when: rcond is None and a.dtype == float64
      to: tf_pinv({a:tensor})
    - when: rcond is None
      to: tf.cast(tf_pinv(tf.cast({a}, tf.float64)), $dtype)
    - when: rcond.kind == number
      to: tf.cast(tf_pinv(tf.cast({a}, tf.float64), {rcond:raw}), $dtype)
  examples: [np.linalg.pinv(M), np.linalg.pinv(C), "np.linalg.pinv(A, 1e-6)"]

scipy.linalg.pinv:
  like: numpy.linalg.inv
  singular: {a: deficient}
  forms: tf_pinv({a:tensor}, tf.cast(tf.reduce_max(tf.shape({a:tensor})), $dtype) * np.finfo($dtype.as_numpy_dtype).eps)
  examples: scipy.linalg.pinv(M)

numpy.linalg.det:
  like: numpy.linalg.inv
  rank: a.rank - 2
  singular: {a: deficient}
  # Older versions of TensorFlow invert the matrix to get the gradient.
  forms:
    - when: a.clear
      to: tf.linalg.det({a})
    - safe_det({a:tensor})
  examples: [np.linalg.det(A), np.linalg.det(C)]

scipy.linalg.det:
  like: numpy.linalg.det
  kind: array
  dtype: null
  singular: {a: deficient}
  signature: a, overwrite_a=False, check_finite=True
  examples: scipy.linalg.det(A)

numpy.linalg.slogdet:
  like: numpy.linalg.inv
  op: tf.linalg.slogdet
  kind: sequence
  length: 2
  returns: [{rank: a.rank - 2, dtype: floating(a)}]
  singular: none
  poles: {a: deficient}
  examples: np.linalg.slogdet(A)

numpy.linalg.cholesky:
  like: numpy.linalg.inv
  singular: none
  poles: {a: deficient}
  # tf.linalg.cholesky shares the gradient between both triangles.
  forms: tf.linalg.cholesky(tf_symmetric({a:tensor}))
  examples: np.linalg.cholesky(S)

scipy.linalg.cholesky:
  like: numpy.linalg.cholesky
  signature: a, lower=False, overwrite_a=False, check_finite=True
  singular: none
  poles: {a: deficient}
  ignores: check_finite
  forms:
    - when: lower == True
      to: tf.linalg.cholesky(tf_symmetric({a:tensor}))
    - when: lower == False
      to: tf.linalg.matrix_transpose(tf.linalg.cholesky(tf_symmetric(tf.linalg.matrix_transpose({a}))))
  examples: [scipy.linalg.cholesky(S), "scipy.linalg.cholesky(S, lower=True)"]

numpy.linalg.eigvalsh:
  also: scipy.linalg.eigvalsh
  like: numpy.linalg.inv
  op: tf.linalg.eigvalsh
  rank: a.rank - 1
  singular: none
  signature: a, UPLO='L'
  examples: [np.linalg.eigvalsh(S), scipy.linalg.eigvalsh(S)]

numpy.linalg.svd:
  also: scipy.linalg.svd
  signature: a, full_matrices=True, compute_uv=True, hermitian=False
  ignores: full_matrices
  kind: sequence if compute_uv else array
  rank: a.rank - 1
  dtype: real(floating(a))
  returns: [{rank: a.rank}, {rank: a.rank - 1}, {rank: a.rank}]
  advice: Singular vectors can come out with other signs in TensorFlow, which may change the loss. If it does not
    depend on them, write `s, u, v = tf.linalg.svd(a)`, where `s` comes first and `v` is not transposed.
  singular: none
  forms:
    - when: compute_uv == False
      to: tf.linalg.svd({a}, compute_uv=False)
  examples: ["np.linalg.svd(M, compute_uv=False)", "scipy.linalg.svd(A, False, False)"]

numpy.linalg.svd.1:
  also: .S scipy.linalg.svd.1
  like: numpy.linalg.eigvalsh
  signature: a, full_matrices=True
  ignores: full_matrices
  singular: none
  forms: tf.linalg.svd({a}, compute_uv=False)
  examples: ["np.linalg.svd(M)[1]", "scipy.linalg.svd(M, full_matrices=False)[1]"]

numpy.linalg.eigh.0:
  also: .eigenvalues
  like: numpy.linalg.eigvalsh
  singular: none
  examples: np.linalg.eigh(S)[0]

numpy.linalg.slogdet.1:
  also: .logabsdet
  like: numpy.linalg.det
  singular: none
  poles: {a: deficient}
  forms: tf.linalg.slogdet({a})[1]
  examples: np.linalg.slogdet(A)[1]

scipy.linalg.svdvals:
  also: numpy.linalg.svdvals
  like: numpy.linalg.eigvalsh
  singular: none
  signature: a, overwrite_a=False, check_finite=True
  forms: tf.linalg.svd({a}, compute_uv=False)
  examples: scipy.linalg.svdvals(M)

numpy.linalg.eigh:
  also: .eig .qr
  signature: a
  kind: sequence
  length: 2
  returns: [{}]
  advice: The vectors can come out with other signs or in another order in TensorFlow, which may change the loss.
    If it does not depend on that, use the function of the same name in `tf.linalg`.
  examples: [np.linalg.eigh(S), np.linalg.qr(A)]

numpy.linalg.eigvals:
  signature: a
  rank: a.rank - 1
  advice: TensorFlow orders eigenvalues differently. For a symmetric matrix use `tf.linalg.eigvalsh`, and
    otherwise `tf.linalg.eig`, whose values are complex.
  examples: np.linalg.eigvals(S)

numpy.linalg.lstsq:
  signature: a, b, rcond=None
  kind: sequence
  length: 4
  returns: [{rank: b.rank}, {rank: 1}, {rank: 0}, {rank: 1}]
  advice: Use `tf.linalg.lstsq(a, b)`, which takes `b` as a matrix and returns only the solution.

numpy.linalg.lstsq.0:
  signature: a, b, rcond=None
  rank: b.rank
  singular: {a: deficient}
  # tf.linalg.lstsq needs full rank, or has no gradient.
  forms:
    - when: rcond is None
      to: tf_lstsq({a:tensor}, {b:tensor})
  examples: ["np.linalg.lstsq(S, v, rcond=None)[0]", "np.linalg.lstsq(S, B, rcond=None)[0]"]

numpy.linalg.multi_dot:
  signature: arrays, *, out=None
  rank: 2 if arrays.item.rank == 2 else unknown
  singular: none
  forms: tf_multi_dot({arrays:tensors})
  examples: ["np.linalg.multi_dot([M, A, B])", "np.linalg.multi_dot([v, A, w])"]

numpy.linalg.solve:
  also: scipy.linalg.solve
  signature: a, b
  rank: b.rank if a.rank == 2 else unknown
  singular: none
  poles: {a: deficient}
  forms:
    - when: a.rank == 2 and b.rank == 1
      to: tf.linalg.solve({a:cast}, {b:cast}[:, None])[:, 0]
    - when: a.rank == 2 and b.rank == 2
      to: tf.linalg.solve({a:cast}, {b:cast})
    - tnp.matmul(tf.linalg.inv({a:cast}), {b:tensor})
  examples: ["np.linalg.solve(A, v)", "np.linalg.solve(A, B)", "np.linalg.solve(A, C)", "scipy.linalg.solve(A, v)"]

scipy.linalg.solve_triangular:
  signature: a, b, trans=0, lower=False, unit_diagonal=False, overwrite_b=False, check_finite=True
  ignores: check_finite
  rank: b.rank if a.rank == 2 else unknown
  singular: none
  poles: {a: deficient}
  forms:
    - when: b.rank == 1
      to: tf.linalg.triangular_solve({a:cast}, {b:cast}[:, None], lower={lower})[:, 0]
    - when: b.rank == 2
      to: tf.linalg.triangular_solve({a:cast}, {b:cast}, lower={lower})
    - when: b.rank == 1 and trans in (1, 'T')
      to: tf.linalg.triangular_solve({a:cast}, {b:cast}[:, None], lower={lower}, adjoint=True)[:, 0]
    - when: b.rank == 2 and trans in (1, 'T')
      to: tf.linalg.triangular_solve({a:cast}, {b:cast}, lower={lower}, adjoint=True)
    - tf.reshape(tf.linalg.triangular_solve({a:cast}, tf.reshape({b:cast}, [tf.shape({b})[0], -1]), lower={lower}), tf.shape({b}))
  examples:
    - scipy.linalg.solve_triangular(A, v, lower=True)
    - scipy.linalg.solve_triangular(A, B)
    - scipy.linalg.solve_triangular(A, v, trans='T', lower=True)
    - scipy.linalg.solve_triangular(A, B, 1)

scipy.linalg.cho_solve:
  signature: c_and_lower, b, *, check_finite=True
  effect: cut
  rank: b.rank
  advice: Use `tf.linalg.cholesky_solve`, which takes the lower factor and a matrix.

numpy.linalg.matrix_power:
  signature: a, n
  rank: a.rank
  singular: none
  forms:
    - when: n == 2
      to: tf.matmul({a}, {a})
    - when: n == 3
      to: tf.matmul(tf.matmul({a}, {a}), {a})
    - when: n == -1
      to: tf.linalg.inv({a})
  examples: ["np.linalg.matrix_power(A, 2)", "np.linalg.matrix_power(C, 3)", "np.linalg.matrix_power(A, -1)"]

scipy.linalg.expm:
  like: numpy.linalg.inv
  op: tf.linalg.expm
  singular: none
  examples: scipy.linalg.expm(A)

scipy.linalg.sqrtm:
  signature: a
  kind: unknown
  advice: SciPy gives a complex root where `tf.linalg.sqrtm` gives NaN. For a positive definite matrix, use
    `tf.linalg.sqrtm`.
  effect: cut

# ---------------------------------------------------------------- Shapes

_moving:
  tags: reshapes
  takes: anything
  rank: a.rank
  dtype: promoted(a)

numpy.reshape:
  like: _moving
  signature: a, shape=None, order='C', *, newshape=None
  rank: count(newshape) if newshape.given else count(shape)
  singular: none
  forms:
    - when: shape.given
      to: tf.reshape({a}, {shape:list})
    - when: newshape.given
      to: tf.reshape({a}, {newshape:list})
  examples: ["np.reshape(x, -1)", "np.reshape(M, (2, -1, 3))", "np.reshape([v, w], [4, 2])", "np.reshape(v, newshape=(2, 2))"]

numpy.ndarray.reshape:
  like: _moving
  signature: a, *shape, order='C'
  rank: count(shape[0]) if shape.length == 1 else shape.length
  singular: none
  forms:
    - when: shape.length == 1
      to: tf.reshape({a}, {shape:list})
    - when: shape.length > 1
      to: tf.reshape({a}, [{shape}])
  examples: [x.reshape(-1), "x.reshape(-1, 1)", "M.reshape((4, 3))"]

numpy.ravel:
  also: numpy.ndarray.ravel .flatten
  like: _moving
  signature: a, order='C'
  rank: 1
  singular: none
  forms:
    - when: order == 'C'
      to: tf.reshape({a}, [-1])
    - when: order == 'F'
      to: tf.reshape(tf.transpose({a}), [-1])
  examples: [np.ravel(x), x.flatten(), "T.ravel('F')"]

numpy.ndarray.flat:
  like: _moving
  signature: a
  tags: reshapes attribute
  kind: unknown
  rank: null
  dtype: null
  singular: none
  forms: tf.reshape({a}, [-1])
  examples: M.flat

numpy.ndarray.mT:
  like: _moving
  signature: a
  tags: reshapes attribute
  advice: Use `tf.linalg.matrix_transpose`.

numpy.ndarray.T:
  like: _moving
  signature: a
  tags: reshapes attribute
  singular: none
  forms: tf.transpose({a})
  examples: x.T

numpy.transpose:
  aliases: .permute_dims
  like: _moving
  signature: a, axes=None
  singular: none
  forms:
    - when: axes is None
      to: tf.transpose({a})
    # A negative axis raises in the backward pass.
    - when: min(axes) >= 0
      to: tf.transpose({a}, {axes})
    - when: known(axes)
      to: tf.transpose({a}, {=permutation(len(axes), axes)})
    - when: axes is not None
      to: tf.transpose({a}, [axis % len({axes}) for axis in {axes}])
  examples: [np.transpose(x), "np.transpose(T, (1, 0, 2))", "np.transpose(T, axes=[0, -1, 1])"]

numpy.ndarray.transpose:
  like: _moving
  signature: a, *axes
  singular: none
  forms:
    - when: axes.length == 0
      to: tf.transpose({a})
    - when: axes.length == 1 and min(axes[0]) >= 0
      to: tf.transpose({a}, {axes})
    - when: axes.length > 1 and min(axes) >= 0
      to: tf.transpose({a}, [{axes}])
    - when: axes.length > 1
      to: tf.transpose({a}, [axis % {=axes.length} for axis in ({axes})])
  examples: [x.transpose(), "T.transpose((2, 0, 1))", "T.transpose(1, 0, 2)", "T.transpose(0, -1, 1)"]

numpy.swapaxes:
  also: numpy.ndarray.swapaxes
  like: _moving
  signature: a, axis1, axis2
  singular: none
  forms:
    - when: known(swapped(a.rank, axis1, axis2))
      to: tf.transpose({a}, {=swapped(a.rank, axis1, axis2)})
    - tnp.swapaxes({a:tensor}, {axis1}, {axis2})
  examples: ["np.swapaxes(T, 0, -1)", "M.swapaxes(0, 1)"]

numpy.moveaxis:
  like: _moving
  signature: a, source, destination
  effects: {source: shape, destination: shape}
  singular: none
  forms:
    - when: known(moved(a.rank, source, destination))
      to: tf.transpose({a}, {=moved(a.rank, source, destination)})
    - tnp.moveaxis({a:tensor}, {source}, {destination})
  examples: ["np.moveaxis(T, 0, -1)", "np.moveaxis(T, (0, 1), (2, 0))"]

numpy.squeeze:
  also: numpy.ndarray.squeeze
  like: _moving
  signature: a, axis=None
  rank: a.rank - count(axis) if axis is not None else 0 if a.rank == 0 else unknown
  singular: none
  forms: tf.squeeze({a}, axis={axis?})
  examples: [np.squeeze(column), column.squeeze(-1), "np.squeeze(single, axis=(0, 1))"]

numpy.expand_dims:
  like: _moving
  signature: a, axis
  rank: a.rank + count(axis)
  singular: none
  forms:
    - when: not sure(axis.kind == sequence)
      to: tf.expand_dims({a}, {axis})
      assumes: axis.rank == 0 or axis.kind == number
      guess: that `{axis}` is a single axis
    - when: axis.length == 2 and min(axis) >= 0
      to: tf.expand_dims(tf.expand_dims({a}, {=min(axis)}), {=max(axis)})
    - when: axis in ((0, -1), (-1, 0))
      to: "{a}[None, ..., None]"
  examples: ["np.expand_dims(x, 0)", "np.expand_dims(x, axis=-1)", "np.expand_dims(M, (3, 1))", "np.expand_dims(M, (0, -1))"]

numpy.atleast_1d:
  like: _moving
  signature: a
  kind: array
  rank: max(a.rank, 1)
  singular: none
  forms: tnp.atleast_1d({a:tensor})
  examples: np.atleast_1d(x)

numpy.atleast_2d:
  like: numpy.atleast_1d
  rank: max(a.rank, 2)
  singular: none
  forms: tnp.atleast_2d({a:tensor})
  examples: np.atleast_2d(x)

numpy.broadcast_to:
  like: _moving
  signature: a, shape, subok=False
  rank: count(shape)
  singular: none
  forms: tf.broadcast_to({a}, {shape:list})
  examples: ["np.broadcast_to(v, (2, 4))", "np.broadcast_to(s, 3)"]

numpy.tile:
  like: _moving
  signature: a, reps
  rank: max(a.rank, count(reps))
  singular: none
  forms:
    - when: a.rank == count(reps)
      to: tf.tile({a}, {reps:list})
    - tf_tile({a:tensor}, {reps})
  examples: ["np.tile(x, 2)", "np.tile(x, (2, 1))"]

numpy.repeat:
  also: numpy.ndarray.repeat
  like: _moving
  signature: a, repeats, axis=None
  rank: 1 if axis is None else max(a.rank, 1)
  singular: none
  forms: tf.repeat({a}, {repeats}, axis={axis?})
  examples: ["np.repeat(x, 2)", "M.repeat(2, axis=-1)", "np.repeat(M, [1, 0, 2], 0)"]

numpy.roll:
  like: _moving
  signature: a, shift, axis=None
  effects: {shift: index}
  singular: none
  forms:
    - when: axis is None and a.rank == 1 and shift.rank == 0
      to: tf.roll({a}, {shift}, axis=0)
    - when: axis is None and shift.rank == 0
      to: tf.reshape(tf.roll(tf.reshape({a}, [-1]), {shift}, axis=0), tf.shape({a}))
    - when: (axis.kind == number and not sure(shift.rank > 0)) or axis.length == shift.length
      to: tf.roll({a}, {shift}, axis={axis})
    - when: axis is None
      to: tnp.roll({a:tensor}, {shift})
  examples: ["np.roll(x, 1)", "np.roll(M, -1, axis=-1)", "np.roll(T, (1, 2), (0, 2))", "np.roll(v, n)"]

numpy.flip:
  like: _moving
  signature: a, axis=None
  # NumPy flips by slicing, which a tensor does for itself.
  effects: {a: cut if sure(a.kind != tensor) else live}
  kind: tensor if a.kind == tensor else unknown if a.kind == variable else array
  singular: none
  forms:
    - when: axis is None and known(a.rank)
      to: tf.reverse({a}, {=every_axis(a.rank)})
    - when: axis is not None
      to: tf.reverse({a}, {axis:list})
    - tnp.flip({a:tensor}, axis={axis?})
  examples: [np.flip(T), "np.flip(M, 1)", "np.flip(T, axis=(0, -1))"]

numpy.flipud:
  like: _moving
  signature: a
  singular: none
  forms: tf.reverse({a}, [0])
  examples: np.flipud(x)

numpy.fliplr:
  like: numpy.flipud
  singular: none
  forms: tf.reverse({a}, [1])
  examples: np.fliplr(x)

numpy.pad:
  like: _moving
  signature: a, pad_width, mode='constant', *, constant_values=0
  singular: none
  forms:
    - when: mode == 'constant' and constant_values.rank == 0 and pad_width.length == a.rank and count(pad_width[0]) == 2
      to: tf.pad({a:cast}, {pad_width}, constant_values={constant_values?})
    - when: mode == 'constant' and constant_values.rank == 0 and a.rank == 1 and pad_width.rank == 1 and pad_width.length == 2
      to: tf.pad({a:cast}, [{pad_width}], constant_values={constant_values?})
    - when: mode == 'constant' and constant_values.rank == 0
      to: tf.pad({a:cast}, tf.broadcast_to({pad_width}, [tf.rank({a:cast}), 2]), constant_values={constant_values?})
    # tf.pad mirrors no further than the length of the axis, which is not known.
    - when: mode in ('edge', 'wrap', 'reflect', 'symmetric') and not pad_width.tensor
      to: tf_pad({a:tensor}, {pad_width}, {mode})
  advice: Use `tf.pad`, whose modes are CONSTANT, REFLECT and SYMMETRIC. It mirrors no further than the length of the axis.
  examples:
    - np.pad(M, ((1, 0), (0, 2)))
    - np.pad(v, (1, 2), constant_values=0.5)
    - np.pad(T, 1, 'constant')
    - np.pad(M, ((0, 0), (1, 2)), mode='edge')
    - np.pad(M, ((0, 1), (2, 9)), mode='reflect')
    - np.pad(single, 2, mode='reflect')
    - np.pad(v, (2, 9), mode='symmetric')
    - np.pad(M, 5, mode='wrap')

numpy.sort:
  like: _moving
  signature: a, axis=-1, kind=None, order=None
  takes: numbers
  ignores: kind
  rank: 1 if axis is None else a.rank
  singular: none
  forms:
    - when: axis is None
      to: tf.sort(tf.reshape({a}, [-1]))
    - when: axis is not None
      to: tf.sort({a}, axis={axis?})
  examples: [np.sort(x), "np.sort(M, axis=0)", "np.sort(M, None)"]

# A sorted array is partitioned at every place.
numpy.partition:
  like: numpy.sort
  signature: a, kth, axis=-1, kind='introselect', order=None
  ignores: kth
  singular: none
  examples: ["np.partition(v, [0, 1, 2])", "np.partition(M, [0, 1], axis=0)"]

# ---------------------------------------------------------------- Joining, splitting and indexing

numpy.stack:
  signature: arrays, axis=0, out=None
  tags: gathers
  takes: anything
  rank: arrays.item.rank + 1
  dtype: promoted(arrays)
  singular: none
  forms: tf.stack({arrays:parts}, axis={axis?})
  examples: ["np.stack([x, y])", "np.stack((v, w, v), axis=-1)", "np.stack([s, 1.0, 2])", "np.stack(points, 1)"]

numpy.concatenate:
  aliases: .concat
  like: numpy.stack
  rank: 1 if axis is None else arrays.item.rank
  signature: arrays, axis=0, out=None, *, dtype=None
  singular: none
  dtype: named(dtype, promoted(arrays))
  forms:
    - when: axis is None
      to: tf.concat([tf.reshape(each, [-1]) for each in {arrays:tensors}], axis=0)
    - when: not sure(axis is None)
      to: tf.concat({arrays:parts}, axis={axis})
      assumes: axis is not None
      guess: that `{axis}` is not None
  examples:
    - np.concatenate([x, y])
    - np.concatenate((M, N), axis=-1)
    - np.concatenate([M, v], None)
    - np.concatenate([[0.0], v])
    - np.concatenate([[s, t], v])
    - np.concatenate(points)

numpy.vstack:
  aliases: .row_stack
  like: numpy.stack
  signature: arrays
  rank: max(arrays.item.rank, 2)
  singular: none
  forms:
    - when: arrays.item.rank == 1
      to: tf.stack({arrays:parts})
    - when: arrays.item.rank >= 2
      to: tf.concat({arrays:parts}, axis=0)
    - tnp.vstack({arrays:tensors})
  examples: ["np.vstack([x, y])", "np.vstack((M, v))"]

numpy.hstack:
  like: numpy.vstack
  rank: max(arrays.item.rank, 1)
  singular: none
  forms:
    - when: arrays.item.rank == 1
      to: tf.concat({arrays:parts}, axis=0)
    - when: arrays.item.rank >= 2
      to: tf.concat({arrays:parts}, axis=1)
    - tnp.hstack({arrays:tensors})
  examples: ["np.hstack([x, y])", "np.hstack((v, s))"]

numpy.r_:
  also: .c_
  kind: array
  advice: Use `tf.concat`.

numpy.column_stack:
  like: numpy.vstack
  singular: none
  forms:
    - when: arrays.item.rank == 1
      to: tf.stack({arrays:parts}, axis=1)
    - when: arrays.item.rank >= 2
      to: tf.concat({arrays:parts}, axis=1)
    - tf_column_stack({arrays:tensors})
  examples: ["np.column_stack([x, y])", "np.column_stack((M, u))"]

numpy.dstack:
  like: numpy.vstack
  rank: max(arrays.item.rank, 3)
  singular: none
  forms:
    - when: arrays.item.rank == 2
      to: tf.stack({arrays:parts}, axis=2)
    - tnp.dstack({arrays:tensors})
  examples: np.dstack([x, y])

numpy.append:
  signature: arr, values, axis=None
  tags: gathers
  rank: 1 if axis is None else arr.rank
  dtype: promoted(arr, values) if arr.kind != number and values.kind != number else unknown
  singular: none
  forms:
    - when: axis is None and arr.rank == 1 and values.rank == 1
      to: tf.concat([{arr:cast}, {values:cast}], axis=0)
    - when: axis is None
      to: tf.concat([tf.reshape({arr:cast}, [-1]), tf.reshape({values:cast}, [-1])], axis=0)
    - when: axis is not None
      to: tf.concat([{arr:tensor}, {values:tensor}], axis={axis})
  examples: ["np.append(x, y)", "np.append(v, 0)", "np.append([], s)", "np.append(M, N, axis=1)"]

numpy.split:
  signature: ary, indices_or_sections, axis=0
  tags: reshapes
  takes: anything
  effects: {indices_or_sections: shape}
  kind: sequence
  length: indices_or_sections if indices_or_sections.kind == number else indices_or_sections.length + 1
  returns: [{rank: ary.rank, dtype: promoted(ary)}]
  singular: none
  forms:
    - when: indices_or_sections.kind == number
      to: tf.split({ary}, {indices_or_sections}, axis={axis?})
    # NumPy takes the places to cut at, which may lie beyond the end, and tf.split the sizes of the pieces.
    - tf_split({ary:tensor}, {indices_or_sections}, axis={axis?})
  examples: ["np.split(v, 2)", "np.split(M, [1], axis=1)", "np.split(M, [1, -1, 7], -1)"]

numpy.array_split:
  like: numpy.split
  singular: none
  forms:
    - when: indices_or_sections.kind == number
      to: tf.split({ary}, (tf.shape({ary})[{axis}] + tf.range({indices_or_sections})[::-1]) // {indices_or_sections}, axis={axis}, num={indices_or_sections})
  advice: Use `tf.split`, with the size of each piece and the axis.
  examples: ["np.array_split(v, 3)", "np.array_split(M, 3, axis=1)"]

numpy.hsplit:
  like: numpy.split
  signature: ary, indices_or_sections
  singular: none
  forms:
    - when: ary.rank == 1
      to: tf_split({ary:tensor}, {indices_or_sections})
    - when: ary.rank > 1
      to: tf_split({ary:tensor}, {indices_or_sections}, axis=1)
    - tf_split({ary:tensor}, {indices_or_sections}, axis=1 if len({ary:tensor}.shape) > 1 else 0)
  examples: ["np.hsplit(M, 2)", "np.hsplit(v, [1])"]

numpy.vsplit:
  like: numpy.hsplit
  singular: none
  forms: tf_split({ary:tensor}, {indices_or_sections})
  examples: np.vsplit(A, 2)

numpy.meshgrid:
  signature: "*operands, indexing='xy'"
  tags: reshapes
  kind: sequence
  length: operands.length
  returns: [{rank: operands.length}]
  singular: none
  forms: tf.meshgrid({operands:tensor}, indexing={indexing?})
  examples: ["np.meshgrid(u, v)", "np.meshgrid(u, v, w, indexing='ij')"]

numpy.take:
  also: numpy.ndarray.take
  like: _moving
  signature: a, indices, axis=None, out=None, mode='raise'
  effects: {indices: index}
  rank: indices.rank if axis is None else a.rank + indices.rank - 1
  singular: none
  # tf.gather refuses negative indices.
  forms:
    - when: (indices.clear or indices >= 0 or min(indices) >= 0) and (axis is not None or a.rank == 1)
      to: tf.gather({a}, {indices}, axis={axis?})
    - when: axis is None and a.rank == 1
      to: tf_take({a:tensor}, {indices})
    - when: axis is None
      to: tf_take(tf.reshape({a}, [-1]), {indices})
    - when: axis is not None
      to: tf_take({a:tensor}, {indices}, axis={axis})
  examples: ["np.take(v, [2, 0])", "np.take(v, i)", "np.take(M, i)", "M.take([-1, 0], axis=1)", "np.take(T, 1, 2)"]

numpy.take_along_axis:
  like: _moving
  signature: a, indices, axis=-1
  effects: {indices: index}
  rank: a.rank if axis is not None else 1
  singular: none
  forms:
    - when: axis is not None
      to: tnp.take_along_axis({a:tensor}, tf.cast({indices}, tf.int32) % tf.shape({a})[{axis}], {axis})
  examples: ["np.take_along_axis(M, picks, axis=1)", "np.take_along_axis(v, i, 0)"]

numpy.rot90:
  like: _moving
  signature: a, k=1, axes=(0, 1)
  singular: none
  forms:
    - when: k == 1
      to: tnp.swapaxes(tf.reverse({a}, [1]), 0, 1)
    - when: k == 2
      to: tf.reverse({a}, [0, 1])
    - when: k in (3, -1)
      to: tnp.swapaxes(tf.reverse({a}, [0]), 0, 1)
  examples: [np.rot90(x), "np.rot90(M, 2)", "np.rot90(T, -1)"]

numpy.delete:
  like: _moving
  signature: a, obj, axis=None
  effects: {obj: index}
  rank: 1 if axis is None else a.rank
  singular: none
  forms:
    - when: obj.dtype == int and obj.rank == 0 and axis.kind == number
      to: tf_delete({a:tensor}, {obj}, axis={axis})
    - when: obj.dtype == int and obj.rank == 0 and axis is None
      to: tf_delete(tf.reshape({a}, [-1]), {obj})
  examples: ["np.delete(v, 1)", "np.delete(M, -1, axis=-1)", "np.delete(M, n)"]

numpy.insert:
  signature: arr, obj, values, axis=None
  tags: gathers
  effects: {obj: index}
  rank: 1 if axis is None else arr.rank
  dtype: promoted(arr)
  singular: none
  forms:
    - when: arr.rank == 1 and obj.kind == number and axis in (None, 0) and (arr.carries or arr.dtype in (float32, float64))
      to: tf.concat([{arr:cast}[:{obj}], tf.reshape({values:cast}, [-1]), {arr:cast}[{obj}:]], axis=0)
  examples: ["np.insert(v, 0, 1.0)", "np.insert(v, -1, u)"]

numpy.compress:
  also: .extract
  signature: condition, a, axis=None
  effects: {condition: flat}
  advice: Use `tf.boolean_mask`.

numpy.vander:
  signature: x, N=None, increasing=False
  rank: 2
  dtype: promoted(x)
  advice: Write it as `x[:, None] ** powers`.

numpy.choose:
  also: .piecewise .block .resize .rollaxis .apply_along_axis .unwrap .fmod
  advice: Write this step with TensorFlow's own ops, such as `tf.gather`, `tf.concat`, `tf.where` or `tf.sort`.

# ---------------------------------------------------------------- Fourier transforms

numpy.fft.fft:
  also: scipy.fft.fft
  signature: a, n=None, axis=-1, norm=None, out=None
  op: tf.signal.fft
  complex: true
  rank: a.rank
  singular: none
  # TensorFlow transforms only complex input, along the last axes.
  forms:
    - when: a.dtype in (complex64, complex128)
      to: $op({a})
      dtype: a.dtype
    - when: a.dtype == float32
      to: $op(tf.cast({a}, tf.complex64))
      dtype: complex64
    - to: $op(tf.cast({a}, tf.complex128))
      dtype: complex128
    - when: axis.kind == number and a.dtype in (float32, complex64)
      to: tnp.swapaxes($op(tf.cast(tnp.swapaxes({a:tensor}, {axis}, -1), tf.complex64)), {axis}, -1)
      dtype: complex64
    - when: axis.kind == number
      to: tnp.swapaxes($op(tf.cast(tnp.swapaxes({a:tensor}, {axis}, -1), tf.complex128)), {axis}, -1)
      dtype: complex128
  examples: [np.fft.fft(x), np.fft.fft(c), scipy.fft.fft(v), "np.fft.fft(T, axis=1)"]

numpy.fft.ifft:
  also: scipy.fft.ifft
  like: numpy.fft.fft
  op: tf.signal.ifft
  singular: none
  examples: [np.fft.ifft(x), np.fft.ifft(c)]

numpy.fft.fft2:
  also: scipy.fft.fft2
  like: numpy.fft.fft
  signature: a, s=None, axes=(-2, -1), norm=None, out=None
  op: tf.signal.fft2d
  singular: none
  forms:
    - when: a.dtype in (complex64, complex128)
      to: $op({a})
      dtype: a.dtype
    - when: a.dtype == float32
      to: $op(tf.cast({a}, tf.complex64))
      dtype: complex64
    - to: $op(tf.cast({a}, tf.complex128))
      dtype: complex128
  examples: [np.fft.fft2(x), np.fft.fft2(c)]

numpy.fft.ifft2:
  also: scipy.fft.ifft2
  like: numpy.fft.fft2
  op: tf.signal.ifft2d
  singular: none
  examples: [np.fft.ifft2(x), np.fft.ifft2(c)]

numpy.fft.rfft:
  also: scipy.fft.rfft
  signature: a, n=None, axis=-1, norm=None, out=None
  op: tf.signal.rfft
  rank: a.rank
  singular: none
  forms:
    - when: a.dtype == float32
      to: $op({a})
      dtype: complex64
    - when: a.dtype == float64
      to: $op({a})
      dtype: complex128
    - to: $op(tf.cast({a}, tf.float64))
      dtype: complex128
    - when: axis.kind == number and a.dtype == float32
      to: tnp.swapaxes($op(tnp.swapaxes({a:tensor}, {axis}, -1)), {axis}, -1)
      dtype: complex64
    - when: axis.kind == number
      to: tnp.swapaxes($op(tf.cast(tnp.swapaxes({a:tensor}, {axis}, -1), tf.float64)), {axis}, -1)
      dtype: complex128
  examples: [np.fft.rfft(x), np.fft.rfft(u), "np.fft.rfft(T, axis=1)"]

numpy.fft.rfft2:
  also: scipy.fft.rfft2
  signature: a, s=None, axes=(-2, -1), norm=None, out=None
  rank: a.rank
  singular: none
  forms:
    - when: a.dtype == float32
      to: tf.signal.rfft2d({a})
      dtype: complex64
    - to: tf.signal.rfft2d(tf.cast({a}, tf.float64))
      dtype: complex128
  examples: np.fft.rfft2(T)

numpy.fft.irfft:
  also: scipy.fft.irfft
  signature: a, n=None, axis=-1, norm=None, out=None
  complex: true
  rank: a.rank
  singular: none
  forms:
    - when: a.dtype in (complex64, complex128)
      to: tf.signal.irfft({a})
      dtype: real(a.dtype)
    - to: tf.signal.irfft(tf.cast({a}, tf.complex128))
      dtype: float64
  examples: [np.fft.irfft(c), np.fft.irfft(v)]

numpy.fft.fftshift:
  also: scipy.fft.fftshift
  like: _moving
  signature: a, axes=None
  op: tf.signal.fftshift
  singular: none
  forms: $op({a}, axes={axes?})
  examples: [np.fft.fftshift(M), "np.fft.fftshift(T, axes=(1, 2))"]

numpy.fft.ifftshift:
  also: scipy.fft.ifftshift
  like: numpy.fft.fftshift
  op: tf.signal.ifftshift
  singular: none
  examples: np.fft.ifftshift(M)

numpy.fft.fftfreq:
  also: .rfftfreq
  signature: n, d=1.0
  rank: 1
  dtype: float64 if d.kind == number else unknown
  examples: np.fft.fftfreq(4, 0.1)

# ---------------------------------------------------------------- Creating arrays

numpy.zeros:
  also: .ones .empty
  signature: shape, dtype=None, order='C'
  tags: allocates
  rank: count(shape)
  dtype: named(dtype, float64)
  examples: [np.zeros(3), "np.ones((2, 3), dtype=np.float32)", "np.empty([2], 'int32')", np.zeros(())]

numpy.full:
  signature: shape, fill_value, dtype=None, order='C'
  tags: allocates
  rank: count(shape)
  dtype: named(dtype, promoted(fill_value))
  singular: none
  forms:
    - when: fill_value.rank == 0
      to: tf.fill({shape:list}, {fill_value})
    - tf.broadcast_to({fill_value}, {shape:list})
  examples: ["np.full(3, s)", "np.full((2, 4), v)"]

numpy.zeros_like:
  signature: a, dtype=None, order='K', subok=True, shape=None
  op: tf.zeros_like
  tags: allocates
  effect: shape
  takes: anything
  rank: a.rank if shape is None else count(shape)
  dtype: named(dtype, promoted(a))
  forms:
    - when: dtype is None
      to: $op({a:cast})
    - when: dtype.given
      to: $op({a:cast}, dtype={dtype:dtype})
      dtype: named(dtype)
  examples: [np.zeros_like(x), "np.zeros_like(x, dtype=np.float32)"]

numpy.ones_like:
  like: numpy.zeros_like
  op: tf.ones_like
  examples: [np.ones_like(x), "np.ones_like(v, np.int32)"]

numpy.empty_like:
  like: numpy.zeros_like
  forms: []
  examples: np.empty_like(x)

numpy.full_like:
  signature: a, fill_value, dtype=None, order='K', subok=True, shape=None
  tags: allocates
  effects: {a: shape}
  rank: a.rank if shape is None else count(shape)
  dtype: named(dtype, promoted(a))
  singular: none
  forms:
    - when: a.carries or a.dtype in (float32, float64)
      to: tf.zeros_like({a:cast}) + {fill_value}
  examples: ["np.full_like(v, s)", "np.full_like(x, 2)"]

numpy.eye:
  signature: N, M=None, k=0, dtype=None
  effect: shape
  rank: 2
  dtype: named(dtype, float64)
  examples: [np.eye(3), "np.eye(2, dtype=np.float32)"]

numpy.tri:
  like: numpy.eye
  examples: "np.tri(3, dtype=bool)"

numpy.identity:
  like: numpy.eye
  signature: n, dtype=None
  examples: np.identity(2)

numpy.arange:
  signature: "*bounds, dtype=None"
  effect: flat
  takes: numbers
  rank: 1
  dtype: named(dtype, float64 if bounds.dtype in (float, float64) else int if bounds.dtype == int else unknown)
  advice: The bounds of a range have no gradient. Scale a fixed range, or use `tf.linspace`.
  forms:
    - when: bounds.length == 1 and bounds.dtype == int
      to: tf.range({bounds:raw})
  examples: [np.arange(n), "np.arange(0, 1, 0.25)", "np.arange(3, dtype=np.float32)"]

numpy.linspace:
  signature: start, stop, num=50, endpoint=True, retstep=False, dtype=None, axis=0
  kind: sequence if retstep else array
  rank: broadcast(start, stop) + 1
  dtype: named(dtype, float64 if start.kind == number and stop.kind == number else unknown)
  singular: none
  forms: tf.linspace({start:cast}, {stop:cast}, {num})
  examples: ["np.linspace(s, t, 5)", "np.linspace(0, v, 3)", "np.linspace(0, 1)"]

numpy.logspace:
  also: .geomspace
  signature: start, stop, num=50, endpoint=True
  rank: broadcast(start, stop) + 1
  examples: np.logspace(0, 1, 3)

# ---------------------------------------------------------------- Shapes as values

numpy.shape:
  signature: a
  host: false
  effect: shape
  kind: sequence
  length: a.rank
  returns: [{kind: number, rank: 0, dtype: int}]

numpy.ndarray.shape:
  like: numpy.shape
  tags: attribute
  forms: "{a}.shape"
  examples: M.shape

numpy.ndim:
  signature: a
  host: false
  effect: shape
  kind: number
  rank: 0
  dtype: int
  examples: np.ndim(x)

numpy.ndarray.ndim:
  like: numpy.ndim
  tags: attribute
  forms: len({a}.shape)
  examples: x.ndim

numpy.size:
  like: numpy.ndim
  host: true
  signature: a, axis=None
  forms:
    - when: axis is None
      to: tf.size({a})
    - when: axis.kind == number
      to: tf.shape({a})[{axis}]
  examples: [np.size(x), "np.size(M, 1)"]

numpy.ndarray.size:
  like: numpy.size
  signature: a
  tags: attribute
  forms: tf.size({a})
  examples: x.size

numpy.ndarray.dtype:
  also: .itemsize .nbytes .strides .flags .base
  tags: attribute
  effect: shape
  kind: unknown

numpy.isscalar:
  also: .iterable .issubdtype .result_type .finfo .iinfo .dtype .errstate .seterr .set_printoptions .iscomplexobj
    .ndindex .broadcast_shapes
  host: false
  effect: shape
  kind: unknown

# ---------------------------------------------------------------- In place, and output

numpy.fill_diagonal:
  also: .copyto .put .putmask .place .put_along_axis numpy.add.at numpy.ndarray.fill .sort .put .resize .partition
  signature: a, *operands
  tags: mutates
  kind: other
  advice: A tensor cannot be changed in place. Build a new one, with `tf.where`, `tf.linalg.set_diag`, `tf.sort`
    or `tf.tensor_scatter_nd_update`.

numpy.save:
  also: .savez .savez_compressed .savetxt .array2string .array_str .array_repr numpy.ndarray.tofile .tobytes
  effect: flat
  kind: other
  advice: No gradient passes through a file or a string. Keep the tensor.

# ---------------------------------------------------------------- Steps with no useful gradient

numpy.argmax:
  also: numpy.ndarray.argmax
  signature: a, axis=None, out=None, *, keepdims=False
  op: tf.argmax
  effect: flat
  takes: numbers
  rank: reduced(a, axis, keepdims)
  dtype: int
  advice: An index has no gradient. Use the score at that index, `tf.reduce_max(scores, axis)`, train on the
    scores with a cross-entropy, or take a soft argmax, the indices weighted by `tf.nn.softmax(scores)`.
  forms:
    - when: axis is None and a.rank == 1
      to: $op({a})
    - when: axis is None
      to: $op(tf.reshape({a}, [-1]))
    - when: axis is not None
      to: $op({a}, axis={axis})
  examples: [np.argmax(x), M.argmax(axis=-1)]

numpy.argmin:
  also: numpy.ndarray.argmin
  like: numpy.argmax
  op: tf.argmin
  examples: [np.argmin(x), M.argmin(1)]

numpy.argsort:
  also: numpy.ndarray.argsort
  signature: a, axis=-1, kind=None, order=None
  effect: flat
  takes: numbers
  ignores: kind
  rank: 1 if axis is None else max(a.rank, 1)
  dtype: int
  advice: Ranks have no gradient. Use the sorted values, `tf.sort`, or a pairwise ranking loss such as
    `tf.nn.softplus(worse - better)`.
  forms:
    - when: axis is not None
      to: tf.argsort({a}, axis={axis?}, stable=True)
  examples: [np.argsort(v), M.argsort(axis=0)]

scipy.stats.rankdata:
  also: .spearmanr .kendalltau
  effect: flat
  kind: unknown
  advice: Ranks have no gradient. Use a pairwise ranking loss such as `tf.nn.softplus(worse - better)`, or the
    Pearson correlation written in TensorFlow ops.

numpy.round:
  aliases: .around .round_
  also: numpy.ndarray.round
  signature: a, decimals=0, out=None
  effect: flat
  rank: a.rank
  dtype: promoted(a) if a.dtype != bool else unknown
  advice: A step function has no gradient. Leave it out while training, or pass the gradient
    straight through with `x + tf.stop_gradient(y - x)`, where `y` is this step's result.
  forms:
    - when: decimals == 0
      to: tf.round({a})
    - tf.round({a} * 10.0**{decimals}) / 10.0**{decimals}
  examples: [np.round(x), x.round(1)]

numpy.floor:
  like: numpy.round
  signature: a, out=None
  op: tf.floor
  dtype: a.dtype if a.dtype in (float32, float64) else unknown
  forms: $op({a})
  examples: np.floor(x)

numpy.ceil:
  like: numpy.floor
  op: tf.math.ceil
  examples: np.ceil(x)

numpy.rint:
  like: numpy.floor
  op: tf.round
  examples: np.rint(x)

numpy.sign:
  like: numpy.floor
  op: tf.sign
  advice: The gradient of a sign is zero everywhere. Use a smooth one such as `tf.tanh(x / temperature)`, or pass
    the gradient straight through with `x + tf.stop_gradient(tf.sign(x) - x)`.
  examples: np.sign(x)

numpy.trunc:
  also: .fix
  like: numpy.floor
  forms: tf.sign({a}) * tf.floor(tf.abs({a}))
  examples: np.trunc(big)

numpy.floor_divide:
  like: _binary
  op: //
  effect: flat
  complex: false
  advice: Floor division has no gradient. Divide with `/`.
  examples: np.floor_divide(x, 0.13)

numpy.heaviside:
  like: numpy.arctan2
  effect: flat
  advice: A step has no gradient. Use a soft one such as `tf.sigmoid(x / temperature)`.
  forms: []
  examples: np.heaviside(x, 0.5)

numpy.greater:
  signature: x1, x2, out=None
  op: ">"
  effect: flat
  takes: numbers
  rank: broadcast(x1, x2)
  dtype: bool
  advice: A comparison has no gradient. Train on the values themselves, or on a soft threshold such as
    `tf.sigmoid((x - threshold) / temperature)`.
  forms: "{x1:cast} $op {x2}"
  examples: ["np.greater(x, y)", "np.greater(x, 0)"]

numpy.greater_equal:
  like: numpy.greater
  op: ">="
  examples: np.greater_equal(x, y)

numpy.less:
  like: numpy.greater
  op: <
  examples: np.less(x, y)

numpy.less_equal:
  like: numpy.greater
  op: <=
  examples: np.less_equal(x, y)

numpy.equal:
  like: numpy.greater
  op: tf.equal
  forms: $op({x1:cast}, {x2})
  examples: ["np.equal(x, y)", "np.equal(i, 2)"]

numpy.not_equal:
  like: numpy.equal
  op: tf.not_equal
  examples: np.not_equal(i, 0)

numpy.logical_and:
  like: numpy.greater
  op: tf.logical_and
  forms: $op({x1:bool}, {x2:bool})
  examples: np.logical_and(mask, x)

numpy.logical_or:
  like: numpy.logical_and
  op: tf.logical_or
  examples: np.logical_or(mask, x)

numpy.isclose:
  also: .logical_xor
  like: numpy.greater
  signature: x1, x2
  forms: []
  examples: np.isclose(x, y)

numpy.isnan:
  signature: x, out=None
  op: tf.math.is_nan
  effect: flat
  rank: x.rank
  dtype: bool
  advice: A test gives booleans, which have no gradient. Use it only to choose between values with `tf.where`.
  forms: $op({x})
  examples: np.isnan(x)

numpy.isposinf:
  also: .isneginf .isreal .iscomplex
  like: numpy.isnan
  forms: []
  examples: np.isposinf(x)

numpy.isinf:
  like: numpy.isnan
  op: tf.math.is_inf
  examples: np.isinf(x)

numpy.isfinite:
  like: numpy.isnan
  op: tf.math.is_finite
  examples: np.isfinite(x)

numpy.logical_not:
  like: numpy.isnan
  forms: tf.logical_not({x:bool})
  examples: np.logical_not(mask)

numpy.any:
  also: numpy.ndarray.any
  like: numpy.isnan
  signature: a, axis=None, out=None, keepdims=False
  op: tf.reduce_any
  rank: reduced(a, axis, keepdims)
  forms: $op({a:bool}, axis={axis?}, keepdims={keepdims?})
  examples: [np.any(mask), M.any(axis=0)]

numpy.all:
  also: numpy.ndarray.all
  like: numpy.any
  op: tf.reduce_all
  examples: [np.all(mask), i.all()]

numpy.allclose:
  also: .array_equal math.isclose
  effect: flat
  kind: number
  rank: 0
  dtype: bool
  advice: A test gives a boolean, which has no gradient. Train on the difference itself.
  examples: "np.allclose(x, y)"

math.isnan:
  like: _math
  op: tf.math.is_nan
  effect: flat
  dtype: bool
  advice: A test gives a boolean, which has no gradient. Use it only to choose between values with `tf.where`.
  examples: math.isnan(s)

math.isinf:
  like: math.isnan
  op: tf.math.is_inf
  examples: math.isinf(s)

math.isfinite:
  like: math.isnan
  op: tf.math.is_finite
  examples: math.isfinite(s)

numpy.count_nonzero:
  signature: a, axis=None, *, keepdims=False
  effect: flat
  takes: anything
  kind: array
  rank: reduced(a, axis, keepdims)
  dtype: int
  advice: A count has no gradient. For sparsity, penalise `tf.reduce_sum(tf.abs(x))`.
  forms: tf.math.count_nonzero({a}, axis={axis?}, keepdims={keepdims?})
  examples: [np.count_nonzero(i), "np.count_nonzero(M, axis=0)"]

numpy.nonzero:
  also: numpy.ndarray.nonzero
  signature: a
  effect: flat
  kind: sequence
  length: a.rank
  returns: [{rank: 1, dtype: int}]
  advice: Indices have no gradient. Use them only to select values from the tensor, with `tf.gather`.
  examples: np.nonzero(M)

numpy.argwhere:
  also: .flatnonzero .searchsorted .digitize .argpartition .lexsort .nanargmax .nanargmin .isin .in1d
    .ravel_multi_index .signbit numpy.linalg.matrix_rank numpy.ndarray.searchsorted .argpartition
  effect: flat
  advice: Indices and counts have no gradient. Use them only to select values from the tensor, with `tf.gather`.
  examples: np.searchsorted(grid, v)

numpy.unravel_index:
  also: .unique .triu_indices .tril_indices .diag_indices .indices .ix_ .setdiff1d .intersect1d .union1d
    scipy.optimize.linear_sum_assignment scipy.signal.find_peaks .argrelextrema scipy.stats.mode
  like: numpy.argwhere
  kind: unknown

numpy.diag_indices_from:
  also: .triu_indices_from .tril_indices_from
  signature: arr, k=0
  effect: shape
  kind: unknown

numpy.histogram:
  signature: a, bins=10, range=None, density=None, weights=None
  effect: flat
  kind: sequence
  returns: [{rank: 1}, {rank: 1}]
  advice: "A histogram has no useful gradient: its counts do not move when a value moves within its bin. Use a
    smooth alternative, such as a kernel density estimate (a sum of `tf.exp(-0.5 * ((x - centre) / width) ** 2)`
    for each bin) or a comparison of sorted values (`tf.sort`)."
  examples: np.histogram(v, bins=3)

numpy.histogram2d:
  also: .histogramdd .histogram_bin_edges scipy.stats.binned_statistic
  like: numpy.histogram
  signature: "*operands"
  kind: unknown

numpy.bincount:
  signature: x, weights=None, minlength=0
  effects: {x: flat, minlength: shape}
  advice: A count has no gradient. Sum soft assignments, such as the probabilities of each class, over the batch.
  rank: 1
  singular: none
  forms:
    - when: weights.given and not sure(weights is None)
      to: tf_bincount({weights:cast}, {x:raw}, minlength={minlength?})
      assumes: weights is not None
      guess: that `{weights}` is not None
  examples: ["np.bincount([0, 2, 2, 1], weights=v)", "np.bincount([0, 2, 2, 1], v, minlength=5)"]

# ---------------------------------------------------------------- Sampling

numpy.random.*:
  effect: flat
  tags: samples
  advice: "A NumPy sample has no gradient with respect to its parameters. Use reparameterisation: draw the noise
    apart and compute `mean + std * tf.random.normal(shape)`. For a discrete choice, use a Gumbel-softmax, or
    weight the choice's log-probability by its reward (REINFORCE)."

numpy.random.rand:
  also: .randn
  signature: "*shape"
  tags: samples
  kind: array if shape.length > 0 else number
  rank: shape.length
  dtype: float64
  examples: ["np.random.rand(2, 3)", np.random.randn(4), np.random.rand()]

numpy.random.random:
  also: .random_sample .standard_normal .standard_exponential
  signature: size=None, dtype=None
  tags: samples
  kind: array if size is not None else number
  rank: count(size) if size is not None else 0
  dtype: named(dtype, float64)
  examples: ["np.random.random((2, 3))", np.random.standard_normal(3), np.random.random()]

numpy.random.normal:
  also: .laplace .logistic .gumbel
  signature: loc=0.0, scale=1.0, size=None
  tags: samples
  kind: array if size is not None or broadcast(loc, scale) > 0 else number
  rank: count(size) if size is not None else broadcast(loc, scale)
  dtype: float64
  examples: ["np.random.normal(x, p)", "np.random.normal(size=(2, 3))", "np.random.laplace(0, 1, 4)"]

numpy.random.uniform:
  signature: low=0.0, high=1.0, size=None
  tags: samples
  kind: array if size is not None or broadcast(low, high) > 0 else number
  rank: count(size) if size is not None else broadcast(low, high)
  dtype: float64
  examples: ["np.random.uniform(-1, 1, (2, 3))", "np.random.uniform(p, 2)", np.random.uniform()]

numpy.random.beta:
  signature: a, b, size=None
  tags: samples
  kind: array if size is not None or broadcast(a, b) > 0 else number
  rank: count(size) if size is not None else broadcast(a, b)
  dtype: float64
  examples: ["np.random.beta(0.4, 0.4)", "np.random.beta(p, q)", "np.random.beta(1, 2, size=3)"]

numpy.random.exponential:
  signature: scale=1.0, size=None
  tags: samples
  kind: array if size is not None or scale.rank > 0 else number
  rank: count(size) if size is not None else scale.rank
  dtype: float64
  examples: [np.random.exponential(p), "np.random.exponential(size=(2, 2))"]

numpy.random.poisson:
  signature: lam=1.0, size=None
  tags: samples
  kind: array if size is not None or lam.rank > 0 else unknown
  rank: count(size) if size is not None else lam.rank
  dtype: int
  examples: [np.random.poisson(p), "np.random.poisson(2, 3)"]

numpy.random.binomial:
  signature: n, p, size=None
  tags: samples
  kind: array if size is not None or broadcast(n, p) > 0 else unknown
  rank: count(size) if size is not None else broadcast(n, p)
  dtype: int
  examples: ["np.random.binomial(1, p)", "np.random.binomial(1, 0.5, size=(2, 3))"]

numpy.random.randint:
  also: .integers
  signature: low, high=None, size=None, dtype=None
  tags: samples
  kind: array if size is not None else unknown
  rank: count(size) if size is not None else broadcast(low, high)
  dtype: named(dtype, int)
  examples: [np.random.randint(3), "np.random.randint(0, 3, (2, 2))"]

numpy.random.choice:
  signature: a, size=None, replace=True, p=None
  tags: samples
  kind: array if size is not None else unknown
  rank: (count(size) if size is not None else 0) if a.rank <= 1 else unknown
  dtype: int if a.rank == 0 else promoted(a)
  examples: [np.random.choice(3), "np.random.choice(v, size=2)", "np.random.choice(2, (2, 2), p=[0.5, 0.5])"]

numpy.random.permutation:
  signature: x
  tags: samples
  rank: max(x.rank, 1)
  dtype: promoted(x)
  advice: Shuffle the indices instead, as in `tf.gather(x, np.random.permutation(len(x)))`.
  examples: [np.random.permutation(3), np.random.permutation(M)]

numpy.random.shuffle:
  signature: x
  tags: samples mutates
  kind: other
  advice: Shuffle the indices instead, as in `x = tf.gather(x, np.random.permutation(len(x)))`.

numpy.random.multivariate_normal:
  also: .dirichlet .multinomial
  tags: samples

# ---------------------------------------------------------------- math

_math:
  signature: x
  scalars: true
  kind: number
  rank: 0
  dtype: float
  forms: $op({x})

math.sqrt:
  like: _math
  singular: {x: 0}
  forms:
    - when: x.clear
      to: tf.sqrt({x})
    - safe_sqrt({x:tensor})
  examples: math.sqrt(s)

math.exp:
  like: _math
  op: tf.exp
  tags: exp
  singular: none
  examples: math.exp(s)

math.sin:
  like: _math
  op: tf.sin
  singular: none
  examples: math.sin(s)

math.cos:
  like: _math
  op: tf.cos
  singular: none
  examples: math.cos(s)

math.tan:
  like: _math
  op: tf.tan
  singular: none
  examples: math.tan(s)

math.tanh:
  like: _math
  op: tf.tanh
  singular: none
  examples: math.tanh(s)

math.sinh:
  like: _math
  op: tf.sinh
  singular: none
  examples: math.sinh(s)

math.cosh:
  like: _math
  op: tf.cosh
  singular: none
  examples: math.cosh(s)

math.asin:
  like: _math
  op: asin
  singular: {x: [-1, 1]}
  forms:
    - when: x.clear
      to: tf.$op({x})
    - safe_$op({x:tensor})
  examples: math.asin(s)

math.acos:
  like: math.asin
  op: acos
  singular: {x: [-1, 1]}
  examples: math.acos(s)

math.atan:
  like: _math
  op: tf.atan
  singular: none
  examples: math.atan(s)

math.asinh:
  like: _math
  op: tf.asinh
  singular: none
  examples: math.asinh(s)

math.atanh:
  like: _math
  op: tf.atanh
  singular: none
  examples: math.atanh(s)

math.fabs:
  like: _math
  op: tf.abs
  singular: none
  examples: math.fabs(s)

math.log1p:
  like: _math
  op: tf.math.log1p
  singular: none
  examples: math.log1p(s)

math.expm1:
  like: _math
  op: tf.math.expm1
  singular: none
  examples: math.expm1(s)

math.erf:
  like: _math
  op: tf.math.erf
  singular: none
  examples: math.erf(s)

math.erfc:
  like: _math
  op: tf.math.erfc
  singular: none
  examples: math.erfc(s)

math.lgamma:
  like: _math
  op: tf.math.lgamma
  singular: none
  poles: {x: 0}
  examples: math.lgamma(s)

math.gamma:
  like: _math
  singular: none
  poles: {x: 0}
  forms: tf_gamma({x:tensor})
  examples: math.gamma(s)

math.log2:
  like: _math
  singular: none
  poles: {x: 0}
  forms: tnp.log2({x:tensor})
  examples: math.log2(s)

math.log10:
  like: _math
  singular: none
  poles: {x: 0}
  forms: tnp.log10({x:tensor})
  examples: math.log10(s)

math.radians:
  like: _math
  singular: none
  forms: tnp.deg2rad({x:tensor})
  examples: math.radians(s)

math.degrees:
  like: _math
  singular: none
  forms: "{x} * (180 / np.pi)"
  examples: math.degrees(s)

math.log:
  like: _math
  signature: x, base=None
  singular: none
  poles: {x: 0, base: [0, 1]}
  forms:
    - when: not base.given
      to: tf.math.log({x})
    - tf.math.log({x:cast}) / tf.math.log({base:cast})
  examples: [math.log(s), "math.log(s, 2)", "math.log(s, t)"]

math.pow:
  like: _math
  signature: x, y
  singular: {x: 0}
  forms:
    - when: not x.tensor or x.clear or y >= 1
      to: "{x} ** {y}"
    - safe_pow({x:tensor}, {y})
  examples: ["math.pow(s, 2)", "math.pow(s, t)"]

math.atan2:
  like: _math
  signature: y, x
  singular: {y: 0, x: 0}
  forms:
    - when: y.clear or x.clear
      to: tf.atan2({y:cast}, {x})
    - safe_atan2({y:tensor}, {x:tensor})
  examples: math.atan2(s, t)

math.hypot:
  like: _math
  signature: "*operands"
  singular: {operands: 0}
  forms: safe_norm(tf.stack([{operands:tensor}]))
  examples: ["math.hypot(s, t)", "math.hypot(s, 1, t)"]

math.dist:
  like: _math
  signature: p, q
  scalars: false
  singular: {q: equal}
  forms: safe_norm({p} - {q})
  examples: ["math.dist(v, w)", "math.dist([s, t], [0, 1])"]

math.fsum:
  like: _math
  op: tf.reduce_sum
  tags: sum
  scalars: false
  singular: none
  examples: [math.fsum(v), "math.fsum([s, t])"]

math.prod:
  # It multiplies with `*`, which a tensor does for itself.
  signature: iterable, *, start=1
  host: false
  effect: live
  kind: unknown

math.floor:
  also: .ceil .trunc
  like: _math
  effect: flat
  dtype: int
  advice: An integer has no gradient. Keep the value as a floating tensor.
  forms: []
  examples: math.floor(s)

# ---------------------------------------------------------------- scipy.special

_special:
  like: _unary
  dtype: x.dtype if x.dtype in (float32, float64) else unknown

scipy.special.expit:
  like: _special
  op: tf.sigmoid
  singular: none
  examples: scipy.special.expit(x)

scipy.special.log_expit:
  like: _special
  op: tf.math.log_sigmoid
  singular: none
  examples: scipy.special.log_expit(x)

scipy.special.erf:
  like: _special
  op: tf.math.erf
  singular: none
  examples: scipy.special.erf(x)

scipy.special.erfc:
  like: _special
  op: tf.math.erfc
  singular: none
  examples: scipy.special.erfc(x)

scipy.special.erfinv:
  like: _special
  op: tf.math.erfinv
  singular: none
  poles: {x: [-1, 1]}
  domain: {x: [-1, 1]}
  examples: scipy.special.erfinv(x)

scipy.special.gammaln:
  like: _special
  op: tf.math.lgamma
  singular: none
  poles: {x: 0}
  examples: scipy.special.gammaln(p)

scipy.special.digamma:
  aliases: .psi
  like: _special
  op: tf.math.digamma
  singular: none
  poles: {x: 0}
  examples: scipy.special.digamma(p)

scipy.special.ndtri:
  like: _special
  op: tf.math.ndtri
  singular: none
  poles: {x: [0, 1]}
  domain: {x: [0, 1]}
  examples: scipy.special.ndtri(p)

scipy.special.log1p:
  like: _special
  op: tf.math.log1p
  singular: none
  poles: {x: -1}
  domain: {x: [-1, .inf]}
  examples: scipy.special.log1p(p)

scipy.special.expm1:
  like: _special
  op: tf.math.expm1
  singular: none
  examples: scipy.special.expm1(x)

scipy.special.i0:
  like: _special
  op: tf.math.bessel_i0
  singular: none
  examples: scipy.special.i0(x)

scipy.special.i1:
  like: _special
  singular: {x: 0}
  # Older versions of TensorFlow have twice the slope at 0.
  forms: tf.where(tf.not_equal({x:tensor}, 0), tf.math.bessel_i1({x:tensor}), {x:tensor} / 2)
  examples: scipy.special.i1(x)

scipy.special.i0e:
  like: _special
  op: tf.math.bessel_i0e
  singular: none
  examples: scipy.special.i0e(x)

scipy.special.i1e:
  like: _special
  op: tf.math.bessel_i1e
  singular: none
  examples: scipy.special.i1e(x)

scipy.special.j0:
  like: _special
  op: tf.math.special.bessel_j0
  singular: none
  examples: scipy.special.j0(x)

scipy.special.j1:
  like: _special
  op: tf.math.special.bessel_j1
  singular: none
  examples: scipy.special.j1(x)

scipy.special.logit:
  like: _special
  singular: none
  poles: {x: [0, 1]}
  domain: {x: [0, 1]}
  forms: tf.math.log({x:tensor} / (1 - {x:tensor}))
  examples: scipy.special.logit(p)

scipy.special.ndtr:
  like: _special
  singular: none
  forms: 0.5 * tf.math.erfc(-{x} / 2**0.5)
  examples: scipy.special.ndtr(x)

scipy.special.entr:
  like: _special
  singular: {x: 0}
  forms: -safe_xlogy({x:tensor}, {x:tensor})
  examples: scipy.special.entr(p)

scipy.special.gamma:
  like: _special
  singular: none
  poles: {x: 0}
  forms: tf_gamma({x:tensor})
  examples: scipy.special.gamma(x)

scipy.special.xlogy:
  signature: x, y, out=None
  op: xlogy
  rank: broadcast(x, y)
  singular: {x: 0}
  poles: {y: 0}
  # Older versions of TensorFlow give no gradient to a factor of 0.
  forms:
    - when: x.clear or not x.carries
      to: tf.math.$op({x:cast}, {y:cast})
    - safe_$op({x:tensor}, {y:tensor})
  examples: ["scipy.special.xlogy(p, q)", "scipy.special.xlogy(i, s)"]

scipy.special.xlog1py:
  like: scipy.special.xlogy
  op: xlog1py
  singular: {x: 0}
  poles: {y: -1}
  examples: scipy.special.xlog1py(p, q)

scipy.special.rel_entr:
  like: scipy.special.xlogy
  singular: {x: 0}
  poles: {y: 0}
  forms: tf_rel_entr({x:tensor}, {y:tensor})
  examples: scipy.special.rel_entr(p, q)

scipy.special.kl_div:
  like: scipy.special.xlogy
  singular: {x: 0}
  poles: {y: 0}
  forms: tf_rel_entr({x:tensor}, {y:tensor}) - {x} + {y}
  examples: scipy.special.kl_div(p, q)

scipy.special.betaln:
  like: scipy.special.xlogy
  singular: none
  poles: {x: 0, y: 0}
  forms: tf.math.lgamma({x:cast}) + tf.math.lgamma({y:cast}) - tf.math.lgamma({x:tensor} + {y})
  examples: scipy.special.betaln(p, q)

scipy.special.huber:
  signature: delta, r, out=None
  rank: broadcast(delta, r)
  singular: none
  forms: tf.where(tf.abs({r:cast}) <= {delta}, 0.5 * tf.square({r:cast}), {delta} * (tf.abs({r:cast}) - 0.5 * {delta}))
  examples: scipy.special.huber(0.5, x)

scipy.special.logsumexp:
  signature: a, axis=None, b=None, keepdims=False, return_sign=False
  tags: logsumexp
  rank: reduced(a, axis, keepdims) if a.rank > 0 or not keepdims else unknown
  singular: none
  kind: array if not return_sign else unknown
  poles: {a: -.inf}
  forms: tf.reduce_logsumexp({a}, axis={axis?}, keepdims={keepdims?})
  examples: [scipy.special.logsumexp(x), "scipy.special.logsumexp([v, w], axis=0, keepdims=True)"]

scipy.special.softmax:
  signature: x, axis=None
  op: tf.nn.softmax
  tags: softmax
  rank: x.rank
  dtype: x.dtype if x.dtype in (float32, float64) else unknown
  singular: none
  # SciPy normalises over every axis by default, and TensorFlow over the last.
  forms:
    - when: axis is None and x.rank == 1
      to: $op({x})
    - when: axis.kind == number
      to: $op({x}, axis={axis})
    - tf.exp({x} - tf.reduce_logsumexp({x}, axis={axis?}, keepdims=True))
  examples: [scipy.special.softmax(x), "scipy.special.softmax(M, axis=0)", "scipy.special.softmax(T, (1, 2))"]

scipy.special.log_softmax:
  like: scipy.special.softmax
  op: tf.nn.log_softmax
  singular: none
  forms:
    - when: axis is None and x.rank == 1
      to: $op({x})
    - when: axis.kind == number
      to: $op({x}, axis={axis})
    - "{x} - tf.reduce_logsumexp({x}, axis={axis?}, keepdims=True)"
  examples: [scipy.special.log_softmax(v), scipy.special.log_softmax(M), "scipy.special.log_softmax(M, -1)"]

# ---------------------------------------------------------------- scipy.stats

scipy.stats.norm.logpdf:
  signature: x, loc=0, scale=1
  rank: broadcast(x, loc, scale)
  singular: none
  poles: {scale: 0}
  forms:
    - when: not loc.given and not scale.given
      to: -0.5 * (tf.square({x}) + np.log(2 * np.pi))
    - -0.5 * (tf.square(({x:tensor} - {loc}) / {scale}) + np.log(2 * np.pi)) - tf.math.log({scale:cast})
  examples: [scipy.stats.norm.logpdf(x), "scipy.stats.norm.logpdf(x, y, p)", "scipy.stats.norm.logpdf(v, loc=s)"]

scipy.stats.norm.pdf:
  like: scipy.stats.norm.logpdf
  singular: none
  poles: {scale: 0}
  forms:
    - when: not loc.given and not scale.given
      to: tf.exp(-0.5 * tf.square({x})) / np.sqrt(2 * np.pi)
    - tf.exp(-0.5 * tf.square(({x:tensor} - {loc}) / {scale})) / {scale} / np.sqrt(2 * np.pi)
  examples: [scipy.stats.norm.pdf(x), "scipy.stats.norm.pdf(x, y, big)", "scipy.stats.norm.pdf(v, scale=s)"]

scipy.stats.norm.cdf:
  like: scipy.stats.norm.logpdf
  singular: none
  poles: {scale: 0}
  forms:
    - when: not loc.given and not scale.given
      to: 0.5 * tf.math.erfc(-{x} / 2**0.5)
    - 0.5 * tf.math.erfc(-({x:tensor} - {loc}) / {scale} / 2**0.5)
  examples: [scipy.stats.norm.cdf(x), "scipy.stats.norm.cdf(x, y, big)"]

scipy.stats.norm.ppf:
  like: scipy.stats.norm.logpdf
  singular: none
  poles: {x: [0, 1], scale: 0}
  domain: {x: [0, 1]}
  forms:
    - when: not loc.given and not scale.given
      to: tf.math.ndtri({x})
    - tf.math.ndtri({x:cast}) * {scale} + {loc}
  examples: [scipy.stats.norm.ppf(p), "scipy.stats.norm.ppf(0.9, x, p)"]

scipy.stats.laplace.logpdf:
  like: scipy.stats.norm.logpdf
  singular: none
  poles: {scale: 0}
  forms: -tf.abs({x:tensor} - {loc}) / {scale} - tf.math.log(2 * {scale:cast})
  examples: scipy.stats.laplace.logpdf(x, y, big)

scipy.stats.cauchy.logpdf:
  like: scipy.stats.norm.logpdf
  singular: none
  poles: {scale: 0}
  forms: -tf.math.log1p(tf.square(({x:tensor} - {loc}) / {scale})) - tf.math.log(np.pi * {scale:cast})
  examples: scipy.stats.cauchy.logpdf(x, y, p)

scipy.stats.norm.sf:
  like: scipy.stats.norm.logpdf
  singular: none
  poles: {scale: 0}
  forms: 0.5 * tf.math.erfc(({x:tensor} - {loc}) / {scale} / 2**0.5)
  examples: [scipy.stats.norm.sf(x), "scipy.stats.norm.sf(x, y, big)"]

scipy.stats.laplace.pdf:
  like: scipy.stats.norm.logpdf
  singular: none
  poles: {scale: 0}
  forms: tf.exp(-tf.abs({x:tensor} - {loc}) / {scale}) / {scale} / 2
  examples: scipy.stats.laplace.pdf(x, y, big)

scipy.stats.logistic.cdf:
  like: scipy.stats.norm.logpdf
  singular: none
  poles: {scale: 0}
  forms: tf.sigmoid(({x:tensor} - {loc}) / {scale})
  examples: [scipy.stats.logistic.cdf(x), "scipy.stats.logistic.cdf(x, y, big)"]

scipy.stats.t.logpdf:
  signature: x, df, loc=0, scale=1
  rank: broadcast(x, df, loc, scale)
  singular: none
  poles: {df: 0, scale: 0}
  forms: tf_t_logpdf({x:tensor}, {df:tensor}, {loc}, {scale})
  examples: ["scipy.stats.t.logpdf(x, 4, y, big)", "scipy.stats.t.logpdf(v, df=s)"]

scipy.stats.expon.logpdf:
  like: scipy.stats.norm.logpdf
  singular: none
  poles: {scale: 0}
  forms: tf.where({x:tensor} >= 0, -{x:tensor} / {scale} - tf.math.log({scale:cast}), -np.inf)
  examples: scipy.stats.expon.logpdf(p, scale=q)

scipy.stats.gamma.logpdf:
  signature: x, a, loc=0, scale=1
  rank: broadcast(x, a, loc, scale)
  singular: {x: 0}
  poles: {a: 0, scale: 0}
  forms: tf_gamma_logpdf({x:tensor}, {a:tensor}, {scale:tensor})
  examples: ["scipy.stats.gamma.logpdf(p, big, scale=q)", "scipy.stats.gamma.logpdf(rates, s)"]

scipy.stats.lognorm.logpdf:
  signature: x, s, loc=0, scale=1
  rank: broadcast(x, s, loc, scale)
  singular: {x: 0}
  poles: {s: 0, scale: 0}
  forms: tf_lognorm_logpdf({x:tensor}, {s}, {scale})
  examples: scipy.stats.lognorm.logpdf(p, big, scale=q)

scipy.stats.beta.logpdf:
  signature: x, a, b, loc=0, scale=1
  rank: broadcast(x, a, b, loc, scale)
  singular: {x: [0, 1]}
  poles: {a: 0, b: 0}
  forms: tf_beta_logpdf({x:tensor}, {a:tensor}, {b:tensor})
  examples: scipy.stats.beta.logpdf(p, big, q)

scipy.stats.poisson.logpmf:
  signature: k, mu, loc=0
  effects: {k: flat}
  labels: k
  rank: broadcast(k, mu, loc)
  advice: A count has no gradient. Pass the model's output as the rate.
  singular: none
  poles: {mu: 0}
  forms: tf_poisson_logpmf({k:tensor}, {mu:tensor})
  examples: ["scipy.stats.poisson.logpmf(i, s)", "scipy.stats.poisson.logpmf(2, p)"]

scipy.stats.poisson.pmf:
  like: scipy.stats.poisson.logpmf
  singular: {mu: 0}
  forms: tf.exp(tf_poisson_logpmf({k:tensor}, stop_gradient_at({mu:tensor}, 0)))
  examples: scipy.stats.poisson.pmf(i, s)

scipy.stats.binom.logpmf:
  like: scipy.stats.poisson.logpmf
  signature: k, n, p, loc=0
  effects: {k: flat, n: flat}
  rank: broadcast(k, n, p, loc)
  singular: none
  poles: {p: [0, 1]}
  forms: tf_binom_logpmf({k:tensor}, {n:tensor}, {p:tensor})
  examples: scipy.stats.binom.logpmf([0, 1, 3, 2], 5, rates)

scipy.stats.bernoulli.logpmf:
  like: scipy.stats.poisson.logpmf
  signature: k, p, loc=0
  rank: broadcast(k, p, loc)
  singular: none
  poles: {p: [0, 1]}
  forms: tf_binom_logpmf({k:tensor}, tf.constant(1, $dtype), {p:tensor})
  examples: scipy.stats.bernoulli.logpmf([0, 1, 1, 0], rates)

scipy.stats.multivariate_normal.logpdf:
  signature: x, mean=None, cov=1
  kind: array
  singular: none
  poles: {cov: deficient}
  forms:
    - when: x.rank in (1, 2) and mean.rank == 1 and cov.rank == 2
      to: tf_mvn_logpdf({x:tensor}, {mean}, {cov:tensor})
  examples: ["scipy.stats.multivariate_normal.logpdf(M, v, S)", "scipy.stats.multivariate_normal.logpdf(w, mean=v, cov=S)"]

scipy.stats.multivariate_normal.pdf:
  like: scipy.stats.multivariate_normal.logpdf
  singular: none
  poles: {cov: deficient}
  forms:
    - when: x.rank in (1, 2) and mean.rank == 1 and cov.rank == 2
      to: tf.exp(tf_mvn_logpdf({x:tensor}, {mean}, {cov:tensor}))
  examples: scipy.stats.multivariate_normal.pdf(M, v, S)

scipy.stats.entropy:
  signature: pk, qk=None, base=None, axis=0
  rank: broadcast(pk, qk) - 1 if axis.kind == number else unknown
  singular: {pk: 0}
  poles: {pk: zeros, qk: 0}
  forms:
    - when: qk is None
      to: tf_entropy({pk:tensor}, axis={axis?})
    - when: not sure(qk is None)
      to: tf_kl_divergence({pk:tensor}, {qk:tensor}, axis={axis?})
      assumes: qk is not None
      guess: that `{qk}` is not None
  examples: [scipy.stats.entropy(rates), "scipy.stats.entropy(P, axis=1)", "scipy.stats.entropy(P, Q)"]

scipy.stats.wasserstein_distance:
  signature: u_values, v_values, u_weights=None, v_weights=None
  kind: array
  rank: 0
  singular: {u_values: ties, v_values: ties}
  forms: tf_wasserstein_distance({u_values:tensor}, {v_values:tensor})
  examples: ["scipy.stats.wasserstein_distance(v, w)", "scipy.stats.wasserstein_distance(u, v)"]

scipy.stats.zscore:
  signature: a, axis=0, ddof=0
  rank: a.rank
  singular: none
  poles: {a: constant}
  forms: tf_zscore({a:tensor}, axis={axis?})
  examples: [scipy.stats.zscore(M), "scipy.stats.zscore(M, axis=None)"]

scipy.stats.skew:
  signature: a, axis=0, bias=True
  kind: array
  rank: reduced(a, axis)
  singular: none
  poles: {a: constant}
  forms: tf.reduce_mean(tf_zscore({a:tensor}, axis={axis?}) ** 3, axis={axis})
  examples: [scipy.stats.skew(v), "scipy.stats.skew(M, axis=1)"]

scipy.stats.kurtosis:
  like: scipy.stats.skew
  signature: a, axis=0, fisher=True, bias=True
  singular: none
  poles: {a: constant}
  forms: tf.reduce_mean(tf_zscore({a:tensor}, axis={axis?}) ** 4, axis={axis}) - 3
  examples: [scipy.stats.kurtosis(v), "scipy.stats.kurtosis(M, None)"]

scipy.stats.gmean:
  like: scipy.stats.skew
  signature: a, axis=0
  singular: {a: 0}
  forms:
    - when: a.clear
      to: tf.exp(tf.reduce_mean(tf.math.log({a}), axis={axis}))
    - tf.exp(tf.reduce_mean(tf.math.log(stop_gradient_at({a:tensor}, 0)), axis={axis}))
  examples: scipy.stats.gmean(P)

scipy.stats.pearsonr.0:
  also: .statistic
  signature: x, y
  kind: array
  rank: broadcast(x, y) - 1
  singular: none
  poles: {x: constant, y: constant}
  forms: tf_pearsonr({x:tensor}, {y:tensor})
  examples: ["scipy.stats.pearsonr(v, w)[0]"]

scipy.stats.pearsonr:
  signature: x, y
  effect: cut
  kind: sequence
  length: 2
  returns: [{rank: "broadcast(x, y) - 1"}]
  advice: SciPy also gives a p-value, which TensorFlow does not. For the correlation alone, centre both vectors
    and write `tf.reduce_sum(a * b) / (tf.norm(a) * tf.norm(b))`.

# ---------------------------------------------------------------- scipy.spatial.distance

scipy.spatial.distance.euclidean:
  signature: u, v, w=None
  kind: array
  rank: 0
  singular: {v: equal}
  forms: safe_norm({u} - {v})
  examples: scipy.spatial.distance.euclidean(v, w)

scipy.spatial.distance.sqeuclidean:
  like: scipy.spatial.distance.euclidean
  singular: none
  forms: tf.reduce_sum(tf.square({u} - {v}))
  examples: scipy.spatial.distance.sqeuclidean(v, w)

scipy.spatial.distance.cityblock:
  like: scipy.spatial.distance.euclidean
  singular: none
  forms: tf.reduce_sum(tf.abs({u} - {v}))
  examples: scipy.spatial.distance.cityblock(v, w)

scipy.spatial.distance.chebyshev:
  like: scipy.spatial.distance.euclidean
  singular: none
  forms: tf.reduce_max(tf.abs({u} - {v}))
  examples: scipy.spatial.distance.chebyshev(v, w)

scipy.spatial.distance.minkowski:
  like: scipy.spatial.distance.euclidean
  signature: u, v, p=2, w=None
  effects: {p: shape}
  singular: {v: equal}
  forms: safe_p_norm({u} - {v}, {p})
  examples: scipy.spatial.distance.minkowski(v, w, 3)

scipy.spatial.distance.cosine:
  like: scipy.spatial.distance.euclidean
  singular: none
  poles: {u: zeros, v: zeros}
  forms: 1 - tf.reduce_sum(tf.nn.l2_normalize({u:cast}, epsilon=0) * tf.nn.l2_normalize({v:cast}, epsilon=0))
  examples: scipy.spatial.distance.cosine(v, w)

scipy.spatial.distance.correlation:
  like: scipy.spatial.distance.euclidean
  singular: none
  poles: {u: constant, v: constant}
  signature: u, v, w=None, centered=True
  forms: 1 - tf_pearsonr({u:tensor}, {v:tensor})
  examples: scipy.spatial.distance.correlation(v, w)

scipy.spatial.distance.mahalanobis:
  like: scipy.spatial.distance.euclidean
  signature: u, v, VI
  singular: {v: equal}
  forms: tf_mahalanobis({u} - {v}, {VI:cast})
  examples: scipy.spatial.distance.mahalanobis(v, w, S)

scipy.spatial.distance.jensenshannon:
  signature: p, q, base=None
  kind: array
  rank: broadcast(p, q) - 1
  singular: {p: 0, q: equal}
  poles: {p: zeros, q: zeros}
  forms: tf_jensenshannon({p:tensor}, {q:tensor})
  examples: scipy.spatial.distance.jensenshannon(P, Q)

scipy.spatial.distance.pdist:
  signature: X, metric='euclidean'
  effects: {metric: shape}
  rank: 1
  dtype: float64
  singular: {X: constant}
  forms:
    - when: metric == 'euclidean'
      to: safe_norm(tf_pair_differences({X:tensor}), axis=-1)
    - when: metric == 'sqeuclidean'
      to: tf.reduce_sum(tf.square(tf_pair_differences({X:tensor})), axis=-1)
  examples: [scipy.spatial.distance.pdist(M), "scipy.spatial.distance.pdist(M, 'sqeuclidean')"]

scipy.spatial.distance.cdist:
  signature: XA, XB, metric='euclidean'
  effects: {metric: shape}
  rank: 2
  dtype: float64
  singular: {XB: equal}
  poles: {XA: zeros, XB: zeros}
  forms:
    - when: metric == 'euclidean'
      to: safe_norm({XA}[:, None] - {XB}, axis=-1)
    - when: metric == 'sqeuclidean'
      to: tf.reduce_sum(tf.square({XA}[:, None] - {XB}), axis=-1)
    - when: metric == 'cityblock'
      to: tf.reduce_sum(tf.abs({XA}[:, None] - {XB}), axis=-1)
    - when: metric == 'cosine'
      to: 1 - tf.matmul(tf.nn.l2_normalize({XA:cast}, axis=1, epsilon=0), tf.nn.l2_normalize({XB:cast}, axis=1, epsilon=0), transpose_b=True)
  examples:
    - scipy.spatial.distance.cdist(M, N)
    - scipy.spatial.distance.cdist(M, A, 'sqeuclidean')
    - scipy.spatial.distance.cdist(M, A, metric='cityblock')
    - scipy.spatial.distance.cdist(M, A, 'cosine')

# ---------------------------------------------------------------- scikit-learn

sklearn.metrics.mean_squared_error:
  signature: y_true, y_pred, *, sample_weight=None, multioutput='uniform_average'
  op: tf.square
  tags: loss
  labels: y_true sample_weight
  kind: number if multioutput == 'uniform_average' else array
  rank: 0 if multioutput == 'uniform_average' else unknown
  singular: none
  # scikit-learn takes a column and a vector as the same thing, where `-` would broadcast them to a matrix.
  forms:
    - when: y_true.rank == y_pred.rank
      to: tf.reduce_mean($op({y_true} - {y_pred}))
    - tf.reduce_mean($op(tf.reshape({y_true:cast}, [-1]) - tf.reshape({y_pred:cast}, [-1])))
  examples: ["sklearn.metrics.mean_squared_error(M, N)", "sklearn.metrics.mean_squared_error(v, column)"]

sklearn.metrics.mean_absolute_error:
  like: sklearn.metrics.mean_squared_error
  op: tf.abs
  singular: none
  examples: ["sklearn.metrics.mean_absolute_error(v, w)", "sklearn.metrics.mean_absolute_error(v, column)"]

sklearn.metrics.mean_squared_log_error:
  like: sklearn.metrics.mean_squared_error
  singular: none
  forms: tf.reduce_mean(tf.square(tf.math.log1p(tf.reshape({y_true:cast}, [-1])) - tf.math.log1p(tf.reshape({y_pred:cast}, [-1]))))
  examples: sklearn.metrics.mean_squared_log_error(P, Q)

sklearn.metrics.mean_absolute_percentage_error:
  like: sklearn.metrics.mean_squared_error
  singular: none
  forms: tf.reduce_mean(tf.abs(tf.reshape({y_true:cast}, [-1]) - tf.reshape({y_pred:cast}, [-1])) / tf.maximum(tf.abs(tf.reshape({y_true:cast}, [-1])), 2.0**-52))
  examples: sklearn.metrics.mean_absolute_percentage_error(v, column)

sklearn.metrics.root_mean_squared_error:
  like: sklearn.metrics.mean_squared_error
  singular: {y_pred: equal}
  # With several outputs the root is taken for each, and then the mean.
  forms:
    - when: y_true.rank == 1 and y_pred.rank == 1
      to: safe_sqrt(tf.reduce_mean(tf.square({y_true} - {y_pred})))
    - tf.reduce_mean(safe_sqrt(tf.reduce_mean(tf.square({y_true} - tf.reshape({y_pred:cast}, tf.shape({y_true}))), axis=0)))
  examples:
    - sklearn.metrics.root_mean_squared_error(v, w)
    - sklearn.metrics.root_mean_squared_error(M, N)
    - sklearn.metrics.root_mean_squared_error(v, column)

sklearn.metrics.r2_score:
  like: sklearn.metrics.mean_squared_error
  singular: {y_true: constant}
  forms: tf_r2_score({y_true:tensor}, {y_pred:tensor})
  examples: ["sklearn.metrics.r2_score(v, column)", "sklearn.metrics.r2_score(M, N)"]

sklearn.metrics.explained_variance_score:
  like: sklearn.metrics.mean_squared_error
  singular: {y_true: constant}
  forms: tf_r2_score({y_true:tensor}, {y_pred:tensor}, centred=True)
  examples: ["sklearn.metrics.explained_variance_score(v, column)", "sklearn.metrics.explained_variance_score(M, N)"]

sklearn.metrics.mean_pinball_loss:
  like: sklearn.metrics.mean_squared_error
  signature: y_true, y_pred, *, sample_weight=None, alpha=0.5, multioutput='uniform_average'
  singular: none
  forms: tf_pinball_loss({y_true:tensor}, {y_pred:tensor}, alpha={alpha?})
  examples: ["sklearn.metrics.mean_pinball_loss(v, column, alpha=0.9)", "sklearn.metrics.mean_pinball_loss(M, N)"]

sklearn.metrics.max_error:
  like: sklearn.metrics.mean_squared_error
  signature: y_true, y_pred
  labels: y_true
  kind: array
  rank: 0
  singular: none
  forms: tf.reduce_max(tf.abs(tf.reshape({y_true:cast}, [-1]) - tf.reshape({y_pred:cast}, [-1])))
  examples: sklearn.metrics.max_error(v, column)

sklearn.metrics.pairwise.cosine_similarity:
  signature: X, Y=None
  rank: 2
  singular: {X: zeros, Y: zeros}
  forms: tf_cosine_similarity({X:tensor}, y={Y:nullable?})
  examples: ["sklearn.metrics.pairwise.cosine_similarity(M, A)", sklearn.metrics.pairwise.cosine_similarity(M)]

sklearn.metrics.accuracy_score:
  also: .balanced_accuracy_score .f1_score .fbeta_score .precision_score .recall_score .jaccard_score .roc_auc_score
    .average_precision_score .cohen_kappa_score .matthews_corrcoef .confusion_matrix .hamming_loss .zero_one_loss
    .top_k_accuracy_score .ndcg_score
  signature: y_true, y_pred
  effect: flat
  tags: metric
  labels: y_true
  kind: unknown
  advice: This scikit-learn metric counts decisions, so it has no gradient. Train on a cross-entropy or on a soft
    version computed from probabilities, and keep the metric for reporting.

sklearn.metrics.log_loss:
  signature: y_true, y_pred
  tags: loss
  labels: y_true
  kind: unknown
  advice: scikit-learn computes outside TensorFlow. Use the Keras cross-entropy that fits the labels, which is
    `binary_crossentropy`, `categorical_crossentropy` or `sparse_categorical_crossentropy`.

# ---------------------------------------------------------------- Everything else in a library

numpy.*:
  library: NumPy
  effect: cut
  exports: random linalg fft ma polynomial ndarray matrix r_ c_ mgrid ogrid load loadtxt genfromtxt fromiter
    vectorize tri poly1d positive logaddexp2 atleast_3d diagflat ediff1d complex64 complex128 bool_
  # NumPy 1 leaves these to Python, where they keep the gradient.
  hides: max min pow

math.*:
  library: math
  effect: cut
  kind: number
  exports: factorial comb copysign fmod acosh exp2 cbrt gcd

scipy.special.*:
  effect: cut
  advice: ""
  exports: beta airy jv iv kv yv factorial comb binom gammainc betainc zeta loggamma log_ndtr

scipy.*:
  library: SciPy
  effect: foreign
  advice: SciPy computes outside TensorFlow, so no gradient passes through it. Write this step in TensorFlow ops,
    or wrap it in `tf.custom_gradient` with its derivative.

sklearn.*:
  library: scikit-learn
  effect: foreign
  advice: scikit-learn computes outside TensorFlow, so no gradient passes through it. Write the fitted model's
    decision function in TensorFlow ops from its attributes (`coef_` and `intercept_`, or an SVM's
    `support_vectors_` and `dual_coef_`), or put a Keras layer in its place.

cv2.*:
  library: OpenCV
  effect: foreign
  advice: OpenCV computes outside TensorFlow, so no gradient passes through it. Use `tf.image`, or
    `tf.nn.depthwise_conv2d` for a filter.

PIL.*:
  library: Pillow
  effect: foreign
  advice: Pillow computes outside TensorFlow, so no gradient passes through it. Use `tf.image`.

skimage.*:
  library: scikit-image
  effect: foreign
  advice: scikit-image computes outside TensorFlow, so no gradient passes through it. Use `tf.image`, which has
    `ssim`, `psnr` and `resize`.

pandas.*:
  library: pandas
  effect: foreign
  advice: pandas holds NumPy arrays, so no gradient passes through it. Keep the values in tensors.

torch.*:
  library: PyTorch
  effect: foreign
  advice: PyTorch keeps a graph of its own. Port this step to TensorFlow, or wrap it in `tf.custom_gradient` and
    return PyTorch's gradient.

jax.*:
  library: JAX
  effect: foreign
  advice: A tape does not see JAX's operations. Convert the function with `jax2tf.convert`, or port it to TensorFlow.

librosa.*:
  library: librosa
  effect: foreign
  advice: librosa computes outside TensorFlow, so no gradient passes through it. Use `tf.signal`.

statistics.*:
  also: cmath.* xgboost.* lightgbm.* catboost.* statsmodels.* cupy.* numba.* sympy.* mpmath.* cvxpy.* ot.* pywt.*
    shapely.* networkx.* nltk.* albumentations.* imgaug.* matplotlib.* seaborn.* imageio.*
  effect: foreign
  advice: This library computes outside TensorFlow, so no gradient passes through it. Write this step in
    TensorFlow ops, or wrap it in `tf.custom_gradient` with its derivative.

gym.*:
  also: dm_env.* dm_control.* pybullet.* pettingzoo.* mujoco.* mujoco_py.*
  effect: flat
  advice: An environment's step has no gradient. Use a policy gradient, which weights the log-probability of
    each action by its return, or a simulator written in TensorFlow ops.

random.*:
  like: numpy.random.*
  library: Python
