// What every kernel has, on top of its dialect. All arithmetic is in fp32.

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define ALIGNED(bytes) __attribute__((aligned(bytes)))
#define LEAST(a, b) ((a) < (b) ? (a) : (b))
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))
#define INFINITE float_of_bits(0x7F800000u)
#define LOG2_E 1.44269504f

typedef ushort f16;
typedef float f32;

typedef struct ALIGNED(16) {
  uint word[4];
} Chunk;

typedef struct ALIGNED(8) {
  uint word[2];
} FourHalves;

typedef struct ALIGNED(16) {
  float at[4];
} FourFloats;

#ifndef STARTS_EARLY
INLINE void await_inputs() {}
#endif

#ifndef PACKS_HALVES
INLINE uint pack_halves(float low, float high) { return to_f16(low) | (uint)to_f16(high) << 16; }
#endif

#ifndef COPIES_IN_BACKGROUND
INLINE void copy_chunk(LOCAL char* to, const GLOBAL void* from, bool exists) {
  Chunk chunk = {{0, 0, 0, 0}};
  if (exists) chunk = *(const GLOBAL Chunk*)from;
  *(LOCAL Chunk*)to = chunk;
}
INLINE void commit_copies() {}
#define AWAIT_COPIES(unfinished)
#endif

#define FROM(type) JOIN(from_, type)
#define TO(type) JOIN(to_, type)
INLINE float from_f32(float x) { return x; }
INLINE float to_f32(float x) { return x; }
INLINE float half_at(const uint* words, int index) { return from_f16((ushort)(words[index / 2] >> index % 2 * 16)); }

// A run is one element, or four that are aligned.
#define LOAD(type) JOIN(load_, type)
#define STORE(type) JOIN(store_, type)

INLINE void load_f16(const GLOBAL f16* from, float* to, int run) {
  if (run == 1) {
    to[0] = from_f16(*from);
  } else {
    const FourHalves four = *(const GLOBAL FourHalves*)from;
    UNROLL for (int i = 0; i < 4; ++i) to[i] = half_at(four.word, i);
  }
}

INLINE void load_f32(const GLOBAL f32* from, float* to, int run) {
  if (run == 1) {
    to[0] = *from;
  } else {
    const FourFloats four = *(const GLOBAL FourFloats*)from;
    UNROLL for (int i = 0; i < 4; ++i) to[i] = four.at[i];
  }
}

INLINE void store_f16(GLOBAL f16* to, const float* from, int run) {
  if (run == 1) {
    *to = to_f16(from[0]);
  } else {
    const FourHalves four = {{pack_halves(from[0], from[1]), pack_halves(from[2], from[3])}};
    *(GLOBAL FourHalves*)to = four;
  }
}

INLINE void store_f32(GLOBAL f32* to, const float* from, int run) {
  if (run == 1) {
    *to = from[0];
  } else {
    const FourFloats four = {{from[0], from[1], from[2], from[3]}};
    *(GLOBAL FourFloats*)to = four;
  }
}

// These two pass a NaN on.
INLINE float larger(float a, float b) { return a < b || b != b ? b : a; }
INLINE float smaller(float a, float b) { return b < a || b != b ? b : a; }

INLINE float relu(float x) { return x < 0 ? 0 : x; }
INLINE float sigmoid(float x) { return 1 / (1 + MATH(exp)(-x)); }
INLINE float softplus(float x) { return relu(x) + MATH(log1p)(MATH(exp)(-MATH(fabs)(x))); }
INLINE float gelu_tanh(float x) { return x * sigmoid(x * (1.59576912f + 0.0713548163f * x * x)); }

// max(x, 0) - |x| Phi(-|x|), with a fit of Phi's logarithm that leaves the result within 4e-7.
INLINE float gelu(float x) {
  const float a = MATH(fmin)(MATH(fabs)(x), 6.0f);
  const float high = -0.053062135f + a * (0.0078998222f + a * (-0.00072907508f + a * 3.0205185e-5f));
  return relu(x) - a * quick_exp2(-1 + a * (-1.1511022f + a * (-0.45907149f + a * high)));
}

// The sum or the largest over each `lanes` neighbouring threads, a power of two. The whole block must call it, and
// `scratch` has a float for each thread.
INLINE float fold_lanes(float x, int lanes, bool largest, LOCAL float* scratch) {
  UNROLL for (int mask = 1; mask < EXCHANGING_LANES; mask *= 2) {
    const float other = exchange(x, mask);
    if (mask < lanes) x = largest ? larger(x, other) : x + other;
  }
  if (EXCHANGING_LANES > 1 && lanes <= EXCHANGING_LANES) return x;
  scratch[THREAD] = x;
  synchronize();
  const int first = THREAD / lanes * lanes;
  x = scratch[first];
  for (int lane = EXCHANGING_LANES; lane < lanes; lane += EXCHANGING_LANES) {
    x = largest ? larger(x, scratch[first + lane]) : x + scratch[first + lane];
  }
  synchronize();
  return x;
}

// An index that counts from either end. One that is out of range is left in `fault` for the host to report.
INLINE int checked_index(long index, int size, GLOBAL long* fault) {
  if (index >= -size && index < size) return (int)(index < 0 ? index + size : index);
  fault[0] = index;
  fault[1] = size;
  return 0;
}
