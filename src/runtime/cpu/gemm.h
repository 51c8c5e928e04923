#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runtime/cpu/narrow/row_encoder.h"

namespace burnish::cpu {

/// All are in panels. Only integers have scales, and perhaps zero points.
struct GemmMatrix {
  Tensor weights;
  Tensor scales;
  Tensor zero_points;
};

struct GemmSettings {
  std::vector<GemmMatrix> matrices;
  /// kFloat32, kFloat16, kBFloat16, kUint8 or kUint4. For rows of integers, `reads` has the bits of each weight.
  DType weight_type = DType::kFloat32;
  /// Of the input. Where it is plain floats, narrow weights are widened a piece at a time.
  RowLayout reads;
  Activation activation = Activation::kNone;
  /// Where set, the one output is encoded, in whole blocks, and there is no residual.
  std::optional<RowEncoder> writes;
  /// Where set, there are two matrices of one shape, and one output: activation(the first's) times the second's. There
  /// is no residual.
  bool gated = false;
};

/// PackedGemm's operands: x, residual?, and then these for each matrix.
enum GemmOperand : uint8_t { kGemmBias, kGemmWeights, kGemmScales, kGemmZeroPoints, kOperandsPerMatrix };
constexpr size_t kFirstMatrixOperand = 2;

/// The most columns that a task holds until it can encode them.
constexpr int64_t kMostEncodedColumns = 256;

/// `following` is the GEMM that runs next, whose weights this one starts to fetch as it ends.
std::unique_ptr<Kernel> make_gemm(Isa isa, GemmSettings settings, GemmSettings following);

}  // namespace burnish::cpu
