#include "ir/evaluator.h"

#include <algorithm>

#include "base/error.h"
#include "base/interrupt.h"
#include "ir/builder.h"

namespace burnish {
namespace {

std::vector<Tensor> run_decomposition(const Node& node, const std::vector<Tensor>& inputs) {
  const std::vector<TensorView> views(inputs.begin(), inputs.end());
  std::vector<TensorView> outputs(node.outputs.size());
  infer_extents(*node.definition, node.attributes, views, outputs);  // For its checks.
  Builder builder;
  builder.set_origin(std::make_shared<const Origin>());  // A size inside may depend on data.
  Values arguments;
  for (const Tensor& input : inputs) {
    arguments.push_back(input.present() ? builder.constant(Constant::of(input)) : ValueId::kNone);
  }
  const Values results = node.definition->decompose(builder, node.attributes, arguments);
  for (size_t position = 0; position < node.outputs.size(); ++position) {
    builder.output(std::to_string(position), position < results.size() ? results[position] : ValueId::kNone);
  }
  return evaluate(builder.finish(), {});
}

std::vector<Tensor> run_reference(const Node& node, const std::vector<Tensor>& inputs) {
  const std::vector<TensorView> input_views(inputs.begin(), inputs.end());
  std::vector<TensorView> output_views(node.outputs.size());
  infer_extents(*node.definition, node.attributes, input_views, output_views);
  std::vector<Tensor> outputs;
  for (TensorView& view : output_views) view = outputs.emplace_back(Tensor::allocate(view.dtype, view.shape));
  if (std::ranges::any_of(outputs, [](const Tensor& output) { return output.count() > 0; })) {
    node.definition->reference({node.attributes, input_views, output_views});
  }
  return outputs;
}

class Evaluation {
 public:
  explicit Evaluation(const Graph& graph) : graph_(graph), tensors_(graph.values.size()) {}

  std::vector<Tensor> run(const Block& block, std::span<const Tensor> inputs) {
    if (inputs.size() != block.inputs.size()) fail("expected {} inputs, got {}", block.inputs.size(), inputs.size());
    store(block.inputs, inputs);
    std::vector<const Node*> last_reader(tensors_.size());
    for (const Node& node : block.nodes) {
      for (const ValueId output : node.outputs) {
        if (output != ValueId::kNone) last_reader[index_of(output)] = &node;
      }
      // Only this block's own values are tracked: an enclosing block may still need its others.
      for_each_use(node, [&](ValueId value) {
        if (last_reader[index_of(value)] != nullptr) last_reader[index_of(value)] = &node;
      });
    }
    for (const ValueId output : block.outputs) last_reader[index_of(output)] = nullptr;
    for (const Node& node : block.nodes) {
      check_interrupt();
      store(node.outputs, with_context(to_string(node), [&] { return run(node); }));
      for_each_use(node, [&](ValueId value) {
        if (last_reader[index_of(value)] == &node) tensors_[index_of(value)] = {};
      });
    }
    return load(block.outputs);
  }

 private:
  std::vector<Tensor> run(const Node& node) {
    std::vector<Tensor> inputs = load(node.inputs);
    if (node.definition == nullptr || node.definition->run_blocks == nullptr) return evaluate(node, std::move(inputs));
    Types output_types;
    for (const ValueId output : node.outputs) output_types.push_back(graph_.type(output));
    const auto run_block = [&](size_t block, std::span<const Tensor> arguments) {
      if (block >= node.blocks.size()) fail("a subgraph is missing");
      return run(node.blocks[block], arguments);
    };
    return node.definition->run_blocks({node.attributes, inputs, output_types, run_block});
  }

  std::vector<Tensor> load(const Values& values) const {
    std::vector<Tensor> tensors;
    for (const ValueId value : values) {
      if (const ConstantPtr constant = graph_.constant(value)) {
        tensors.push_back(constant->materialize());
      } else {
        tensors.push_back(value == ValueId::kNone ? Tensor() : tensors_[index_of(value)]);
      }
    }
    return tensors;
  }

  void store(const Values& values, std::span<const Tensor> tensors) {
    if (tensors.size() < values.size()) fail("expected {} values, got {}", values.size(), tensors.size());
    for (size_t position = 0; position < values.size(); ++position) {
      if (values[position] != ValueId::kNone) tensors_[index_of(values[position])] = tensors[position];
    }
  }

  const Graph& graph_;
  std::vector<Tensor> tensors_;
};

}  // namespace

std::vector<Tensor> evaluate(const Graph& graph, std::span<const Tensor> inputs) {
  return Evaluation(graph).run(graph.body, inputs);
}

std::vector<Tensor> evaluate(const Node& node, std::vector<Tensor> inputs) {
  const Operator* definition = node.definition;
  if (definition == nullptr || (definition->reference == nullptr && !definition->large())) {
    fail("the evaluator does not implement this operator");
  }
  inputs.resize(definition->padded_input_count(inputs.size()));
  return definition->large() ? run_decomposition(node, inputs) : run_reference(node, inputs);
}

}  // namespace burnish
