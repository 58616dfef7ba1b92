# The functions that a repair adds to the user's module, where a form in the tables calls one by name.
# Each computes in the dtype of its operands, and may call the others. docs/mapping.md has the rules.

# ---------------------------------------------------------------- Singular points

stop_gradient_at: |
  def stop_gradient_at(x, *points):
      """x itself, with no gradient at the points where the next step has none."""
      for point in points:
          x = tf.where(tf.not_equal(x, point), x, tf.stop_gradient(x))
      return x

stop_gradient_outside: |
  def stop_gradient_outside(x, low, high=float("inf")):
      """x itself, with a gradient only strictly between two bounds."""
      return tf.where((x > low) & (x < high), x, tf.stop_gradient(x))

stop_gradient_at_gaps: |
  def stop_gradient_at_gaps(x):
      """x itself, with no gradient where it is NaN or infinite."""
      return tf.where(tf.math.is_finite(x), x, tf.stop_gradient(x))

safe_sqrt: |
  def safe_sqrt(x):
      """The square root, with a gradient of zero at 0, where tf.sqrt's is infinite."""
      nonzero = tf.not_equal(x, 0)
      return tf.where(nonzero, tf.sqrt(tf.where(nonzero, x, 1)), 0)

safe_pow: |
  def safe_pow(x, exponent):
      """x ** exponent, with a gradient of zero at 0 where it would be infinite."""
      regular = tf.not_equal(x, 0) | (exponent >= 1)
      power = tf.where(regular, x, 1) ** exponent
      return tf.where(regular, power, tf.stop_gradient(x**exponent))

safe_divide: |
  def safe_divide(x, y):
      """x / y, with a gradient of zero where that is infinite or NaN."""
      value = tf.stop_gradient(x / y)
      x, y = tf.convert_to_tensor(x, value.dtype), tf.convert_to_tensor(y, value.dtype)
      finite = tf.math.is_finite(value)
      return tf.where(finite, tf.where(finite, x, 0) / tf.where(finite, y, 1), value)

safe_multiply: |
  def safe_multiply(x, y):
      """x * y, with a gradient of zero where that is infinite or NaN."""
      value = tf.stop_gradient(x * y)
      x, y = tf.convert_to_tensor(x, value.dtype), tf.convert_to_tensor(y, value.dtype)
      finite = tf.math.is_finite(value)
      return tf.where(finite, tf.where(finite, x, 0) * tf.where(finite, y, 0), value)

safe_exp: |
  def safe_exp(x):
      """The exponential, with a gradient of zero where it overflows."""
      value = tf.stop_gradient(tf.exp(x))
      finite = tf.math.is_finite(value)
      return tf.where(finite, tf.exp(tf.where(finite, x, 0)), value)

safe_sinh: |
  def safe_sinh(x):
      """The hyperbolic sine, with a gradient of zero where it overflows."""
      value = tf.stop_gradient(tf.sinh(x))
      finite = tf.math.is_finite(value)
      return tf.where(finite, tf.sinh(tf.where(finite, x, 0)), value)

safe_cosh: |
  def safe_cosh(x):
      """The hyperbolic cosine, with a gradient of zero where it overflows."""
      value = tf.stop_gradient(tf.cosh(x))
      finite = tf.math.is_finite(value)
      return tf.where(finite, tf.cosh(tf.where(finite, x, 0)), value)

safe_expm1: |
  def safe_expm1(x):
      """exp(x) - 1, with a gradient of zero where it overflows."""
      value = tf.stop_gradient(tf.math.expm1(x))
      finite = tf.math.is_finite(value)
      return tf.where(finite, tf.math.expm1(tf.where(finite, x, 0)), value)

safe_acos: |
  def safe_acos(x):
      """The arccosine, with a gradient of zero at -1 and 1, where it is infinite."""
      inside = tf.abs(x) < 1
      angle = tf.acos(tf.where(inside, x, 0))
      return tf.where(inside, angle, tf.stop_gradient(tf.acos(x)))

safe_asin: |
  def safe_asin(x):
      """The arcsine, with a gradient of zero at -1 and 1, where it is infinite."""
      inside = tf.abs(x) < 1
      angle = tf.asin(tf.where(inside, x, 0))
      return tf.where(inside, angle, tf.stop_gradient(tf.asin(x)))

