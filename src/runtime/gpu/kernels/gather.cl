// From [outer, size, inner] to [outer, length, inner]. There is an index for each of the length, or with BY_ELEMENT one
// for each element of the output.

KERNEL run(const GLOBAL UNIT* in, const GLOBAL INDEX* indices, GLOBAL UNIT* out, GLOBAL long* fault, int count,
           int size, int length, int inner) {
  await_inputs();
  const int at = BLOCK * THREADS + THREAD;
  if (at >= count) return;
  const int index = checked_index(indices[BY_ELEMENT ? at : at / inner % length], size, fault);
  out[at] = in[(at / inner / length * size + index) * inner + at % inner];
}
