// CumSum along the middle axis of [outer, length, inner], a line to a thread.

INLINE long from_long(long x) { return x; }
INLINE long to_long(long x) { return x; }

KERNEL run(const GLOBAL ELEMENT* in, GLOBAL ELEMENT* out, int lines, int length, int inner, int exclusive,
           int reverse) {
  await_inputs();
  const int line = BLOCK * THREADS + THREAD;
  SUM sum = 0;
  for (int i = 0; i < length && line < lines; ++i) {
    const int at = (line / inner * length + (reverse ? length - 1 - i : i)) * inner + line % inner;
    const SUM before = sum;
    sum += FROM(ELEMENT)(in[at]);
    out[at] = TO(ELEMENT)(exclusive ? before : sum);
  }
}
