// These have no reference: choosing which block to run is the job of whatever runs the graph.
#include "ir/ops/families.h"
#include "ir/ops/support.h"

namespace burnish::ops {
namespace {

TensorType either(const TensorType& a, const TensorType& b) {
  expect_same_dtype(a, b);
  if (!a.shape || !b.shape || a.rank() != b.rank()) return {a.dtype};
  Shape shape;
  for (int64_t axis = 0; axis < a.rank(); ++axis) {
    shape.push_back(a.dim(axis) == b.dim(axis) ? a.dim(axis) : Dim::unknown());
  }
  return {a.dtype, shape};
}

// The blocks are then_branch and else_branch, in that order.
Types infer_if(const TypeQuery& query) {
  const TensorType& condition = query.inputs[0];
  if (condition.dtype != DType::kBool) fail("expected a boolean condition, got {}", condition);
  if (condition.shape) expect_same_size(element_count(*condition.shape), 1, "the size of the condition");
  const auto branches = query.block_outputs;
  if (branches.size() != 2 || branches[0].size() != branches[1].size()) {
    fail("expected two branches with the same number of outputs");
  }
  Types outputs;
  for (size_t i = 0; i < branches[0].size(); ++i) outputs.push_back(either(branches[0][i], branches[1][i]));
  return outputs;
}

}  // namespace

std::vector<Operator> control_flow() { return {{.name = "If", .infer = infer_if}}; }

}  // namespace burnish::ops
