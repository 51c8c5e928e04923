// LayerNorm, or with no shift RMSNorm, of a sum of TERMS terms. LANES threads keep a row in their registers.
// A term repeats after `count` rows. With indices it is a table of `size` rows, which is how embeddings are looked up.

#define RUNS CEIL_DIV(WIDTH, LANES* RUN)
#define TERM(n) const GLOBAL ELEMENT *term##n, const GLOBAL long *indices##n, int count##n, int size##n
#define ADD_TERM(n) \
  if (n < TERMS) add_term(x, row, term##n, indices##n, count##n, size##n, fault)
#define FOR_OWN_RUNS \
  UNROLL for (int i = 0, at = THREAD % LANES * RUN; i < RUNS * RUN; i += RUN, at += LANES * RUN) if (at < WIDTH)

INLINE void add_term(float* x, int row, const GLOBAL ELEMENT* term, const GLOBAL long* indices, int count, int size,
                     GLOBAL long* fault) {
  if (row >= count) row %= count;
  if (indices) row = checked_index(indices[row], size, fault);
  FOR_OWN_RUNS {
    float values[4];
    LOAD(ELEMENT)(term + row * WIDTH + at, values, RUN);
    UNROLL for (int j = 0; j < RUN; ++j) x[i + j] += values[j];
  }
}

KERNEL run(GLOBAL RESULT* out, const GLOBAL ELEMENT* scale, const GLOBAL ELEMENT* shift, GLOBAL long* fault, int rows,
           float epsilon, TERM(0), TERM(1), TERM(2), TERM(3)) {
  SHARED_MEMORY(shared);
  const int wanted = BLOCK * (THREADS / LANES) + THREAD / LANES;
  const int row = LEAST(wanted, rows - 1);
  float x[RUNS * RUN];
  UNROLL for (int i = 0; i < RUNS * RUN; ++i) x[i] = 0;
  await_inputs();
  ADD_TERM(0);
  ADD_TERM(1);
  ADD_TERM(2);
  ADD_TERM(3);

  float sum = 0;
  UNROLL for (int i = 0; i < RUNS * RUN; ++i) sum += x[i];
  const float mean = CENTRES ? fold_lanes(sum, LANES, false, (LOCAL float*)shared) / WIDTH : 0;
  float squares = 0;
  FOR_OWN_RUNS { UNROLL for (int j = i; j < i + RUN; ++j) x[j] -= mean, squares += x[j] * x[j]; }
  const float factor = 1 / MATH(sqrt)(fold_lanes(squares, LANES, false, (LOCAL float*)shared) / WIDTH + epsilon);
  if (wanted >= rows) return;
  FOR_OWN_RUNS {
    float gains[4];
    float values[4] = {0, 0, 0, 0};
    LOAD(ELEMENT)(scale + at, gains, RUN);
    if (CENTRES) LOAD(ELEMENT)(shift + at, values, RUN);
    UNROLL for (int j = 0; j < RUN; ++j) values[j] += x[i + j] * factor * gains[j];
    STORE(RESULT)(out + row * WIDTH + at, values, RUN);
  }
}
