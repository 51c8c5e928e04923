#include "workflow/verify/examinee.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/interrupt.h"
#include "ir/dead_code.h"
#include "ir/rewriter.h"
#include "measure/comparison.h"
#include "passes/outputs.h"
#include "passes/settle_randomness.h"

namespace burnish {
namespace {

// Bounds the memory that one pair of calls takes.
constexpr size_t kValuesAtOnce = 128;

/// A value that both graphs have.
struct SharedValue {
  ValueId in_expected;
  ValueId in_actual;
};

Mismatch mismatch_at(const Graph& graph, ValueId value, const std::string& name, const Tensor& expected,
                     const Tensor& actual) {
  const Difference difference = compare(expected, actual);
  const Node* node = Usage(graph).producer(value);
  Mismatch mismatch{
      .message = text("'{}'{} {}", name, node != nullptr ? text(", from {},", *node) : "", difference.description),
      .value = name};
  if (node != nullptr) {
    mismatch.node = node->scope;
    mismatch.op = node->op;
  }
  if (difference.index) {
    mismatch.index = place_of(expected.shape, *difference.index);
    mismatch.expected = expected.real_at(*difference.index);
    mismatch.actual = actual.real_at(*difference.index);
  }
  return mismatch;
}

// What the top-level nodes make, by name. kNone for a name that several have.
std::map<std::string, ValueId> named_values(const Graph& graph) {
  std::map<std::string, ValueId> values;
  for (const Node& node : graph.body.nodes) {
    for (const ValueId value : node.outputs) {
      if (value == ValueId::kNone || graph[value].name.empty() || !is_real(graph.type(value).dtype)) continue;
      if (!values.emplace(graph[value].name, value).second) values[graph[value].name] = ValueId::kNone;
    }
  }
  return values;
}

// Of those that lead to `output`, in the order that `actual` computes them.
std::vector<SharedValue> shared_values(const Graph& expected, const Graph& actual, const std::string& output) {
  const size_t position = signature_of(actual).output_index(output);
  const std::map<std::string, ValueId> theirs = named_values(expected);
  std::vector<SharedValue> shared;
  for (const auto& [name, value] : named_values(select_outputs(actual, {&position, 1}))) {
    const auto other = theirs.find(name);
    if (value != ValueId::kNone && other != theirs.end() && other->second != ValueId::kNone)
      shared.push_back({other->second, value});
  }
  std::ranges::sort(shared, {}, &SharedValue::in_actual);  // A value is numbered as its node is added.
  return shared;
}

std::vector<Tensor> tap(const Examinee& model, std::span<const SharedValue> values, ValueId SharedValue::* side,
                        const Batch& inputs) {
  Graph graph = model.graph();
  graph.body.outputs.clear();
  graph.output_names.clear();
  for (const SharedValue& value : values) {
    graph.body.outputs.push_back(value.*side);
    graph.output_names.push_back(text("burnish.tap.{}", graph.output_names.size()));
  }
  remove_dead_code(graph);
  return model.open(graph)->run(model.share_of(inputs));
}

}  // namespace

Examinee::Examinee(const Venue& venue, std::string part)
    : venue_(venue),
      part_(std::move(part)),
      source_(venue.source_of(part_)),
      graph_(venue.part(part_).graph),
      is_random_(has_randomness(graph_)) {
  if (is_random_) graph_ = settle_randomness(graph_);
  runner_ = is_random_ ? open(graph_) : venue.open(part_);
}

Batch Examinee::share_of(const Batch& inputs) const {
  Batch share = inputs;
  std::erase_if(share, [&](const NamedTensor& input) {
    return std::ranges::count(runner().signature().inputs, input.name, &Port::name) == 0;
  });
  return share;
}

std::unique_ptr<Runner> Examinee::open(const Graph& graph) const { return venue_.open(part_, graph); }

double Examinee::noise_floor(const std::string& output, std::span<const NoiseFloor::Inputs> batches) {
  if (noise_floors_.empty())
    noise_floors_ = NoiseFloor(graph_, [this](const Graph& nudged) { return open(nudged); }).over(batches);
  return noise_floors_[signature_of(graph_).output_index(output)];
}

Mismatch mismatch_at_output(const Graph& graph, const std::string& output, const Tensor& expected,
                            const Tensor& actual) {
  Mismatch mismatch =
      mismatch_at(graph, graph.body.outputs[signature_of(graph).output_index(output)], output, expected, actual);
  mismatch.message = "the output " + mismatch.message;
  mismatch.output = output;
  return mismatch;
}

std::optional<Mismatch> first_inner_mismatch(const Examinee& expected, const Examinee& actual, const Batch& inputs,
                                             const std::string& output, double tolerance) {
  const std::vector<SharedValue> shared = shared_values(expected.graph(), actual.graph(), output);
  for (size_t first = 0; first < shared.size(); first += kValuesAtOnce) {
    check_interrupt();
    const auto some = std::span(shared).subspan(first, std::min(kValuesAtOnce, shared.size() - first));
    const std::vector<Tensor> wanted = tap(expected, some, &SharedValue::in_expected, inputs);
    const std::vector<Tensor> found = tap(actual, some, &SharedValue::in_actual, inputs);
    for (size_t index = 0; index < some.size(); ++index) {
      // A rewrite may have left a name on the same numbers in another type or layout.
      const bool comparable =
          wanted[index].dtype == found[index].dtype &&
          (wanted[index].shape == found[index].shape || wanted[index].count() != found[index].count());
      if (!comparable || compare(wanted[index], found[index]).error <= tolerance) continue;
      const ValueId value = some[index].in_actual;
      return mismatch_at(actual.graph(), value, actual.graph()[value].name, wanted[index], found[index]);
    }
  }
  return std::nullopt;
}

}  // namespace burnish
