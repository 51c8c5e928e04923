// A convolution whose groups are too small to fill a tile, as a depthwise one's are. A thread has one output element.

KERNEL run(const GLOBAL ELEMENT* in, const GLOBAL ELEMENT* weights, const GLOBAL ELEMENT* bias,
           const GLOBAL ELEMENT* residual, GLOBAL ELEMENT* out, int count, int outputs, int group_outputs,
           int group_channels, WINDOW_PARAMETERS) {
  await_inputs();
  const int at = BLOCK * THREADS + THREAD;
  if (at >= count) return;
  const int output = at % outputs;
  in += output / group_outputs * group_channels;
  weights += output * size_y * size_x * group_channels;
  float sum[4] = {bias ? FROM(ELEMENT)(bias[output]) : 0, 0, 0, 0};
  for (int tap = 0; tap < size_y * size_x; ++tap) {
    const int source = pixel_under_tap(at / outputs, tap, WINDOW_ARGUMENTS);
    for (int channel = 0; channel < group_channels && source >= 0; ++channel) {
      sum[0] += FROM(ELEMENT)(in[source + channel]) * FROM(ELEMENT)(weights[tap * group_channels + channel]);
    }
  }
  float added[4];
  load_or_zero(residual, at, added);
  finish_run(out + at, sum, added);
}
