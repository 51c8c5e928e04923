// Trilu.

KERNEL run(const GLOBAL UNIT* in, GLOBAL UNIT* out, int count, int rows, int columns, int diagonal, int upper) {
  await_inputs();
  const int at = BLOCK * THREADS + THREAD;
  if (at >= count) return;
  const int above = at % columns - at / columns % rows - diagonal;
  out[at] = (upper ? above >= 0 : above <= 0) ? in[at] : 0;
}
