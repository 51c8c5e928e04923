#include "compiler/math_kernels.h"

#include "runtime/cpu/matmul.h"
#include "runtime/cpu/noise.h"
#include "runtime/cpu/quantized.h"
#include "runtime/cpu/reductions.h"

namespace burnish {
namespace {

// Absent for what is not a constant.
Tensor elements_of(const Graph& graph, ValueId value) {
  const ConstantPtr constant = graph.constant(value);
  return constant ? constant->materialize() : Tensor();
}

std::unique_ptr<Kernel> make_product(const Graph& graph, const Node& node, Isa isa) {
  if (graph.type(node.inputs[1]).dtype != DType::kFloat32) return nullptr;
  const Attributes& attributes = node.attributes;
  cpu::MatMulSettings settings;
  if (!node.is("MatMul")) settings.transposed = {attributes.integer("transA") != 0, attributes.integer("transB") != 0};
  if (node.is("Gemm")) settings = {settings.transposed, attributes.real("alpha"), attributes.real("beta")};
  return cpu::make_matmul(isa, settings, elements_of(graph, node.inputs[1]));
}

std::unique_ptr<Kernel> make_integer_product(const Graph& graph, const Node& node, Isa isa) {
  const TensorType& right = graph.type(node.inputs[1]);
  const auto fits = [&](size_t side) {
    const DType dtype = graph.type(node.inputs[side]).dtype;
    const TensorType& zero = graph.type(node.input(side + 2));
    if (dtype != DType::kUint8 && dtype != DType::kInt8) return false;
    if (!zero.present()) return true;
    if (zero.dtype != dtype || !zero.shape || zero.rank() > 1) return false;
    return element_count(zero.dims()) == 1 ||
           (side == 1 && right.shape && right.rank() >= 2 && zero.dim(0) == right.dim(-1));
  };
  if (!fits(0) || !fits(1)) return nullptr;
  const Tensor zero_points = elements_of(graph, node.input(3));
  const bool settled = right.shape && right.rank() > 0 && (node.input(3) == ValueId::kNone || zero_points.present());
  return cpu::make_integer_matmul(isa, settled ? elements_of(graph, node.inputs[1]) : Tensor(), zero_points);
}

// With a seed, the numbers must be the reference's.
std::unique_ptr<Kernel> make_noise(const Graph& graph, const Node& node, Isa isa) {
  if (graph.type(node.output()).dtype != DType::kFloat32 ||
      node.attributes.real("seed") != node.definition->attributes.real("seed"))
    return nullptr;
  return cpu::make_normal_noise(isa, node.attributes.real("mean"), node.attributes.real("scale"));
}

std::unique_ptr<Kernel> make_reduction(const Node& node, Isa isa) {
  using enum cpu::Fold;
  using enum cpu::Finish;
  if (node.is("ReduceSum")) return cpu::make_reduction(isa, node, kSum, kNone);
  if (node.is("ReduceMean")) return cpu::make_reduction(isa, node, kSum, kMean);
  if (node.is("ReduceMax")) return cpu::make_reduction(isa, node, kMaximum, kNone);
  if (node.is("ReduceMin")) return cpu::make_reduction(isa, node, kMinimum, kNone);
  if (node.is("ReduceSumSquare")) return cpu::make_reduction(isa, node, kSumOfSquares, kNone);
  return node.is("ReduceL2") ? cpu::make_reduction(isa, node, kSumOfSquares, kRoot) : nullptr;
}

}  // namespace

std::unique_ptr<Kernel> make_math_kernel(const Graph& graph, const Node& node, Isa isa) {
  if (node.is("MatMulInteger")) return make_integer_product(graph, node, isa);
  if (node.is("RandomNormal") || node.is("RandomNormalLike")) return make_noise(graph, node, isa);
  if (graph.type(node.input(0)).dtype != DType::kFloat32) return nullptr;
  if (node.is("MatMul") || node.is("TransposedMatMul") || node.is("Gemm")) return make_product(graph, node, isa);
  if (node.is("Softmax") || node.is("LogSoftmax")) {
    return cpu::make_softmax(isa, node.attributes.integer("axis"), node.is("LogSoftmax"));
  }
  if (node.is("DynamicQuantizeLinear") && node.outputs.size() == 3)
    return cpu::make_dynamic_quantize(isa, *node.definition);
  return make_reduction(node, isa);
}

}  // namespace burnish
