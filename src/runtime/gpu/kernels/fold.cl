// Reductions and softmaxes along the middle axis of [outer, length, inner]. `lanes` threads share a line.
// A reduction adds up or takes the LARGEST of TERM, and gives FINISH; both are expressions in x.

KERNEL run(const GLOBAL ELEMENT* in, GLOBAL ELEMENT* out, int lines, int length, int inner, int lanes) {
  SHARED_MEMORY(shared);
  const int wanted = BLOCK * (THREADS / lanes) + THREAD / lanes;
  const int line = LEAST(wanted, lines - 1);
  const int start = line / inner * length * inner + line % inner;
  await_inputs();
  float folded = LARGEST ? -INFINITE : 0;
  for (int i = THREAD % lanes; i < length; i += lanes) {
    const float x = FROM(ELEMENT)(in[start + i * inner]);
    folded = LARGEST ? larger(folded, TERM) : folded + (TERM);
  }
  const float x = fold_lanes(folded, lanes, LARGEST, (LOCAL float*)shared);
#if SOFTMAX
  float sum = 0;
  for (int i = THREAD % lanes; i < length; i += lanes) sum += MATH(exp)(FROM(ELEMENT)(in[start + i * inner]) - x);
  sum = fold_lanes(sum, lanes, false, (LOCAL float*)shared);
  for (int i = THREAD % lanes; i < length && wanted < lines; i += lanes) {
    const float below = FROM(ELEMENT)(in[start + i * inner]) - x;
    out[start + i * inner] = TO(ELEMENT)(FINISH);
  }
#else
  if (wanted < lines && THREAD % lanes == 0) out[line] = TO(ELEMENT)(FINISH);
#endif
}
