// GroupNorm of a channels-last image, in two launches. A block has one slice of the pixels of one group. The first
// launch leaves each slice's mean and squared deviations in `moments`; the second APPLIES what they add up to.

INLINE float element_of(const GLOBAL ELEMENT* x, const GLOBAL ELEMENT* offsets, int at, int channel) {
  return FROM(ELEMENT)(x[at]) + (offsets ? FROM(ELEMENT)(offsets[channel]) : 0);
}

#define FOR_OWN_ELEMENTS                                                                                    \
  for (int i = THREAD, channel, at;                                                                         \
       channel = group * width + i % width, at = (first_pixel + i / width) * channels + channel, i < count; \
       i += THREADS)

KERNEL run(const GLOBAL ELEMENT* x, const GLOBAL ELEMENT* scale, const GLOBAL ELEMENT* shift,
           const GLOBAL ELEMENT* offsets, GLOBAL ELEMENT* out, GLOBAL float* moments, int pixels, int channels,
           int groups, int slice_pixels, int offsets_stride, float epsilon) {
  SHARED_MEMORY(shared);
  const int slices = CEIL_DIV(pixels, slice_pixels);
  const int width = channels / groups;
  const int group = BLOCK % groups;
  const int slice = BLOCK / groups % slices;
  const int sample = BLOCK / groups / slices;
  const int first_pixel = sample * pixels + slice * slice_pixels;
  const int count = LEAST(slice_pixels, pixels - slice * slice_pixels) * width;
  if (offsets) offsets += sample * offsets_stride;
  moments += (sample * groups + group) * slices * 2;
  await_inputs();

  float sum = 0;
  float squares = 0;
#if APPLIES
  for (int s = THREAD; s < slices; s += THREADS) sum += moments[2 * s] * LEAST(slice_pixels, pixels - s * slice_pixels);
  const float mean = fold_lanes(sum, THREADS, false, (LOCAL float*)shared) / pixels;
  for (int s = THREAD; s < slices; s += THREADS) {
    const float apart = moments[2 * s] - mean;
    squares += moments[2 * s + 1] + apart * apart * (LEAST(slice_pixels, pixels - s * slice_pixels) * width);
  }
  const float variance = fold_lanes(squares, THREADS, false, (LOCAL float*)shared) / (pixels * width);
  const float factor = 1 / MATH(sqrt)(variance + epsilon);
  FOR_OWN_ELEMENTS {
    const float y = (element_of(x, offsets, at, channel) - mean) * factor * FROM(ELEMENT)(scale[channel]) +
                    FROM(ELEMENT)(shift[channel]);
    out[at] = TO(ELEMENT)(SILU ? y * sigmoid(y) : y);
  }
#else
  FOR_OWN_ELEMENTS sum += element_of(x, offsets, at, channel);
  const float mean = fold_lanes(sum, THREADS, false, (LOCAL float*)shared) / count;
  FOR_OWN_ELEMENTS {
    const float apart = element_of(x, offsets, at, channel) - mean;
    squares += apart * apart;
  }
  squares = fold_lanes(squares, THREADS, false, (LOCAL float*)shared);
  if (THREAD == 0) moments[2 * slice] = mean, moments[2 * slice + 1] = squares;
#endif
}
