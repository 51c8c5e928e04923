// out = epilogue(left [rows, depth] x right [columns, depth] + bias). With CONVOLVES, a row of the left is the patch of
// an image under one output pixel, and is never written out.
//
// TEAMS_M x TEAMS_N teams each hold TILES_M x TILES_N tiles of the block, and TEAMS_K such groups share out the depth.
// It passes through shared memory PANELS panels at a time, in a ring of STAGES.

#define BLOCK_ROWS (TEAMS_M * TILES_M * 16)
#define BLOCK_COLUMNS (TEAMS_N * TILES_N * 16)
#define STAGE_DEPTH (PANELS * PANEL_DEPTH)
#define LEFT_BYTES (PANELS * BLOCK_ROWS * ROW_BYTES)
#define STAGE_BYTES (LEFT_BYTES + PANELS * BLOCK_COLUMNS * ROW_BYTES)
#define SUMS (TILES_M * TILES_N * TILE_SUMS)
#define SUMS_STRIDE (BLOCK_COLUMNS + 8)
// A thread copies one chunk of every so many rows.
#define ROW_STEP (THREADS / 8)
#define CHUNK_START (THREAD % 8 * CHUNK)

// Rows past the last repeat it, and their sums are dropped.
INLINE void fetch_rows(LOCAL char* panels, const GLOBAL ELEMENT* matrix, int first, int count, int rows, int k,
                       int depth) {
  UNROLL for (int i = 0; i < PANELS * count / ROW_STEP; ++i) {
    const int line = THREAD / 8 + i * ROW_STEP;
    const int at = k + line / count * PANEL_DEPTH + CHUNK_START;
    fetch_chunk(panels + panel_byte(line, CHUNK_START), matrix, LEAST(first + line % count, rows - 1) * depth + at,
                depth - at);
  }
}

#if CONVOLVES
#define MORE_PARAMETERS , int group_channels, WINDOW_PARAMETERS
#define FETCH_LEFT(panels, k) fetch_patches(panels, left, first_row, rows, k, depth, group_channels, WINDOW_ARGUMENTS)

INLINE void fetch_patches(LOCAL char* panels, const GLOBAL ELEMENT* image, int first, int rows, int k, int depth,
                          int group_channels, WINDOW_PARAMETERS) {
  UNROLL for (int i = 0; i < PANELS * BLOCK_ROWS / ROW_STEP; ++i) {
    const int line = THREAD / 8 + i * ROW_STEP;
    const int pixel = LEAST(first + line % BLOCK_ROWS, rows - 1);
    const int start = k + line / BLOCK_ROWS * PANEL_DEPTH + CHUNK_START;
    LOCAL char* to = panels + panel_byte(line, CHUNK_START);
#if WHOLE_CHUNKS
    const int source = pixel_under_tap(pixel, start / group_channels, WINDOW_ARGUMENTS);
    fetch_chunk(to, image, source + start % group_channels, source < 0 ? 0 : depth - start);
#else
    DO_NOT_UNROLL for (int at = start; at < start + CHUNK; ++at) {
      const int source = pixel_under_tap(pixel, at / group_channels, WINDOW_ARGUMENTS);
      ((LOCAL ELEMENT*)to)[at - start] = source < 0 || at >= depth ? 0 : image[source + at % group_channels];
    }
#endif
  }
}
#else
#define MORE_PARAMETERS
#define FETCH_LEFT(panels, k) fetch_rows(panels, left, first_row, BLOCK_ROWS, rows, k, depth)
#endif

#define FETCH_RIGHT(panels, k) fetch_rows(panels + LEFT_BYTES, right, first_column, BLOCK_COLUMNS, columns, k, depth)

INLINE void multiply_stage(float* sums, const LOCAL char* stage) {
  UNROLL_IF_SHORT for (int turn = 0; turn < STAGE_DEPTH / 16 / TEAMS_K; ++turn) {
    const int start = (turn * TEAMS_K + (TEAMS_K > 1 ? TEAM / (TEAMS_M * TEAMS_N) : 0)) * 16;
    const int panel = start / PANEL_DEPTH;
    Left left[TILES_M];
    UNROLL for (int m = 0; m < TILES_M; ++m) {
      left[m] = load_left(stage, panel * BLOCK_ROWS + (TEAM % TEAMS_M * TILES_M + m) * 16, start % PANEL_DEPTH);
    }
    begin_products(sums, turn == 0 ? SUMS : 0);
    multiply(sums, left, TILES_M, TILES_N, stage + LEFT_BYTES,
             panel * BLOCK_COLUMNS + TEAM / TEAMS_M % TEAMS_N * TILES_N * 16, start % PANEL_DEPTH, false);
  }
  commit_products();
}

// As [TEAMS_K, BLOCK_ROWS, SUMS_STRIDE], from where neighbouring threads can take neighbouring columns.
INLINE void share_sums(LOCAL float* shared, const float* sums) {
  const int row = TEAM / (TEAMS_M * TEAMS_N) * BLOCK_ROWS + TEAM % TEAMS_M * TILES_M * 16;
  const int column = TEAM / TEAMS_M % TEAMS_N * TILES_N * 16;
  UNROLL for (int i = 0; i < SUMS; ++i) {
    const int tile = i / TILE_SUMS;
    shared[(row + tile / TILES_N * 16 + sum_row(i % TILE_SUMS)) * SUMS_STRIDE + column + tile % TILES_N * 16 +
           sum_column(i % TILE_SUMS)] = sums[i];
  }
}