safe_atan2: |
  def safe_atan2(y, x):
      """The angle of the point (x, y), with a gradient of zero at the origin."""
      away = tf.not_equal(x * x + y * y, 0)
      angle = tf.atan2(tf.where(away, y, 0), tf.where(away, x, 1))
      return tf.where(away, angle, tf.stop_gradient(tf.atan2(y, x)))

safe_angle: |
  def safe_angle(z):
      """The phase of a complex number, with a gradient of zero at 0."""
      return safe_atan2(tf.math.imag(z), tf.math.real(z))

safe_sinc: |
  def safe_sinc(x):
      """sin(pi x) / (pi x), with its limit and a gradient of zero at 0."""
      nonzero = tf.not_equal(x, 0)
      angle = np.pi * tf.where(nonzero, x, 1)
      return tf.where(nonzero, tf.sin(angle) / angle, 1)

safe_xlogy: |
  def safe_xlogy(x, y):
      """x * log(y), which is 0 where x is, and has a finite gradient there."""
      return x * tf.math.log(tf.where(tf.not_equal(x, 0) | (y > 0), y, 1))

safe_xlog1py: |
  def safe_xlog1py(x, y):
      """x * log(1 + y), which is 0 where x is, and has a finite gradient there."""
      return x * tf.math.log1p(tf.where(tf.not_equal(x, 0) | (y > -1), y, 0))

safe_norm: |
  def safe_norm(x, axis=None, keepdims=False):
      """The Euclidean norm, with a gradient of zero where x is all zeros."""
      squares = tf.reduce_sum(tf.square(x), axis=axis, keepdims=keepdims)
      nonzero = tf.not_equal(squares, 0)
      return tf.where(nonzero, tf.sqrt(tf.where(nonzero, squares, 1)), 0)

safe_p_norm: |
  def safe_p_norm(x, p, axis=None, keepdims=False):
      """The p-norm of vectors, with a gradient of zero where it has none."""
      if p == 0:
          return tf.math.count_nonzero(x, axis=axis, keepdims=keepdims, dtype=x.dtype)
      if abs(p) == float("inf"):
          extreme = tf.reduce_max if p > 0 else tf.reduce_min
          return extreme(tf.abs(x), axis=axis, keepdims=keepdims)
      powers = safe_pow(tf.abs(x), p)
      return safe_pow(tf.reduce_sum(powers, axis=axis, keepdims=keepdims), 1 / p)

safe_std: |
  def safe_std(x, axis=None, keepdims=False):
      """The standard deviation, with a gradient of zero where x is constant."""
      variance = tf.math.reduce_variance(x, axis=axis, keepdims=keepdims)
      varies = tf.not_equal(variance, 0)
      return tf.where(varies, tf.sqrt(tf.where(varies, variance, 1)), 0)

safe_cumprod: |
  def safe_cumprod(x, axis=0):
      """The running product, with the right gradient at a factor of 0 as well."""
      nonzero = tf.not_equal(x, 0)
      zeros = tf.cumsum(tf.cast(~nonzero, tf.int32), axis=axis)
      first_zero = tf.cumsum(tf.where(~nonzero, x, 0), axis=axis)
      factor = tf.where(zeros > 0, tf.where(zeros < 2, first_zero, 0), 1)
      return factor * tf.math.cumprod(tf.where(nonzero, x, 1), axis=axis)

safe_det: |
  def safe_det(a):
      """The determinant, with its gradient at a singular matrix as well."""
      regular = tf.not_equal(tf.linalg.det(a), 0)
      identity = tf.eye(tf.shape(a)[-1], dtype=a.dtype)
      usual = tf.linalg.det(tf.where(regular[..., None, None], a, identity))
      _, u, v = tf.linalg.svd(tf.stop_gradient(a))
      values = tf.einsum("...ji,...jk,...ki->...i", u, a, v)
      return tf.where(regular, usual, tf.linalg.det(u @ v) * tf.reduce_prod(values, -1))

# ---------------------------------------------------------------- Statistics

