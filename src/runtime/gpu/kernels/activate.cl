// An epilogue on its own, in place, after a vendor's product.

KERNEL run(GLOBAL ELEMENT* out, const GLOBAL ELEMENT* residual, int runs) {
  await_inputs();
  float values[4][4];
  float residuals[4][4];
  const int first = BLOCK * 4 * THREADS + THREAD;
  UNROLL for (int i = 0; i < 4; ++i) {
    const int at = LEAST(first + i * THREADS, runs - 1) * RUN;
    LOAD(ELEMENT)(out + at, values[i], RUN);
    load_or_zero(residual, at, residuals[i]);
  }
  UNROLL for (int i = 0; i < 4; ++i) {
    if (first + i * THREADS < runs) finish_run(out + (first + i * THREADS) * RUN, values[i], residuals[i]);
  }
}
