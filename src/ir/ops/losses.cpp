// Each takes scores [N, C, ...], labels [N, ...] and, optionally, the classes' weights [C].
#include <limits>

#include "ir/builder.h"
#include "ir/ops/families.h"
#include "ir/ops/support.h"

namespace burnish::ops {
namespace {

constexpr int64_t kIgnoreNothing = std::numeric_limits<int64_t>::min();

Types infer_loss(const TypeQuery& query) {
  const TensorType& scores = query.inputs[0];
  const TensorType& labels = query.inputs[1];
  const std::string& reduction = query.attributes.string("reduction");
  if (reduction != "none" && reduction != "sum" && reduction != "mean") {
    fail("expected reduction to be 'none', 'sum' or 'mean', got '{}'", reduction);
  }
  expect_floating(scores);
  if (is_floating(labels.dtype)) fail("expected integer labels, got {}", labels);
  if (scores.rank() < 2) fail("expected scores of rank 2 or more, got {}", scores);
  expect_rank(labels, scores.rank() - 1);
  for (int64_t axis = 0; axis < labels.rank(); ++axis) {
    expect_same_size(labels.dim(axis), scores.dim(axis == 0 ? 0 : axis + 1), "the number of labels");
  }
  if (const TensorType& weights = query.inputs[2]; weights.present()) {
    expect_rank(weights, 1);
    expect_same_size(weights.dim(0), scores.dim(1), "the number of classes");
  }
  return {{scores.dtype, reduction == "none" ? labels.dims() : Shape()}};
}

void run_likelihood_loss(const Invocation& call) {
  const TensorView& scores = call.inputs[0];
  const std::string& reduction = call.attributes.string("reduction");
  const int64_t ignored = call.attributes.integer("ignore_index");
  const int64_t classes = scores.shape[1];
  const int64_t inner = scores.shape.count(2, scores.shape.rank());
  const Line<double> output{call.outputs[0], 0, 1};
  double total = 0;
  double total_weight = 0;
  Line<int64_t>{call.inputs[1], 0, 1}.for_each(call.inputs[1].count(), [&](int64_t i, int64_t label) {
    double loss = 0;
    if (label != ignored) {
      if (label < 0 || label >= classes) fail("the label {} is out of range for {} classes", label, classes);
      const double weight = call.inputs[2].present() ? call.inputs[2].real_at(label) : 1;
      loss = -weight * scores.real_at((i / inner * classes + label) * inner + i % inner);
      total_weight += weight;
    }
    total += loss;
    if (reduction == "none") output.store(i, loss);
  });
  if (reduction != "none") output.store(0, reduction == "mean" ? total / total_weight : total);
}

// The second output is the logarithms of the probabilities.
Types infer_cross_entropy(const TypeQuery& query) { return {infer_loss(query)[0], query.inputs[0]}; }

Values decompose_cross_entropy(Builder& b, const Attributes& attributes, const Values& inputs) {
  const ValueId logarithms = b.op("LogSoftmax", {inputs[0]}, {{"axis", 1}});
  return {b.op("NegativeLogLikelihoodLoss", {logarithms, inputs[1], inputs[2]}, attributes), logarithms};
}

}  // namespace

std::vector<Operator> losses() {
  const Attributes attributes{{"ignore_index", kIgnoreNothing}, {"reduction", "mean"}};
  return {
      {.name = "NegativeLogLikelihoodLoss",
       .min_inputs = 2,
       .max_inputs = 3,
       .attributes = attributes,
       .infer = infer_loss,
       .reference = run_likelihood_loss},
      {.name = "SoftmaxCrossEntropyLoss",
       .min_inputs = 2,
       .max_inputs = 3,
       .attributes = attributes,
       .infer = infer_cross_entropy,
       .decompose = decompose_cross_entropy,
       .since = 12},
  };
}

}  // namespace burnish::ops
