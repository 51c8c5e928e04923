// The tile primitive on CDNA's MFMA, for 64 lanes, and on RDNA 3's WMMA, for 32. Both give a lane sums of one column,
// so the operands change places, which makes that a row.

#define TILE_SUMS (256 / TEAM_LANES)
#define UNROLL_IF_SHORT UNROLL
#define LANE_ROWS 1
#define ROW_SLOT(i) 0
#define QUARTER (LANE / 16)

#if TEAM_LANES == 64
#define LEFT_WORDS 2
#define LANE_DEPTH (4 * QUARTER)
#define MATRIX_PRODUCT mfma_16x16x16
typedef FourHalves Piece;
INLINE int sum_column(int i) { return 4 * QUARTER + i; }
#else
#define LEFT_WORDS 8
#define LANE_DEPTH 0
#define MATRIX_PRODUCT wmma_16x16x16
typedef Chunk Piece;
INLINE int sum_column(int i) { return 2 * i + QUARTER; }
#endif

typedef struct {
  uint word[LEFT_WORDS];
} Left;

INLINE int sum_row(int i) { return LANE % 16; }

INLINE float across_row(float x, bool largest) {
  UNROLL for (int mask = 16; mask < TEAM_LANES; mask *= 2) {
    const float other = exchange(x, mask);
    x = largest ? fmaxf(x, other) : x + other;
  }
  return x;
}

INLINE Left load_left(const char* panel, int row, int k) {
  const int piece_words = (int)sizeof(Piece) / 4;
  Left left;
  UNROLL for (int start = 0; start < LEFT_WORDS; start += piece_words) {
    const Piece piece = *(const Piece*)(panel + panel_byte(row + LANE % 16, k + LANE_DEPTH + 2 * start));
    UNROLL for (int i = 0; i < piece_words; ++i) left.word[start + i] = piece.word[i];
  }
  return left;
}

INLINE Left load_turned(const char* panel, int column, int k) {
  Left left;
  UNROLL for (int i = 0; i < LEFT_WORDS; ++i) {
    const int row = k + LANE_DEPTH + 2 * i;
    left.word[i] =
        panel_element(panel, row, column + LANE % 16) | (uint)panel_element(panel, row + 1, column + LANE % 16) << 16;
  }
  return left;
}

INLINE Left left_of_sums(const float* sums) {
  Left left;
  UNROLL for (int i = 0; i < LEFT_WORDS; ++i) {
#if TEAM_LANES == 64
    left.word[i] = pack_halves(sums[2 * i], sums[2 * i + 1]);
#else
    const float other = exchange(sums[i], 16);
    left.word[i] = QUARTER == 0 ? pack_halves(sums[i], other) : pack_halves(other, sums[i]);
#endif
  }
  return left;
}

INLINE void multiply(float* sums, const Left* left, int rows, int columns, const char* panel, int first, int k,
                     bool turned) {
  UNROLL for (int n = 0; n < columns; ++n) {
    const Left right = turned ? load_turned(panel, first + 16 * n, k) : load_left(panel, first + 16 * n, k);
    UNROLL for (int m = 0; m < rows; ++m)
        MATRIX_PRODUCT(sums + (m * columns + n) * TILE_SUMS, right.word, left[m].word);
  }
}
