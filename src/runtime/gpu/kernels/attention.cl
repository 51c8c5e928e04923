// Attention with a running softmax. Each of TEAMS teams has 16 queries of one head, and they pass KEYS keys and values
// at a time through two stages of shared memory. Scores are held in units of ln 2. A head's values are cut into SLICES
// of VALUE_SIZE columns, each for another block.
//
// Without GENERAL the only bias is one for each key. With it there may be all that ir/ops/attention.h lists.

#define QUERIES (TEAMS * 16)
#define KEY_TILES (KEYS / 16)
#define PANEL_TILES (PANEL_DEPTH / 16)
#define VALUE_TILES (CEIL_DIV(VALUE_SIZE, 16 * TILE_STEP) * TILE_STEP)
#define KEY_PANELS CEIL_DIV(KEY_SIZE, PANEL_DEPTH)
#define VALUE_PANELS CEIL_DIV(VALUE_SIZE, PANEL_DEPTH)
#define QUERY_BYTES ((KEY_PANELS > VALUE_PANELS ? KEY_PANELS : VALUE_PANELS) * QUERIES * ROW_BYTES)
#define KEY_BYTES (KEY_PANELS * KEYS * ROW_BYTES)
#define STAGE_BYTES (KEY_BYTES + VALUE_PANELS * KEYS * ROW_BYTES)
#define LOWEST -3.40282347e38f

