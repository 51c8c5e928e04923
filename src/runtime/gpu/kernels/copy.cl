// Copies a box of up to five axes between two layouts, a UNIT to a thread. The innermost axis comes first.

#define AXIS(n) int size##n, int from##n, int to##n
#define STEP(n)                              \
  if (n < rank) {                            \
    from += (int)(rest % size##n) * from##n; \
    to += (int)(rest % size##n) * to##n;     \
    rest /= size##n;                         \
  }

KERNEL run(const GLOBAL UNIT* in, GLOBAL UNIT* out, int count, int rank, int from, int to, AXIS(0), AXIS(1), AXIS(2),
           AXIS(3), AXIS(4)) {
  await_inputs();
  uint rest = BLOCK * THREADS + THREAD;
  if (rest >= (uint)count) return;
  STEP(0) STEP(1) STEP(2) STEP(3) STEP(4) out[to] = in[from];
}
