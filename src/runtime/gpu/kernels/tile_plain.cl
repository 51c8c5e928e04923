// The tile primitive with no matrix instruction. Each lane has a whole row, so lanes exchange nothing.

#define TILE_SUMS 16
#define UNROLL_IF_SHORT DO_NOT_UNROLL
#define LANE_ROWS 1
#define ROW_SLOT(i) 0

typedef struct {
  float at[16];
} Left;

INLINE int sum_row(int i) { return LANE; }
INLINE int sum_column(int i) { return i; }
INLINE float across_row(float x, bool largest) { return x; }

INLINE Left load_sixteen(const LOCAL char* panel, int row, int k) {
  Left values;
  UNROLL for (int start = 0; start < 16; start += CHUNK) {
    const Chunk chunk = *(const LOCAL Chunk*)(panel + panel_byte(row, k + start));
    UNROLL for (int i = 0; i < CHUNK; ++i) {
      values.at[start + i] = CHUNK == 8 ? half_at(chunk.word, i) : float_of_bits(chunk.word[i % 4]);
    }
  }
  return values;
}

INLINE Left load_left(const LOCAL char* panel, int row, int k) { return load_sixteen(panel, row + LANE, k); }

INLINE Left left_of_sums(const float* sums) {
  Left left;
  UNROLL for (int i = 0; i < 16; ++i) left.at[i] = sums[i];
  return left;
}

INLINE void multiply(float* sums, const Left* left, int rows, int columns, const LOCAL char* panel, int first, int k,
                     bool turned) {
  UNROLL for (int n = 0; n < columns; ++n) {
    UNROLL for (int line = 0; line < 16; ++line) {
      const int column = first + 16 * n;
      const Left right = turned ? load_sixteen(panel, k + line, column) : load_sixteen(panel, column + line, k);
      UNROLL for (int m = 0; m < rows; ++m) {
        float* tile = sums + (m * columns + n) * TILE_SUMS;
        UNROLL for (int i = 0; i < 16; ++i) tile[turned ? i : line] += left[m].at[turned ? line : i] * right.at[i];
      }
    }
  }
}