tf_var: |
  def tf_var(x, axis=None, ddof=0, keepdims=False):
      """The variance, with `ddof` taken off the count that it is divided by."""
      variance = tf.math.reduce_variance(x, axis=axis, keepdims=keepdims)
      count = tf.cast(tf.size(x) // tf.size(variance), variance.dtype)
      return variance * count / (count - ddof)

tf_average: |
  def tf_average(x, weights, axis=None, keepdims=False):
      """The mean under weights, which are shaped as x or as its axis, or are None."""
      if weights is None:
          return tf.reduce_mean(x, axis=axis, keepdims=keepdims)
      weights = tf.cast(tf.convert_to_tensor(weights, dtype_hint=x.dtype), x.dtype)
      if len(weights.shape) < len(x.shape):
          later_axes = (-1 - axis) % len(x.shape)
          weights = tf.reshape(weights, [-1] + [1] * later_axes) + tf.zeros_like(x)
      total = tf.reduce_sum(weights, axis=axis, keepdims=keepdims)
      return tf.reduce_sum(x * weights, axis=axis, keepdims=keepdims) / total

tf_median: |
  def tf_median(x, axis=None, keepdims=False):
      """The middle of the sorted values, or the mean of the two middle ones."""
      if axis is None:
          x, axis = tf.reshape(x, [-1]), 0
      count = tf.shape(x)[axis]
      middle = tf.gather(tf.sort(x, axis), [(count - 1) // 2, count // 2], axis=axis)
      return tf.reduce_mean(middle, axis=axis, keepdims=keepdims)

tf_quantile: |
  def tf_quantile(x, q, axis=None):
      """The quantiles q, interpolated linearly between the sorted values."""
      if axis is None:
          x, axis = tf.reshape(x, [-1]), 0
      ordered = tf.sort(tf.experimental.numpy.moveaxis(x, axis, 0), axis=0)
      rank = tf.cast(tf.shape(x)[axis] - 1, x.dtype) * q
      below = tf.gather(ordered, tf.cast(rank, tf.int32))
      above = tf.gather(ordered, tf.cast(tf.math.ceil(rank), tf.int32))
      share = tf.reshape(rank % 1, [*rank.shape, *[1] * (len(x.shape) - 1)])
      return below + share * (above - below)

tf_nansum: |
  def tf_nansum(x, axis=None, keepdims=False):
      """The sum of the values that are not NaN."""
      present = tf.where(~tf.math.is_nan(x), x, 0)
      return tf.reduce_sum(present, axis=axis, keepdims=keepdims)

tf_nan_to_num: |
  def tf_nan_to_num(x, nan=0.0, posinf=None, neginf=None):
      """x with numbers in place of NaN and infinities, by default the largest floats."""
      x = tf.where(x != np.inf, x, x.dtype.max if posinf is None else posinf)
      x = tf.where(x != -np.inf, x, x.dtype.min if neginf is None else neginf)
      return tf.where(~tf.math.is_nan(x), x, nan)

tf_cov: |
  def tf_cov(x, y=None, rowvar=True, ddof=1):
      """The covariance matrix of the rows of x and y, or else of their columns."""
      parts = []
      for part in [x] if y is None else [x, y]:
          part = tf.cast(tf.convert_to_tensor(part, dtype_hint=x.dtype), x.dtype)
          part = part if rowvar else tf.transpose(part)
          parts.append(part[None] if len(part.shape) == 1 else part)
      rows = tf.concat(parts, axis=0)
      centred = rows - tf.reduce_mean(rows, axis=1, keepdims=True)
      count = tf.cast(tf.shape(rows)[1], x.dtype)
      covariance = tf.matmul(centred, centred, transpose_b=True) / (count - ddof)
      return covariance[0, 0] if rows.shape[0] == 1 else covariance

tf_corrcoef: |
  def tf_corrcoef(x, y=None, rowvar=True):
      """The correlation matrix of the rows of x and y, or else of their columns."""
      covariance = tf_cov(x, y, rowvar)
      if len(covariance.shape) == 0:
          return covariance / covariance
      deviations = tf.sqrt(tf.linalg.diag_part(covariance))
      return covariance / deviations[:, None] / deviations

tf_pearsonr: |
  def tf_pearsonr(x, y):
      """Pearson's correlation of x and y, along their first axis."""
      x, y = x - tf.reduce_mean(x, axis=0), y - tf.reduce_mean(y, axis=0)
      return tf.reduce_sum(x * y, axis=0) / (tf.norm(x, axis=0) * tf.norm(y, axis=0))

tf_zscore: |
  def tf_zscore(x, axis=0):
      """How many standard deviations each value lies from the mean."""
      centred = x - tf.reduce_mean(x, axis=axis, keepdims=True)
      return centred / tf.math.reduce_std(x, axis=axis, keepdims=True)

tf_entropy: |
  def tf_entropy(p, axis=0):
      """The entropy of p, once it is scaled to sum to 1."""
      p = p / tf.reduce_sum(p, axis=axis, keepdims=True)
      return -tf.reduce_sum(safe_xlogy(p, p), axis=axis)

tf_rel_entr: |
  def tf_rel_entr(p, q):
      """p * log(p / q), which is 0 with a gradient of zero where p is 0."""
      present = tf.not_equal(p, 0)
      log_p = tf.math.log(tf.where(present, p, 1))
      return p * (log_p - tf.math.log(tf.where(present, q, 1)))

tf_kl_divergence: |
  def tf_kl_divergence(p, q, axis=0):
      """The relative entropy of p to q, once each is scaled to sum to 1."""
      p, q = p + tf.zeros_like(q), q + tf.zeros_like(p)
      p = p / tf.reduce_sum(p, axis=axis, keepdims=True)
      q = q / tf.reduce_sum(q, axis=axis, keepdims=True)
      return tf.reduce_sum(tf_rel_entr(p, q), axis=axis)

tf_jensenshannon: |
  def tf_jensenshannon(p, q):
      """The Jensen-Shannon distance of p and q, once each is scaled to sum to 1."""
      p, q = p / tf.reduce_sum(p, axis=0), q / tf.reduce_sum(q, axis=0)
      middle = (p + q) / 2
      both = tf_rel_entr(p, middle) + tf_rel_entr(q, middle)
      return safe_sqrt(tf.reduce_sum(both, axis=0) / 2)

tf_wasserstein_distance: |
  def tf_wasserstein_distance(u, v):
      """The area between the empirical distribution functions of two samples."""
      values = tf.sort(tf.concat([u, v], axis=0))
      u_below = tf.searchsorted(tf.sort(u), values[:-1], side="right") / tf.size(u)
      v_below = tf.searchsorted(tf.sort(v), values[:-1], side="right") / tf.size(v)
      gap = tf.cast(tf.abs(u_below - v_below), u.dtype)
      return tf.reduce_sum(gap * (values[1:] - values[:-1]))

# ---------------------------------------------------------------- Densities

tf_t_logpdf: |
  def tf_t_logpdf(x, df, loc, scale):
      """The log-density of Student's t distribution."""
      half = (df + 1) / 2
      constant = tf.math.lgamma(half) - tf.math.lgamma(df / 2)
      tail = half * tf.math.log1p(tf.square((x - loc) / scale) / df)
      return constant - tail - tf.math.log(tf.sqrt(np.pi * df) * scale)

tf_gamma_logpdf: |
  def tf_gamma_logpdf(x, a, scale):
      """The log-density of the gamma distribution, which is -inf below 0."""
      inside = (x > 0) | ((x >= 0) & (a <= 1))
      z = tf.where(inside, x, 1) / scale
      density = safe_xlogy(a - 1, z) - z - tf.math.lgamma(a) - tf.math.log(scale)
      return tf.where(inside, density, -np.inf)

tf_lognorm_logpdf: |
  def tf_lognorm_logpdf(x, s, scale):
      """The log-density of the log-normal distribution, which is -inf up to 0."""
      positive = tf.where(x > 0, x, 1)
      z = tf.math.log(positive / scale) / s
      density = -(z * z + np.log(2 * np.pi)) / 2 - tf.math.log(positive * s)
      return tf.where(x > 0, density, -np.inf)

tf_beta_logpdf: |
  def tf_beta_logpdf(x, a, b):
      """The log-density of the beta distribution, which is -inf outside [0, 1]."""
      inside = ((x > 0) | ((x >= 0) & (a <= 1))) & ((x < 1) | ((x <= 1) & (b <= 1)))
      x = tf.where(inside, x, 0.5)
      constant = tf.math.lgamma(a + b) - tf.math.lgamma(a) - tf.math.lgamma(b)
      density = constant + safe_xlogy(a - 1, x) + safe_xlog1py(b - 1, -x)
      return tf.where(inside, density, -np.inf)

tf_poisson_logpmf: |
  def tf_poisson_logpmf(k, rate):
      """The log-probability of k events, which is -inf unless k is a count."""
      mass = tf.math.xlogy(k, rate) - rate - tf.math.lgamma(k + 1)
      return tf.where((k >= 0) & tf.equal(k % 1, 0), mass, -np.inf)

tf_binom_logpmf: |
  def tf_binom_logpmf(k, n, p):
      """The log-probability of k successes in n trials, or -inf if k is no such count."""
      ways = tf.math.lgamma(n + 1) - tf.math.lgamma(k + 1) - tf.math.lgamma(n - k + 1)
      mass = ways + tf.math.xlogy(k, p) + tf.math.xlog1py(n - k, -p)
      return tf.where((k >= 0) & (k <= n) & tf.equal(k % 1, 0), mass, -np.inf)

tf_mvn_logpdf: |
  def tf_mvn_logpdf(x, mean, cov):
      """The log-density of a multivariate normal distribution at each row of x."""
      gap, cov = x - mean, tf_symmetric(cov)
      distance = tf.reduce_sum(tf.linalg.matvec(tf.linalg.inv(cov), gap) * gap, axis=-1)
      density = -(distance + tf.linalg.logdet(2 * np.pi * cov)) / 2
      return density[0] if tuple(density.shape) == (1,) else density

# ---------------------------------------------------------------- Elementwise

tf_clip: |
  def tf_clip(x, low, high):
      """x between two bounds, either of which may be None."""
      for bound, keep in ((low, tf.maximum), (high, tf.minimum)):
          if bound is not None:
              bound = tf.convert_to_tensor(bound, dtype_hint=x.dtype)
              x = keep(x, tf.cast(bound, x.dtype))
      return x

tf_logaddexp: |
  def tf_logaddexp(x, y):
      """log(exp(x) + exp(y)), without overflow."""
      both = tf.stack([x + tf.zeros_like(y), y + tf.zeros_like(x)])
      return tf.reduce_logsumexp(both, axis=0)

tf_gamma: |
  def tf_gamma(x):
      """The gamma function, with the sign that tf.math.lgamma drops."""
      sign = 1 - 2 * (tf.floor(tf.minimum(x, 0)) % 2)
      return sign * tf.exp(tf.math.lgamma(x))

# ---------------------------------------------------------------- Signals

tf_interp: |
  def tf_interp(x, xp, fp, left=None, right=None):
      """The line through the points (xp, fp) at x, which is flat beyond their ends."""
      after = tf.searchsorted(xp, tf.reshape(x, [-1]), side="right")
      after = tf.minimum(tf.reshape(after, tf.shape(x)), tf.size(xp) - 1)
      before = tf.maximum(after - 1, 0)
      x0, x1 = tf.gather(xp, before), tf.gather(xp, after)
      f0, f1 = tf.gather(fp, before), tf.gather(fp, after)
      run = tf.where(tf.math.is_inf(x - x0), tf.zeros_like(x), x - x0)
      inside = f0 + run * tf.math.divide_no_nan(f1 - f0, x1 - x0)
      inside = tf.where(x >= xp[0], inside, fp[0] if left is None else left)
      inside = tf.where(x < xp[-1], inside, fp[-1])
      inside = inside if right is None else tf.where(x <= xp[-1], inside, right)
      return tf.where(tf.math.is_nan(x), x, inside)

tf_convolve: |
  def tf_convolve(a, v, mode="full"):
      """The convolution of two vectors, in NumPy's mode "full", "same" or "valid"."""
      padded = tf.pad(a, [[tf.size(v) - 1] * 2])[None, :, None]
      full = tf.nn.conv1d(padded, v[::-1, None, None], 1, "VALID")[0, :, 0]
      spare = tf.minimum(tf.size(a), tf.size(v)) - 1
      trim = {"full": 0, "same": spare, "valid": 2 * spare}[mode]
      return full[trim // 2 : tf.size(full) - (trim + 1) // 2]

tf_gradient: |
  def tf_gradient(f, axis=0):
      """Central differences along an axis, and one-sided ones at its ends."""
      f = tf.experimental.numpy.swapaxes(f, axis, 0)
      parts = [f[1:2] - f[:1], (f[2:] - f[:-2]) / 2, f[-1:] - f[-2:-1]]
      return tf.experimental.numpy.swapaxes(tf.concat(parts, axis=0), axis, 0)

tf_trapezoid: |
  def tf_trapezoid(y, x=None, dx=1.0):
      """The integral of y along its last axis, by the trapezoidal rule."""
      widths = dx if x is None else x[..., 1:] - x[..., :-1]
      return tf.reduce_sum(widths * (y[..., 1:] + y[..., :-1]), axis=-1) / 2

# ---------------------------------------------------------------- Linear algebra and distances

tf_cross: |
  def tf_cross(a, b):
      """The cross product along the last axis, with the other axes broadcast."""
      if a.shape[-1] == 2 or b.shape[-1] == 2:
          return tf.experimental.numpy.cross(a, b)
      return tf.linalg.cross(a + tf.zeros_like(b), b + tf.zeros_like(a))

tf_symmetric: |
  def tf_symmetric(a):
      """a as NumPy reads a symmetric matrix: its lower triangle, mirrored."""
      lower = tf.linalg.band_part(a, -1, 0)
      return lower + tf.linalg.matrix_transpose(lower - tf.linalg.band_part(a, 0, 0))

tf_pinv: |
  def tf_pinv(a, rcond=1e-15):
      """The pseudo-inverse, whose gradient is right at equal singular values too."""
      s, u, v = tf.linalg.svd(tf.stop_gradient(a))
      kept = s > rcond * s[..., :1]
      scale = tf.where(kept, 1 / s, 0)[..., None, :]
      left, right = tf.linalg.adjoint(a @ (v * scale)), tf.linalg.adjoint(a) @ (u * scale)
      core = left @ a @ right + tf.linalg.diag(tf.cast(~kept, a.dtype))
      return right @ tf.linalg.solve(core, left)

tf_lstsq: |
  def tf_lstsq(a, b):
      """The shortest least-squares solution of a @ x = b, computed in float64."""
      rcond = 2.0**-52 * tf.cast(tf.reduce_max(tf.shape(a)), tf.float64)
      inverse = tf_pinv(tf.cast(a, tf.float64), rcond)
      return tf.cast(tf.tensordot(inverse, tf.cast(b, tf.float64), 1), b.dtype)

tf_multi_dot: |
  def tf_multi_dot(arrays):
      """The product of a chain of matrices, which may start or end with a vector."""
      product = arrays[0]
      for factor in arrays[1:]:
          product = tf.tensordot(product, factor, 1)
      return product

tf_mahalanobis: |
  def tf_mahalanobis(gap, precision):
      """The length of a vector under an inverse covariance matrix."""
      return safe_sqrt(tf.einsum("i,ij,j->", gap, precision, gap))

tf_pair_differences: |
  def tf_pair_differences(x):
      """x[i] - x[j] for each pair of rows with i < j."""
      rows = tf.range(tf.shape(x)[0])
      return tf.boolean_mask(x[:, None] - x, rows[:, None] < rows)

tf_cosine_similarity: |
  def tf_cosine_similarity(x, y=None):
      """The cosine between each row of x and each of y, or 0 for a row of zeros."""
      x = tf.math.divide_no_nan(x, safe_norm(x, axis=1, keepdims=True))
      if y is None:
          return tf.matmul(x, x, transpose_b=True)
      y = tf.cast(tf.convert_to_tensor(y, dtype_hint=x.dtype), x.dtype)
      y = tf.math.divide_no_nan(y, safe_norm(y, axis=1, keepdims=True))
      return tf.matmul(x, y, transpose_b=True)

tf_r2_score: |
  def tf_r2_score(y_true, y_pred, centred=False):
      """The share of each output's variance that is explained, averaged over them."""
      residual = y_true - tf.reshape(y_pred, tf.shape(y_true))
      if centred:
          residual -= tf.reduce_mean(residual, axis=0)
      left = tf.reduce_mean(tf.square(residual), axis=0)
      total = tf.math.reduce_variance(y_true, axis=0)
      score = 1 - tf.math.divide_no_nan(left, total)
      return tf.reduce_mean(tf.where((total > 0) | (left <= 0), score, 0))

tf_pinball_loss: |
  def tf_pinball_loss(y_true, y_pred, alpha=0.5):
      """The mean loss of quantile regression at the quantile alpha."""
      residual = tf.reshape(y_true, [-1]) - tf.reshape(y_pred, [-1])
      return tf.reduce_mean(tf.maximum(alpha * residual, (alpha - 1) * residual))

# ---------------------------------------------------------------- Shapes

tf_tile: |
  def tf_tile(x, reps):
      """x repeated along its last axes, with new first axes if there are too few."""
      if not isinstance(reps, (list, tuple)):
          reps = tf.unstack(tf.reshape(reps, [-1]))
      extra = len(reps) - len(x.shape)
      return tf.tile(x[(None,) * extra + (...,)], [1] * -extra + list(reps))

tf_split: |
  def tf_split(x, cuts, axis=0):
      """x in so many equal pieces, or cut before each of a list of indices."""
      if not isinstance(cuts, (list, tuple)) and np.ndim(cuts) == 0:
          return tf.split(x, int(cuts), axis=axis)
      leading = (slice(None),) * (axis % len(x.shape))
      return [x[(*leading, slice(*ends))] for ends in zip([0, *cuts], [*cuts, None])]

tf_pad: |
  def tf_pad(x, widths, mode):
      """x with margins of any width, in NumPy's modes that copy its own elements."""
      for axis, (before, after) in enumerate(np.broadcast_to(widths, (len(x.shape), 2))):
          size = tf.shape(x)[axis]
          index = tf.range(-int(before), size + int(after))
          if mode == "edge":
              index = tf.clip_by_value(index, 0, size - 1)
          elif mode == "wrap":
              index %= size
          else:
              turn = 2 * size - (2 if mode == "reflect" else 1)
              index %= tf.maximum(turn, 1) if mode == "reflect" else 2 * size
              index = tf.minimum(index, turn - index)
          x = tf.gather(x, index, axis=axis)
      return x

tf_delete: |
  def tf_delete(x, index, axis=0):
      """x without one index of an axis."""
      size = tf.shape(x)[axis]
      kept = tf.range(size - 1)
      kept += tf.cast(kept >= tf.cast(index, tf.int32) % size, tf.int32)
      return tf.gather(x, kept, axis=axis)

tf_diagonal: |
  def tf_diagonal(x, offset=0, axis1=0, axis2=1):
      """The diagonal of two axes of x, as a new last axis."""
      pair = [axis1 % len(x.shape), axis2 % len(x.shape)]
      others = [axis for axis in range(len(x.shape)) if axis not in pair]
      return tf.linalg.diag_part(tf.transpose(x, others + pair), k=offset)

tf_copysign: |
  def tf_copysign(x, y):
      """The magnitude of x with the sign of y, even where y is -0.0."""
      return tf.where((y < 0) | (1 / y < 0), -tf.abs(x), tf.abs(x))

tf_triu: |
  def tf_triu(x, k=0):
      """x with zeros below its k-th diagonal."""
      rows, columns = tf.range(tf.shape(x)[-2:][0]), tf.range(tf.shape(x)[-1])
      return tf.where(columns - rows[:, None] >= k, x, 0)

tf_tril: |
  def tf_tril(x, k=0):
      """x with zeros above its k-th diagonal."""
      rows, columns = tf.range(tf.shape(x)[-2:][0]), tf.range(tf.shape(x)[-1])
      return tf.where(columns - rows[:, None] <= k, x, 0)

tf_bincount: |
  def tf_bincount(x, indices, minlength=0):
      """For each index from 0, the sum of the elements of x that have it."""
      bins = tf.cast(indices, tf.int32)
      count = tf.maximum(tf.reduce_max(bins) + 1, minlength)
      return tf.math.unsorted_segment_sum(x, bins, count)

tf_take: |
  def tf_take(x, indices, axis=0):
      """tf.gather for indices that may be negative."""
      return tf.gather(x, tf.cast(indices, tf.int32) % tf.shape(x)[axis], axis=axis)

tf_column_stack: |
  def tf_column_stack(arrays):
      """Vectors and matrices side by side, each vector as a column."""
      columns = [a if len(a.shape) > 1 else tf.reshape(a, [-1, 1]) for a in arrays]
      return tf.concat(columns, axis=1)
