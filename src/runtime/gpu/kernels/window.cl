// How a window moves over a channels-last image.

#define WINDOW_PARAMETERS                                                                                   \
  int channels, int input_y, int input_x, int output_y, int output_x, int size_y, int size_x, int stride_y, \
      int stride_x, int dilation_y, int dilation_x, int before_y, int before_x
#define WINDOW_ARGUMENTS                                                                                      \
  channels, input_y, input_x, output_y, output_x, size_y, size_x, stride_y, stride_x, dilation_y, dilation_x, \
      before_y, before_x

// The position under one tap, or -1. A TRANSPOSED window moves over the output.
INLINE int under_tap(int position, int tap, int stride, int dilation, int before, int input) {
#if TRANSPOSED
  const int spread = position + before - tap * dilation;
  const int source = spread % stride == 0 ? spread / stride : -1;
#else
  const int source = position * stride - before + tap * dilation;
#endif
  return source < input ? source : -1;
}

// The first element of the input's pixel under a tap of the output's `pixel`, or -1 in the padding.
INLINE int pixel_under_tap(int pixel, int tap, WINDOW_PARAMETERS) {
  const int line = pixel / output_x;
  const int y = under_tap(line % output_y, tap / size_x, stride_y, dilation_y, before_y, input_y);
  const int x = under_tap(pixel % output_x, tap % size_x, stride_x, dilation_x, before_x, input_x);
  return y < 0 || x < 0 ? -1 : ((line / output_y * input_y + y) * input_x + x) * channels;
}
