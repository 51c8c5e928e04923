#include "passes/edit/decoders.h"

#include <algorithm>

#include "ir/ops/ort_grouped_attention.h"
#include "ir/ops/ort_quantized.h"
#include "ir/rewriter.h"
#include "passes/edit/ports.h"

namespace burnish {
namespace {

constexpr ValueId kNone = ValueId::kNone;
constexpr std::string_view kGroupedAttention = "com.microsoft.GroupQueryAttention";

bool have_equal_bytes(const ConstantPtr& a, const ConstantPtr& b) {
  if (!a || !b || a->dtype() != b->dtype() || a->size_bytes() != b->size_bytes()) return false;
  const Tensor first = a->materialize();
  return std::equal(first.bytes(), first.bytes() + first.size_bytes(), b->materialize().bytes());
}

// Through the nodes that only lay it out anew.
ValueId stored_form(const Usage& usage, ValueId value) {
  const Node* maker = usage.producer(value);
  return maker != nullptr && (maker->is("Transpose") || maker->is("Reshape")) ? stored_form(usage, maker->inputs[0])
                                                                              : value;
}

const Node* token_look_up(const Graph& graph, const Usage& usage) {
  for (const ValueId input : graph.body.inputs) {
    if (graph[input].name != "input_ids") continue;
    for (const Node* reader : usage.readers(input)) {
      if ((reader->is("Gather") || reader->is(ops::kGatherBlockQuantized)) && graph.constant(reader->inputs[0]))
        return reader;
    }
  }
  return nullptr;
}

bool tie_floats(Rewriter& b, const Node& head, const Node& look_up) {
  const ConstantPtr table = b.source().constant(look_up.inputs[0]);
  if (table->shape().rank() != 2 || !have_equal_bytes(Constant::transposed(table), b.source().constant(head.inputs[1])))
    return false;
  const ValueId weights = b.op("Transpose", {b.mapped(look_up.inputs[0])}, {{"perm", Integers{1, 0}}});
  b.replace(head.output(), b.op("MatMul", {b.mapped(head.inputs[0]), weights}));
  return true;
}

bool tie_integers(Rewriter& b, const Node& look_up, const Node& head) {
  Values inputs = b.mapped(look_up.inputs);
  for (const auto& [own, heads] : {std::pair<size_t, size_t>(0, 1), {2, 2}, {3, 3}}) {
    const ConstantPtr constant = b.source().constant(look_up.input(own));
    if (!have_equal_bytes(constant, b.source().constant(head.input(heads)))) {
      if (own == 0) return false;
      continue;
    }
    inputs[own] = b.op(
        "Reshape", {b.mapped(head.inputs[heads]), b.integers({constant->shape().begin(), constant->shape().end()})});
  }
  b.replace(look_up.output(), b.op(look_up.op, inputs, look_up.attributes));
  return true;
}

bool is_rotary_table(const Usage& usage, ValueId value) {
  return value != kNone && std::ranges::any_of(usage.readers(value), [&](const Node* reader) {
           if (reader->is(kGroupedAttention)) return reader->input(ops::grouped_attention::kCos) == value;
           return reader->op.ends_with("RotaryEmbedding") && reader->input(0) != value && reader->input(2) == value;
         });
}

ValueId attend_to_segments(Builder& b, const Values& rows, ValueId bounds, const Attributes& attributes) {
  const ValueId tokens = b.integers({1});
  const TensorType result{b.type(rows[2]).dtype, Shape(3, Dim::unknown())};
  const Types arguments = {{DType::kInt64, Shape{}}, {DType::kBool, Shape{}}, result};
  Block body = b.block("body", arguments, [&](const Values& turn) {
    const ValueId place = b.op("Reshape", {turn[0], b.integers({1})});
    const ValueId first = b.op("Gather", {bounds, place});
    const ValueId end = b.op("Gather", {bounds, b.op("Add", {place, b.integers({1})})});
    Values segment = rows;
    for (ValueId& operand : segment) operand = b.op("Slice", {operand, first, end, tokens});
    const Values attended = b.node(*find_operator("com.microsoft.MultiHeadAttention"), segment, attributes, {}, 1);
    return Values{turn[1], b.op("Concat", {turn[2], attended[0]}, {{"axis", 1}})};
  });
  const ValueId count = b.op("Sub", {b.op("Size", {bounds}), b.scalar(1, DType::kInt64)});
  const ValueId none = b.op("Slice", {rows[2], b.integers({0}), b.integers({0}), tokens});
  return b.node(*find_operator("Loop"), {count, b.scalar(1, DType::kBool), none}, {}, {std::move(body)}, 1).front();
}

}  // namespace

const Node* output_product(const Graph& graph) {
  const size_t position = std::ranges::find(graph.output_names, "logits") - graph.output_names.begin();
  if (position == graph.output_names.size()) return nullptr;
  const Usage usage(graph);
  const Node* node = usage.producer(graph.body.outputs[position]);
  while (node != nullptr && node->definition != nullptr &&
         (node->definition->kind == Operator::Kind::kElementwise || node->is("Cast"))) {
    const auto computed = std::ranges::find_if(node->inputs, [&](ValueId input) { return !graph.constant(input); });
    node = computed == node->inputs.end() ? nullptr : usage.producer(*computed);
  }
  const bool multiplies =
      node != nullptr && (node->is("MatMul") || node->is(ops::kMatMulNBits) || node->op.ends_with("Linear"));
  return multiplies ? node : nullptr;
}

std::optional<Graph> tie_embeddings(const Graph& graph) {
  const Usage usage(graph);
  const Node* look_up = token_look_up(graph, usage);
  const Node* head = output_product(graph);
  if (look_up == nullptr || head == nullptr) return std::nullopt;
  if (stored_form(usage, head->input(1)) == look_up->inputs[0]) return graph;
  return rewrite_if_any(graph, [&](Rewriter& b, const Node& node) {
    if (head->is("MatMul")) return &node == head && look_up->is("Gather") && tie_floats(b, node, *look_up);
    return &node == look_up && node.is(ops::kGatherBlockQuantized) && tie_integers(b, node, *head);
  });
}

std::optional<Graph> keep_one_rotary_table(const Graph& graph, bool large) {
  return rewrite_if_any(graph, [&](Rewriter& b, const Node& node) {
    if (!node.is("If") ||
        std::ranges::none_of(node.outputs, [&](ValueId each) { return is_rotary_table(b.usage(), each); }))
      return false;
    const auto positions = [&](const Block& branch) {
      const TensorType& table = graph.type(branch.outputs.front());
      return table.shape && table.rank() > 0 ? table.dim(0).value() : std::nullopt;
    };
    if (!positions(node.blocks[0]) || !positions(node.blocks[1])) return false;
    const Block& chosen = node.blocks[(positions(node.blocks[0]) >= positions(node.blocks[1])) == large ? 0 : 1];
    b.apply(chosen, [](Rewriter&, const Node&) { return false; });
    b.replace(node, b.mapped(chosen.outputs));
    return true;
  });
}

std::optional<Graph> mask_to_sequence_lengths(const Graph& graph) {
  using namespace ops::grouped_attention;
  const std::string mask = "attention_mask";
  if (find_input(graph, mask) == nullptr || find_input(graph, burnish::kTotalLength) != nullptr) return std::nullopt;
  Values lengths;
  std::optional<Graph> result = rewrite_if_any(graph, [&](Rewriter& b, const Node& node) {
    if (!node.is(kGroupedAttention)) return false;
    if (lengths.empty()) {
      const TensorType& type = find_input(graph, mask)->type;
      lengths = {b.input(std::string(kPastLengths), {DType::kInt32, Shape{type.shape ? type.dim(0) : Dim::fresh(), 1}}),
                 b.input(std::string(burnish::kTotalLength), {DType::kInt32, Shape{}})};
    }
    Values inputs = b.mapped(node.inputs);
    std::ranges::copy(lengths, inputs.begin() + kLastKeys);
    b.replace(node, b.node(*node.definition, inputs, node.attributes, {}, node.outputs.size()));
    return true;
  });
  if (!result || Usage(*result).use_count(result->body.inputs[input_position(*result, mask)]) > 0) return result;
  return remove_inputs(*result, {&mask, 1});
}

std::vector<NamedTensor> sequence_lengths_of(const TensorView& mask) {
  std::vector<int32_t> lasts(mask.shape[0], -1);
  for (int64_t index = 0; index < mask.count(); ++index)
    lasts[index / mask.shape[1]] += static_cast<int32_t>(mask.integer_at(index));
  return {{std::string(kPastLengths), Tensor::of({mask.shape[0], 1}, lasts)},
          {std::string(kTotalLength), Tensor::of<int32_t>({}, {static_cast<int32_t>(mask.shape[1])})}};
}

std::optional<Graph> packed_attention_to_loop(const Graph& graph) {
  return rewrite_if_any(graph, [](Rewriter& b, const Node& node) {
    if (node.domain != "custom" || node.op != "PackedAttention" || node.inputs.size() != 4) return false;
    const auto tokens_first = [&](ValueId x) {
      return b.op("Transpose", {b.mapped(x)}, {{"perm", Integers{0, 2, 1, 3}}});
    };
    Values rows(3);
    for (size_t position = 0; position < rows.size(); ++position) {
      rows[position] = b.op("Reshape", {tokens_first(node.inputs[position]), b.integers({0, 0, -1})});
    }
    const ValueId attended = attend_to_segments(
        b, rows, b.cast(b.mapped(node.inputs[3]), DType::kInt64),
        {{"num_heads", node.attributes.integer("num_heads")}, {"scale", node.attributes.real("scale")}});
    b.replace(node.output(), b.op("Reshape", {attended, b.op("Shape", {tokens_first(node.inputs[0])})}));
    return true;
  });
}

}  // namespace burnish
