// Resizes the middle axis of [outer, size, inner] to `length`. Each new position weighs `taps` old ones.

KERNEL run(const GLOBAL ELEMENT* in, GLOBAL ELEMENT* out, const GLOBAL int* sources, const GLOBAL float* weights,
           int count, int size, int length, int inner, int taps) {
  await_inputs();
  const int at = BLOCK * THREADS + THREAD;
  if (at >= count) return;
  const int first = at / inner % length * taps;
  float sum = 0;
  for (int tap = first; tap < first + taps; ++tap) {
    const float x = FROM(ELEMENT)(in[(at / inner / length * size + sources[tap]) * inner + at % inner]);
    if (weights[tap] != 0) sum += weights[tap] * x;
  }
  out[at] = TO(ELEMENT)(sum);
}
