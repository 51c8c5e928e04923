// The LARGEST or the mean under a window, an output element to a thread. A mean may count the padding, which ends at
// `end_y` and `end_x`.

KERNEL run(const GLOBAL ELEMENT* in, GLOBAL ELEMENT* out, int count, int counts_padding, int end_y, int end_x,
           WINDOW_PARAMETERS) {
  await_inputs();
  const int at = BLOCK * THREADS + THREAD;
  if (at >= count) return;
  const int pixel = at / channels;
  float folded = LARGEST ? -INFINITE : 0;
  int counted = 0;
  for (int tap = 0; tap < size_y * size_x; ++tap) {
    const int source = pixel_under_tap(pixel, tap, WINDOW_ARGUMENTS);
    const bool is_padding = pixel / output_x % output_y * stride_y - before_y + tap / size_x * dilation_y < end_y &&
                            pixel % output_x * stride_x - before_x + tap % size_x * dilation_x < end_x;
    counted += source >= 0 || (counts_padding && is_padding);
    if (source < 0) continue;
    const float x = FROM(ELEMENT)(in[source + at % channels]);
    folded = LARGEST ? larger(folded, x) : folded + x;
  }
  out[at] = TO(ELEMENT)(LARGEST || counted == 0 ? folded : folded / counted);
}
