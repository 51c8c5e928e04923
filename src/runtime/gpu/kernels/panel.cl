// The operands of the tile primitive lie in shared memory as panels: rows of 128 bytes of ELEMENT. The eight chunks of
// a row are shuffled by the row's number, so that a column spreads over all banks.
//
// In each tile_*.cl, a team of TEAM_LANES neighbouring threads holds tiles of 16 x 16 sums:
//   TILE_SUMS, sum_row, sum_column  a lane's sums of one tile, and where each lies in it
//   LANE_ROWS, ROW_SLOT             how many rows those lie in, and which of them each is in
//   across_row                      folds a number over the lanes that share a row
//   Left, load_left, left_of_sums   16 x 16 of a left operand, from a panel or from earlier sums
//   multiply                        sums[m][n] += left[m] x the 16 rows of a panel from `first + 16 n`, at depth `k`;
//                                   if `turned`, the panel's rows are the depth, and its columns take their place
//   UNROLL_IF_SHORT                 unrolls a loop, but not in the plain form, whose tiles are long code
//   publish_panels                  goes between writing panels and the barrier before they are multiplied
//   begin_, commit_, await_products go around multiplications, which may run in the background

#define CHUNK (16 / (int)sizeof(ELEMENT))
#define PANEL_DEPTH (8 * CHUNK)
#define ROW_BYTES 128
#define LANE (THREAD % TEAM_LANES)
#define TEAM (THREAD / TEAM_LANES)

INLINE int panel_byte(int row, int k) {
  return row * ROW_BYTES + ((k / CHUNK ^ row) & 7) * 16 + k % CHUNK * (int)sizeof(ELEMENT);
}

INLINE ELEMENT panel_element(const LOCAL char* panel, int row, int k) {
  return *(const LOCAL ELEMENT*)(panel + panel_byte(row, k));
}

// The first `count` elements from `from[at]`, and zeros after them. With WHOLE_CHUNKS that is all or none.
INLINE void fetch_chunk(LOCAL char* to, const GLOBAL ELEMENT* from, int at, int count) {
#if WHOLE_CHUNKS
  copy_chunk(to, from + (count > 0 ? at : 0), count > 0);
#else
  LOCAL ELEMENT* elements = (LOCAL ELEMENT*)to;
  UNROLL for (int i = 0; i < CHUNK; ++i) elements[i] = i < count ? from[at + i] : 0;
#endif
}

#if !PRODUCTS_IN_BACKGROUND
INLINE void publish_panels() {}
INLINE void begin_products(float* sums, int count) {}
INLINE void commit_products() {}
INLINE void await_products(float* sums, int count) {}
#endif
