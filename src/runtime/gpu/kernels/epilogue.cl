// What follows a product's bias. ACTIVATE is an expression in x. The residual is added before it, or RESIDUAL_LAST.

INLINE void load_or_zero(const GLOBAL ELEMENT* optional, int at, float* values) {
  UNROLL for (int i = 0; i < RUN; ++i) values[i] = 0;
  if (optional) LOAD(ELEMENT)(optional + at, values, RUN);
}

INLINE void finish_run(GLOBAL ELEMENT* out, float* values, const float* residual) {
  UNROLL for (int i = 0; i < RUN; ++i) {
    const float x = RESIDUAL_LAST ? values[i] : values[i] + residual[i];
    values[i] = RESIDUAL_LAST ? (ACTIVATE) + residual[i] : (ACTIVATE);
  }
  STORE(ELEMENT)(out, values, RUN);
}