#define STRIDES(name) int name##_batch, int name##_head, int name##_row, int name##_last
#define AT(name, head, row, last) \
  (batch * name##_batch + (head) * name##_head + (row) * name##_row + (last) * name##_last)

// Rows and columns past the end are zero.
INLINE void fetch_heads(LOCAL char* panels, const GLOBAL ELEMENT* head, int stride, int first, int count, int rows,
                        int size) {
  UNROLL_IF_SHORT for (int i = 0; i < CEIL_DIV(size, PANEL_DEPTH) * count / (THREADS / 8); ++i) {
    const int line = THREAD / 8 + i * (THREADS / 8);
    const int row = first + line % count;
    const int k = line / count * PANEL_DEPTH + THREAD % 8 * CHUNK;
    fetch_chunk(panels + panel_byte(line, k % PANEL_DEPTH), head, row * stride + k, row < rows ? size - k : 0);
  }
}

// A mask's fill stays finite, so that a row with every key masked weighs them alike.
INLINE float in_units_of_ln2(float score) {
  const float scaled = score * LOG2_E;
  return scaled < LOWEST && score != -INFINITE ? LOWEST : scaled;
}

INLINE float staged_bias(const GLOBAL float* key_bias, int key, int keys) {
  if (key >= keys || THREAD >= KEYS) return -INFINITE;
  return key_bias ? key_bias[key] : 0;
}

// Turns scores into weights, and rescales what earlier keys gave.
INLINE void weigh(float* scores, float* peak, float* total, float* mixed) {
  float top[LANE_ROWS];
  UNROLL for (int r = 0; r < LANE_ROWS; ++r) top[r] = peak[r];
  UNROLL for (int i = 0; i < KEY_TILES * TILE_SUMS; ++i) top[ROW_SLOT(i)] = MATH(fmax)(top[ROW_SLOT(i)], scores[i]);
  float shrink[LANE_ROWS];
  UNROLL for (int r = 0; r < LANE_ROWS; ++r) {
    const float highest = across_row(top[r], true);
    top[r] = highest == -INFINITE ? 0 : highest;
    shrink[r] = quick_exp2(peak[r] - top[r]);
    peak[r] = highest;
    total[r] *= shrink[r];
  }
  UNROLL for (int i = 0; i < KEY_TILES * TILE_SUMS; ++i) {
    scores[i] = quick_exp2(scores[i] - top[ROW_SLOT(i)]);
    total[ROW_SLOT(i)] += scores[i];
  }
  UNROLL for (int i = 0; i < VALUE_TILES * TILE_SUMS; ++i) mixed[i] *= shrink[ROW_SLOT(i)];
}

INLINE void score_keys(float* scores, const LOCAL char* queries, const LOCAL char* stage) {
  UNROLL for (int i = 0; i < KEY_TILES * TILE_SUMS; ++i) scores[i] = 0;
  UNROLL_IF_SHORT for (int k = 0; k < KEY_SIZE; k += 16) {
    const Left left = load_left(queries, k / PANEL_DEPTH * QUERIES + TEAM * 16, k % PANEL_DEPTH);
    begin_products(scores, k == 0 ? KEY_TILES * TILE_SUMS : 0);
    multiply(scores, &left, 1, KEY_TILES, stage, k / PANEL_DEPTH * KEYS, k % PANEL_DEPTH, false);
  }
  commit_products();
}

INLINE void mix_values(float* mixed, const float* weights, const LOCAL char* values) {
  Left left[KEY_TILES];
  UNROLL for (int tile = 0; tile < KEY_TILES; ++tile) left[tile] = left_of_sums(weights + tile * TILE_SUMS);
  begin_products(mixed, VALUE_TILES * TILE_SUMS);
  UNROLL for (int tile = 0; tile < KEY_TILES; ++tile) {
    UNROLL for (int n = 0; n < VALUE_TILES; n += PANEL_TILES) {
      multiply(mixed + n * TILE_SUMS, left + tile, 1, LEAST(PANEL_TILES, VALUE_TILES - n),
               values + n / PANEL_TILES * KEYS * ROW_BYTES, 0, 16 * tile, true);
    }
  }
  commit_products();
  await_products(mixed, VALUE_TILES * TILE_SUMS);
}

// Through the queries' panels, so that the output is written a chunk at a time.
INLINE void write_rows(GLOBAL ELEMENT* out, int stride, int rows, LOCAL char* panels, const float* mixed,
                       const float* total, bool has_keys) {
  float inverse[LANE_ROWS];
  bool dropped[LANE_ROWS];
  UNROLL for (int r = 0; r < LANE_ROWS; ++r) {
    const float sum = across_row(total[r], false);
    inverse[r] = 1 / sum;
    dropped[r] = !has_keys || (GUARD >= 1 && sum == 0) || (GUARD == 2 && sum != sum);
  }
  synchronize();
  UNROLL for (int i = 0; i < VALUE_TILES * TILE_SUMS; ++i) {
    const int column = i / TILE_SUMS * 16 + sum_column(i % TILE_SUMS);
    const int line = i / TILE_SUMS / PANEL_TILES * QUERIES + TEAM * 16 + sum_row(i % TILE_SUMS);
    *(LOCAL ELEMENT*)(panels + panel_byte(line, column % PANEL_DEPTH)) =
        TO(ELEMENT)(dropped[ROW_SLOT(i)] ? 0 : mixed[i] * inverse[ROW_SLOT(i)]);
  }
  synchronize();
  for (int line = THREAD / 8; line < VALUE_PANELS * QUERIES; line += THREADS / 8) {
    const int column = line / QUERIES * PANEL_DEPTH + THREAD % 8 * CHUNK;
    if (line % QUERIES >= rows || column >= VALUE_SIZE) continue;
    const LOCAL char* from = panels + panel_byte(line, column % PANEL_DEPTH);
    GLOBAL ELEMENT* to = out + line % QUERIES * stride + column;
#if WHOLE_CHUNKS
    *(GLOBAL Chunk*)to = *(const LOCAL Chunk*)from;
#else
    for (int i = 0; i < LEAST(CHUNK, VALUE_SIZE - column); ++i) to[i] = ((const LOCAL ELEMENT*)from)[i];
#endif
  }
}

// For the query, the key and the value, the last of the strides is where their columns start.
KERNEL run(const GLOBAL ELEMENT* query, const GLOBAL ELEMENT* key, const GLOBAL ELEMENT* value,
           const GLOBAL float* key_bias, const GLOBAL ELEMENT* distance_bias, const GLOBAL ELEMENT* bias,
           const GLOBAL uchar* gate, GLOBAL ELEMENT* out, int queries, int keys, int heads, int sharing, STRIDES(query),
           STRIDES(key), STRIDES(value), STRIDES(bias), STRIDES(gate), int key_bias_batch, int reach, int causal,
           float scale, float fill) {
  SHARED_MEMORY(shared);
  LOCAL char* stages = shared + QUERY_BYTES;
  LOCAL float* biases = (LOCAL float*)(stages + 2 * STAGE_BYTES);
  const int blocks = CEIL_DIV(queries, QUERIES);
  const int first_query = BLOCK % blocks * QUERIES;
  const int slice = BLOCK / blocks % SLICES;
  const int head = BLOCK / blocks / SLICES % heads;
  const int batch = BLOCK / blocks / SLICES / heads;
  key += AT(key, head / sharing, 0, 1);
  value += AT(value, head / sharing, 0, 1) + slice * VALUE_SIZE;
  if (key_bias) key_bias += batch * key_bias_batch;

  await_inputs();
  fetch_heads(shared, query + AT(query, head, 0, 1), query_row, first_query, QUERIES, queries, KEY_SIZE);
  fetch_heads(stages, key, key_row, 0, KEYS, keys, KEY_SIZE);
  fetch_heads(stages + KEY_BYTES, value, value_row, 0, KEYS, keys, VALUE_SIZE);
  commit_copies();
  float next_bias = staged_bias(key_bias, THREAD, keys);

  // Future keys weigh nothing beside a first key that every query sees.
  const bool skips_future =
      GENERAL && causal && fill <= -1e30f && keys >= queries && !bias && (!key_bias || key_bias[0] == 0);
  const int end = skips_future ? LEAST(keys, first_query + QUERIES + keys - queries) : keys;

  float mixed[VALUE_TILES * TILE_SUMS];
  float peak[LANE_ROWS];
  float total[LANE_ROWS];
  UNROLL for (int i = 0; i < VALUE_TILES * TILE_SUMS; ++i) mixed[i] = 0;
  UNROLL for (int r = 0; r < LANE_ROWS; ++r) peak[r] = -INFINITE, total[r] = 0;

  for (int first = 0; first < end; first += KEYS) {
    const int turn = first / KEYS % 2;
    const LOCAL char* stage = stages + turn * STAGE_BYTES;
    LOCAL float* own_biases = biases + turn * KEYS;
    if (THREAD < KEYS) own_biases[THREAD] = GENERAL ? next_bias : in_units_of_ln2(next_bias);
    AWAIT_COPIES(0);
    publish_panels();
    synchronize();

    float scores[KEY_TILES * TILE_SUMS];
    if (PRODUCTS_IN_BACKGROUND) score_keys(scores, shared, stage);
    if (first + KEYS < end) {
      LOCAL char* next = stages + (1 - turn) * STAGE_BYTES;
      fetch_heads(next, key, key_row, first + KEYS, KEYS, keys, KEY_SIZE);
      fetch_heads(next + KEY_BYTES, value, value_row, first + KEYS, KEYS, keys, VALUE_SIZE);
      next_bias = staged_bias(key_bias, first + KEYS + THREAD, keys);
    }
    commit_copies();
    if (!PRODUCTS_IN_BACKGROUND) score_keys(scores, shared, stage);
    await_products(scores, KEY_TILES * TILE_SUMS);

    UNROLL for (int i = 0; i < KEY_TILES * TILE_SUMS; ++i) {
      const int column = i / TILE_SUMS * 16 + sum_column(i % TILE_SUMS);
#if GENERAL
      const int q = LEAST(first_query + TEAM * 16 + sum_row(i % TILE_SUMS), queries - 1);
      const int k = LEAST(first + column, keys - 1);
      float score = GATED && !gate[AT(gate, head, q, k)] ? 0 : scores[i] * scale;
      if (BY_DISTANCE) {
        const int distance = k - q < -reach ? -reach : LEAST(k - q, reach);
        score += FROM(ELEMENT)(distance_bias[head * (2 * reach + 1) + reach + distance]);
      }
      if (BIASED) score += FROM(ELEMENT)(bias[AT(bias, head, q, k)]);
      score += causal && k > q + keys - queries ? fill : own_biases[column];
      scores[i] = first + column < keys ? in_units_of_ln2(score) : -INFINITE;
#else
      scores[i] = scores[i] * (scale * LOG2_E) + own_biases[column];
#endif
    }
    weigh(scores, peak, total, mixed);
    mix_values(mixed, scores, stage + KEY_BYTES);
  }
  AWAIT_COPIES(0);
  write_rows(out + (((batch * queries + first_query) * heads + head) * SLICES + slice) * VALUE_SIZE,
             heads * SLICES * VALUE_SIZE, queries - first_query, shared, mixed, total, keys > 0);
}