#define RUNS_ACROSS (BLOCK_COLUMNS / RUN)
#define RUNS_DOWN (THREADS / RUNS_ACROSS)
// So many residuals are asked for before the first is needed.
#define RUNS_AT_ONCE LEAST(8, CEIL_DIV(BLOCK_ROWS, RUNS_DOWN))

// This thread's rows of one run of columns.
INLINE void write_columns(GLOBAL ELEMENT* out, const GLOBAL ELEMENT* residual, int stride, int rows,
                          const LOCAL float* sums, const float* bias) {
  for (int top = THREAD / RUNS_ACROSS; top < rows; top += RUNS_AT_ONCE * RUNS_DOWN) {
    float residuals[RUNS_AT_ONCE][4];
    UNROLL for (int i = 0; i < RUNS_AT_ONCE; ++i) {
      load_or_zero(residual, LEAST(top + i * RUNS_DOWN, rows - 1) * stride, residuals[i]);
    }
    UNROLL for (int i = 0; i < RUNS_AT_ONCE; ++i) {
      const int row = LEAST(top + i * RUNS_DOWN, rows - 1);
      float values[4];
      UNROLL for (int j = 0; j < RUN; ++j) values[j] = bias[j];
      UNROLL for (int part = 0; part < TEAMS_K; ++part) {
        const LOCAL float* own = sums + (part * BLOCK_ROWS + row) * SUMS_STRIDE;
        FourFloats four = {{own[0], 0, 0, 0}};
        if (RUN == 4) four = *(const LOCAL FourFloats*)own;
        UNROLL for (int j = 0; j < RUN; ++j) values[j] += four.at[j];
      }
      if (top + i * RUNS_DOWN < rows) finish_run(out + row * stride, values, residuals[i]);
    }
  }
}

// Each product of a batch has four `offsets`: into the left, the right, the bias and the output.
KERNEL run(const GLOBAL ELEMENT* left, const GLOBAL ELEMENT* right, const GLOBAL ELEMENT* bias,
           const GLOBAL ELEMENT* residual, GLOBAL ELEMENT* out, const GLOBAL int* offsets, int rows, int columns,
           int depth, int out_stride MORE_PARAMETERS) {
  SHARED_MEMORY(shared);
  const int across = CEIL_DIV(columns, BLOCK_COLUMNS);
  const int down = CEIL_DIV(rows, BLOCK_ROWS);
  const int first_column = BLOCK % across * BLOCK_COLUMNS;
  const int first_row = BLOCK / across % down * BLOCK_ROWS;
  const GLOBAL int* own_offsets = offsets + BLOCK / across / down * 4;
  if (offsets) left += own_offsets[0], right += own_offsets[1];

  const int steps = CEIL_DIV(depth, STAGE_DEPTH);
  if (!RIGHT_IS_WEIGHTS) await_inputs();
  for (int step = 0; step < LEAST(STAGES - 1, steps); ++step)
    FETCH_RIGHT(shared + step * STAGE_BYTES, step * STAGE_DEPTH);
  if (RIGHT_IS_WEIGHTS) await_inputs();
  for (int step = 0; step < STAGES - 1; ++step) {
    if (step < steps) FETCH_LEFT(shared + step * STAGE_BYTES, step * STAGE_DEPTH);
    commit_copies();
  }

  float sums[SUMS];
  UNROLL for (int i = 0; i < SUMS; ++i) sums[i] = 0;
  for (int step = 0; step < steps; ++step) {
    AWAIT_COPIES(STAGES - 2);
    publish_panels();
    synchronize();
    if (PRODUCTS_IN_BACKGROUND) multiply_stage(sums, shared + step % STAGES * STAGE_BYTES);
    const int ahead = step + STAGES - 1;
    if (ahead < steps) {
      FETCH_LEFT(shared + ahead % STAGES * STAGE_BYTES, ahead * STAGE_DEPTH);
      FETCH_RIGHT(shared + ahead % STAGES * STAGE_BYTES, ahead * STAGE_DEPTH);
    }
    commit_copies();
    if (!PRODUCTS_IN_BACKGROUND) multiply_stage(sums, shared + step % STAGES * STAGE_BYTES);
    await_products(sums, SUMS);
  }

  synchronize();
  share_sums((LOCAL float*)shared, sums);
  synchronize();
  const int column = THREAD % RUNS_ACROSS * RUN;
  if (first_column + column >= columns) return;
  const int corner = (offsets ? own_offsets[3] : 0) + first_row * out_stride + first_column + column;
  float added[4];
  load_or_zero(bias, (offsets ? own_offsets[2] : 0) + first_column + column, added);
  write_columns(out + corner, residual ? residual + corner : residual, out_stride, LEAST(BLOCK_ROWS, rows - first_row),
                (const LOCAL float*)shared + column, added);
}
