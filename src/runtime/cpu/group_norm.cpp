// Each piece of a tensor gives its channels' means and spreads, those are merged by group, and the pieces are rescaled.
#include "runtime/cpu/group_norm.h"

#include <array>
#include <cmath>

#include "runtime/cpu/operands.h"

namespace burnish::cpu {
namespace {

// A piece is read twice, so it must stay in cache; and float32 sums are good over this many rows.
constexpr int64_t kPieceRows = 64;
// A run of one channel is swept as rows of this many.
constexpr int64_t kRunWidth = 64;

struct Moments {
  double count = 0;
  double mean = 0;
  /// About the mean.
  double squares = 0;

  /// From sums about a centre that is near the mean, so that nothing cancels.
  static Moments about(double centre, double count, double sum, double squares) {
    return {count, centre + sum / count, squares - sum * sum / count};
  }

  void merge(const Moments& other) {
    const double gap = other.mean - mean;
    const double share = other.count / (count + other.count);
    squares += other.squares + gap * gap * count * share;
    mean += gap * share;
    count += other.count;
  }
};

class GroupNorm : public Kernel {
 public:
  GroupNorm(Isa isa, int64_t groups, float epsilon)
      : routines_(group_norm_routines(isa)), groups_(groups), epsilon_(epsilon) {}

 protected:
  /// Leaves each column's mean in `centres`, and its sums about that in the two arrays that follow.
  void measure(const NormRows& block, float* centres) const {
    float* const sums = centres + block.width;
    float* const squares = sums + block.width;
    std::fill_n(centres, 3 * block.width, 0.0F);
    routines_.add_moments(block, centres, sums, squares);
    for (int64_t i = 0; i < block.width; ++i) centres[i] = sums[i] / static_cast<float>(block.rows);
    std::fill_n(sums, 2 * block.width, 0.0F);
    routines_.add_moments(block, centres, sums, squares);
  }

  static Moments moments_of(const NormRows& block, const float* measured, int64_t column) {
    return Moments::about(measured[column], static_cast<double>(block.rows), measured[block.width + column],
                          measured[2 * block.width + column]);
  }

  double inverse_deviation(const Moments& moments) const {
    return 1 / std::sqrt(std::max(moments.squares, 0.0) / moments.count + epsilon_);
  }

  const GroupNormRoutines& routines_;
  int64_t groups_;
  float epsilon_;
};

class ChannelsFirst : public GroupNorm {
 public:
  using GroupNorm::GroupNorm;

  void run(const KernelCall& call) const override {
    const Extents& shape = call.inputs[0].shape;
    const int64_t run = shape.count(2, shape.rank());
    const int64_t members = shape[1] / groups_;
    call.pool.parallel_for(shape[0] * groups_, [&](int64_t task, int) {
      const float* const input = floats(call.inputs[0]) + task * members * run;
      std::array<float, 3 * kRunWidth> columns;
      Moments moments;
      for_each_block(input, members * run, [&](const NormRows& block) {
        measure(block, columns.data());
        for (int64_t i = 0; i < block.width; ++i) moments.merge(moments_of(block, columns.data(), i));
      });
      for (int64_t member = 0; member < members; ++member) {
        const int64_t channel = task % groups_ * members + member;
        std::fill_n(&columns[0], kRunWidth, moments.mean);
        std::fill_n(&columns[kRunWidth], kRunWidth, inverse_deviation(moments) * floats(call.inputs[1])[channel]);
        std::fill_n(&columns[2 * kRunWidth], kRunWidth, floats(call.inputs[2])[channel]);
        for_each_block(input + member * run, run, [&](const NormRows& block) {
          float* const output = floats(call.outputs[0]) + (block.input - floats(call.inputs[0]));
          routines_.rescale(block, &columns[0], &columns[kRunWidth], &columns[2 * kRunWidth], output);
        });
      }
    });
  }

 private:
  static void for_each_block(const float* input, int64_t count, FunctionRef<void(const NormRows&)> visit) {
    const int64_t rows = count / kRunWidth;
    for (int64_t row = 0; row < rows; row += kPieceRows) {
      visit({input + row * kRunWidth, std::min(kPieceRows, rows - row), kRunWidth});
    }
    if (count % kRunWidth != 0) visit({input + rows * kRunWidth, 1, count % kRunWidth});
  }
};

class ChannelsLast : public GroupNorm {
 public:
  using GroupNorm::GroupNorm;

  int64_t workspace_bytes(const KernelCall& call) const override {
    const Pieces pieces(call);
    return pieces.count * 3 * pieces.channels * int64_t{sizeof(float)};
  }

  void run(const KernelCall& call) const override {
    const Pieces pieces(call);
    const int64_t channels = pieces.channels;
    const int64_t members = channels / groups_;
    const auto columns_of = [&](int64_t piece) {
      return reinterpret_cast<float*>(call.workspace) + piece * 3 * channels;
    };
    call.pool.parallel_for(pieces.count, [&](int64_t piece, int) { measure(pieces[piece], columns_of(piece)); });
    // A sample's first piece then holds the means and factors of all its pieces.
    call.pool.parallel_for(call.inputs[0].shape[0] * groups_, [&](int64_t task, int) {
      const int64_t first_piece = task / groups_ * pieces.per_sample;
      const int64_t first = task % groups_ * members;
      Moments moments;
      for (int64_t piece = first_piece; piece < first_piece + pieces.per_sample; ++piece) {
        for (int64_t i = first; i < first + members; ++i)
          moments.merge(moments_of(pieces[piece], columns_of(piece), i));
      }
      for (int64_t i = first; i < first + members; ++i) {
        columns_of(first_piece)[i] = static_cast<float>(moments.mean);
        columns_of(first_piece)[channels + i] =
            static_cast<float>(inverse_deviation(moments) * floats(call.inputs[1])[i]);
      }
    });
    call.pool.parallel_for(pieces.count, [&](int64_t piece, int) {
      const float* const means = columns_of(piece / pieces.per_sample * pieces.per_sample);
      float* const output = floats(call.outputs[0]) + (pieces[piece].input - pieces.input);
      routines_.rescale(pieces[piece], means, means + channels, floats(call.inputs[2]), output);
    });
  }

 private:
  struct Pieces {
    explicit Pieces(const KernelCall& call)
        : input(floats(call.inputs[0])),
          channels(call.inputs[0].shape.back()),
          positions(row_count(call.inputs[0]) / call.inputs[0].shape[0]),
          per_sample(ceil_div(positions, kPieceRows)),
          count(per_sample * call.inputs[0].shape[0]) {}

    NormRows operator[](int64_t piece) const {
      const int64_t row = piece % per_sample * kPieceRows;
      return {input + (piece / per_sample * positions + row) * channels, std::min(kPieceRows, positions - row),
              channels};
    }

    const float* input;
    int64_t channels;
    int64_t positions;
    int64_t per_sample;
    int64_t count;
  };
};

}  // namespace

std::unique_ptr<Kernel> make_group_norm(Isa isa, int64_t groups, float epsilon, bool channels_last) {
  if (channels_last) return std::make_unique<ChannelsLast>(isa, groups, epsilon);
  return std::make_unique<ChannelsFirst>(isa, groups, epsilon);
}

}  // namespace burnish::cpu
