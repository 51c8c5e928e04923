// The tile primitive on NVIDIA's mma, or with PRODUCTS_IN_BACKGROUND on Hopper's wgmma. That one has four neighbouring
// teams multiply by the same 64 columns, which it reads from the panel itself.

#define TILE_SUMS 8
#define UNROLL_IF_SHORT UNROLL
#define LANE_ROWS 2
#define ROW_SLOT(i) ((i) / 2 % 2)

typedef struct {
  uint word[4];
} Left;

INLINE int sum_row(int i) { return LANE / 4 + 8 * ROW_SLOT(i); }
INLINE int sum_column(int i) { return i / 4 * 8 + LANE % 4 * 2 + i % 2; }

INLINE float across_row(float x, bool largest) {
  UNROLL for (int mask = 1; mask <= 2; mask *= 2) {
    const float other = exchange(x, mask);
    x = largest ? fmaxf(x, other) : x + other;
  }
  return x;
}

INLINE Left load_left(const char* panel, int row, int k) {
  Left left;
  ldmatrix_x4(left.word, panel + panel_byte(row + LANE % 16, k + LANE / 16 * 8), false);
  return left;
}

INLINE Left left_of_sums(const float* sums) {
  Left left;
  UNROLL for (int i = 0; i < 4; ++i) left.word[i] = pack_halves(sums[2 * i], sums[2 * i + 1]);
  return left;
}

#if PRODUCTS_IN_BACKGROUND

INLINE void publish_panels() { fence_async_proxy(); }
INLINE void commit_products() { wgmma_commit(); }

INLINE void begin_products(float* sums, int count) {
  UNROLL for (int i = 0; i < count; ++i) pin(sums + i);
  wgmma_fence();
}

INLINE void await_products(float* sums, int count) {
  wgmma_wait();
  UNROLL for (int i = 0; i < count; ++i) pin(sums + i);
}

// The address, the distance from eight rows to the next eight, and the shuffle of 128-byte rows.
INLINE ulong describe_panel(const char* start) {
  return (ulong)(shared_address(start) >> 4 & 0x3FFF) | (ulong)1 << 16 | (ulong)(8 * ROW_BYTES >> 4) << 32 |
         (ulong)1 << 62;
}

INLINE void multiply(float* sums, const Left* left, int rows, int columns, const char* panel, int first, int k,
                     bool turned) {
  const ulong start = describe_panel(panel + (turned ? k * ROW_BYTES : first * ROW_BYTES + 2 * k));
  UNROLL for (int n = 0; n < columns; n += 4) {
    UNROLL for (int m = 0; m < rows; ++m) {
      wgmma_m64n64k16(sums + (m * columns + n) * TILE_SUMS, left[m].word, start + (16 * n * ROW_BYTES >> 4), turned);
    }
  }
}

#else

INLINE void multiply(float* sums, const Left* left, int rows, int columns, const char* panel, int first, int k,
                     bool turned) {
  UNROLL for (int n = 0; n < columns; ++n) {
    const int column = first + 16 * n;
    uint right[4];
    ldmatrix_x4(right,
                panel + (turned ? panel_byte(k + LANE % 16, column + LANE / 16 * 8)
                                : panel_byte(column + LANE % 8 + LANE / 16 * 8, k + (LANE & 8))),
                turned);
    UNROLL for (int m = 0; m < rows; ++m) {
      float* tile = sums + (m * columns + n) * TILE_SUMS;
      mma_m16n8k16(tile, left[m].word, right);
      mma_m16n8k16(tile + 4, left[m].word, right + 2);
    }
  }
}

#endif
