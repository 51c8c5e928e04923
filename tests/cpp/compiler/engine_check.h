#pragma once

// Builds small random graphs, and compares the engine with the reference evaluator on them.
#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <random>

#include "compiler/compiled_graph.h"
#include "ir/builder.h"
#include "ir/evaluator.h"
#include "passes/outputs.h"
#include "runtime/context.h"
#include "support/tensors.h"

namespace burnish {

inline const Dim kBatch = Dim::symbol("batch");
inline const Dim kLength = Dim::symbol("length");

class RandomGraph : public Builder {
 public:
  Tensor floats(const Extents& shape, float deviation = 1, float mean = 0) {
    Tensor tensor = Tensor::allocate(DType::kFloat32, shape);
    std::normal_distribution<float> normal;
    for (float& value : tensor.elements<float>()) value = normal(random_) * deviation + mean;
    return tensor;
  }

  Tensor ids(const Extents& shape, int64_t count) {
    Tensor tensor = Tensor::allocate(DType::kInt64, shape);
    for (int64_t& value : tensor.elements<int64_t>()) value = between(0, count - 1);
    return tensor;
  }

  int64_t between(int64_t least, int64_t most) { return std::uniform_int_distribution(least, most)(random_); }

  ValueId weight(const Extents& shape, float deviation = 1, float mean = 0) {
    return constant(Constant::of(floats(shape, deviation, mean)));
  }

  ValueId linear(ValueId x, int64_t width, bool biased = true) {
    const int64_t depth = type(x).fixed(-1);
    const ValueId matrix = weight({width, depth}, 1 / std::sqrt(static_cast<float>(depth)));
    return op("Linear", {x, matrix, biased ? weight({width}, 0.3F) : ValueId::kNone});
  }

  ValueId norm(ValueId x) {
    const int64_t width = type(x).fixed(-1);
    return op("LayerNorm", {x, weight({width}, 0.2F, 1), weight({width}, 0.2F)}, {{"epsilon", 1e-3F}});
  }

 private:
  std::mt19937 random_{7};
};

/// One row of the mask from each string of digits.
inline Tensor mask_of(const std::vector<std::string>& rows) {
  std::vector<int64_t> values;
  for (const std::string& row : rows) {
    for (const char digit : row) values.push_back(digit - '0');
  }
  return Tensor::of({std::ssize(rows), std::ssize(rows.front())}, values);
}

class Engine {
 public:
  explicit Engine(const Graph& graph, Isa isa = best_isa(), bool fuse = true)
      : graph_(graph), compiled_(graph, isa, fuse, pool_), outputs_(graph.output_names.size()) {
    std::iota(outputs_.begin(), outputs_.end(), 0);
  }

  CompiledGraph::Choice choose(const std::vector<Tensor>& inputs) {
    views_.assign(inputs.begin(), inputs.end());
    return compiled_.choose(outputs_, views_);
  }

  std::vector<Tensor> run(const std::vector<Tensor>& inputs) {
    const auto [plan, kept_rows] = choose(inputs);
    return context_.run(plan, views_, kept_rows, pool_, nullptr);
  }

  int64_t count_steps(const std::vector<Tensor>& inputs, std::string_view label) {
    return std::ranges::count(choose(inputs).plan.steps, label, &Plan::Step::label);
  }

  /// To 1e-5 of each output's largest value: a sum of a thousand fp32 terms is good to about 2e-6 of its size.
  void expect_right(const std::vector<Tensor>& inputs) {
    EXPECT_TRUE(matches(run(inputs), evaluate(graph_, inputs), 1e-5)) << "on " << to_string(inputs[0].shape);
  }

 private:
  Graph graph_;
  ThreadPool pool_{3};
  CompiledGraph compiled_;
  Context context_;
  std::vector<size_t> outputs_;
  std::vector<TensorView> views_;
};

}  // namespace burnish
