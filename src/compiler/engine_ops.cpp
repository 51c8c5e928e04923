#include "compiler/engine_ops.h"

#include <cstring>

#include "ir/ops/attention_forms.h"
#include "ir/ops/support.h"
#include "runtime/cpu/decoding/cached_attention.h"

namespace burnish::engine_ops {
namespace {

Types infer_kept_rows(const TypeQuery& query) {
  const TensorType rows{DType::kInt64, Shape{Dim::symbol(std::string(kKeptRowsSymbol))}};
  return {rows, rows, {DType::kInt64, Shape{query.inputs[0].dim(0) + 1}}};
}

void run_kept_rows(const Invocation& call) {
  const TensorView& mask = call.inputs[0];
  const bool keep_start = call.attributes.integer("keep_start") != 0;
  const auto indices = call.outputs[0].elements<int64_t>();
  const auto positions = call.outputs[1].elements<int64_t>();
  const auto starts = call.outputs[2].elements<int64_t>();
  const int64_t length = mask.shape[1];
  int64_t kept = starts[0] = 0;
  for (int64_t sequence = 0; sequence < mask.shape[0]; ++sequence) {
    ops::Line<double>{mask, sequence * length, 1}.for_each(length, [&](int64_t position, double value) {
      if (value == 0 && !(keep_start && position == 0)) return;
      // The guard counted the rows of a mask that is the caller's memory, which another thread may have written since.
      if (kept == std::ssize(indices)) fail("the mask changed during the call");
      indices[kept] = sequence * length + position;
      positions[kept++] = position;
    });
    starts[sequence + 1] = kept;
  }
  if (kept != std::ssize(indices)) fail("the mask changed during the call");
}

void run_pick_rows(const Invocation& call) {
  const std::string& which = call.attributes.string("which");
  const auto starts = call.inputs[1].elements<int64_t>();
  const auto picked = call.outputs[0].elements<int64_t>();
  for (size_t sequence = 0; sequence < picked.size(); ++sequence) {
    int64_t row = which == "last" ? starts[sequence + 1] - 1 : starts[sequence];
    // Only a kept start can be padding, and a real token always follows it.
    if (which == "first" && call.inputs[0].real_at(row) == 0) ++row;
    picked[sequence] = row;
  }
}

Types infer_merge_rows(const TypeQuery& query) {
  const TensorType& x = query.inputs[0];
  Shape shape(x.dims().begin() + 1, x.dims().end());
  shape[0] = x.dim(0) * x.dim(1);
  return {{x.dtype, shape}};
}

Types infer_spread_rows(const TypeQuery& query) {
  const TensorType& x = query.inputs[0];
  Shape shape = query.inputs[2].dims();
  shape.insert(shape.end(), x.dims().begin() + 1, x.dims().end());
  return {{x.dtype, shape}};
}

void run_spread_rows(const Invocation& call) {
  const TensorView& x = call.inputs[0];
  const TensorView& output = call.outputs[0];
  const int64_t row_bytes = x.size_bytes() / x.shape[0];
  std::memset(output.data, 0, output.size_bytes());
  const std::byte* row = x.bytes();
  for (const int64_t index : call.inputs[1].elements<int64_t>()) {
    if (call.inputs[2].real_at(index) != 0) std::memcpy(output.bytes() + index * row_bytes, row, row_bytes);
    row += row_bytes;
  }
}

// With the encoded rows of the first after them, where the node has an encoding.
Types with_encoded(const TypeQuery& query, Types outputs) {
  const Integers& encoding = query.attributes.integers("encoding");
  if (encoding.empty()) return outputs;
  Shape shape = outputs.front().dims();
  shape.back() = encoding_of(encoding).layout.row_bytes();
  outputs.push_back({DType::kUint8, shape});
  return outputs;
}

Attributes with_encoding(Attributes attributes) {
  attributes.set("encoding", Integers{});
  attributes.set("centre", ConstantPtr());
  attributes.set("factors", ConstantPtr());
  return attributes;
}

Types infer_encode_rows(const TypeQuery& query) { return {with_encoded(query, {query.inputs[0]}).back()}; }

Types infer_gemm(const TypeQuery& query) {
  if (!query.attributes.integers("encoding").empty()) return infer_encode_rows(query);
  Types outputs;
  for (const int64_t width : query.attributes.integers("widths")) {
    outputs.push_back({DType::kFloat32, query.inputs[0].shape});
    outputs.back().shape->back() = width;
  }
  return outputs;
}

Types infer_sum_norm(const TypeQuery& query) {
  Shape shape;
  for (size_t term = 2; term < query.inputs.size(); term += 2) {
    const TensorType& indices = query.inputs[term];
    const TensorType& source = query.inputs[term + 1];
    Shape own = indices.present() ? indices.dims() : source.dims();
    if (indices.present()) own.push_back(source.dim(1));
    shape = broadcast(shape, own);
  }
  return with_encoded(query, {{DType::kFloat32, shape}});
}

Types infer_sequence_attention(const TypeQuery& query) {
  TensorType result = query.inputs[0];
  const ops::HeadSizes sizes = ops::head_sizes(query.attributes, result, query.inputs[1], query.inputs[2]);
  if (result.rank() == 4) result.shape->erase(result.shape->begin() + 1);
  result.shape->back() = sizes.heads * sizes.value_size;
  return with_encoded(query, {result});
}

Types infer_cached_attention(const TypeQuery& query) {
  using enum ops::decoder_attention::Input;
  const std::span<const TensorType> inputs = query.inputs;
  const ops::HeadSizes sizes = ops::head_sizes(query.attributes, inputs[kQuery], inputs[kKey], inputs[kValue]);
  const TensorType result{DType::kFloat32,
                          Shape{inputs[kQuery].dim(0), inputs[kQuery].dim(1), sizes.heads * sizes.value_size}};
  if (inputs[cpu::kCacheRoom].present()) return {result};
  return {result, ops::cache_type(inputs[kPastKey], inputs[kKey], sizes.kv_heads, sizes.key_size),
          ops::cache_type(inputs[kPastValue], inputs[kValue], sizes.kv_heads, sizes.value_size)};
}

Types infer_sequence_pool(const TypeQuery& query) {
  const TensorType& x = query.inputs[0];
  return {{x.dtype, Shape{query.inputs[2].present() ? query.inputs[2].dim(0) - 1 : x.dim(0), x.dim(-1)}}};
}

}  // namespace

const Operator& kept_rows() {
  static const Operator kDefinition{
      .name = "KeptRows", .attributes = {{"keep_start", 0}}, .infer = infer_kept_rows, .reference = run_kept_rows};
  return kDefinition;
}

const Operator& pick_rows() {
  static const Operator kDefinition{
      .name = "PickRows",
      .max_inputs = 2,
      .attributes = {{"which", "start"}},
      .infer = [](const TypeQuery& query) { return Types{{DType::kInt64, Shape{query.inputs[1].dim(0) - 1}}}; },
      .reference = run_pick_rows};
  return kDefinition;
}

const Operator& merge_rows() {
  static const Operator kDefinition{.name = "MergeRows", .kind = Operator::Kind::kView, .infer = infer_merge_rows};
  return kDefinition;
}

const Operator& spread_rows() {
  static const Operator kDefinition{
      .name = "SpreadRows", .max_inputs = 3, .infer = infer_spread_rows, .reference = run_spread_rows};
  return kDefinition;
}

Integers to_integers(const cpu::RowEncoding& encoding) {
  const auto& [kind, depth, block, weight_bits] = encoding.layout;
  if (kind == cpu::RowLayout::Kind::kNone) return {};
  return {static_cast<int64_t>(kind), depth, block, weight_bits, encoding.rotation, encoding.norm_limit};
}

cpu::RowEncoding encoding_of(const Integers& attribute) {
  if (attribute.empty()) return {};
  return {{static_cast<cpu::RowLayout::Kind>(attribute[0]), attribute[1], attribute[2], attribute[3]},
          attribute[4],
          attribute[5]};
}

const Operator& encode_rows() {
  static const Operator kDefinition{.name = "EncodeRows", .attributes = with_encoding({}), .infer = infer_encode_rows};
  return kDefinition;
}

const Operator& gemm() {
  static const Operator kDefinition{
      .name = "PackedGemm",
      .max_inputs = Operator::kVariadic,
      .attributes = with_encoding(
          {{"widths", Integers{}}, {"activation", 0}, {"reads", Integers{}}, {"weight_type", 0}, {"gated", 0}}),
      .infer = infer_gemm};
  return kDefinition;
}

const Operator& sum_norm() {
  static const Operator kDefinition{.name = "SumNorm",
                                    .max_inputs = Operator::kVariadic,
                                    .attributes = with_encoding({{"epsilon", 0.0F}}),
                                    .infer = infer_sum_norm};
  return kDefinition;
}

const Operator& sequence_attention() {
  static const Operator kDefinition{.name = "SequenceAttention",
                                    .max_inputs = 11,
                                    .attributes = with_encoding(find_operator("Attention")->attributes),
                                    .infer = infer_sequence_attention};
  return kDefinition;
}

const Operator& cached_attention() {
  static const Operator kDefinition{.name = "CachedAttention",
                                    .max_inputs = cpu::kCacheRoom + 1,
                                    .attributes = find_operator("DecoderAttention")->attributes,
                                    .infer = infer_cached_attention};
  return kDefinition;
}

const Operator& sequence_pool() {
  static const Operator kDefinition{
      .name = "SequencePool", .max_inputs = 3, .attributes = {{"mode", "mean"}}, .infer = infer_sequence_pool};
  return kDefinition;
}

bool needs_no_check(const Node& node) {
  constexpr std::array kProved = {kept_rows, pick_rows, merge_rows,         spread_rows,      encode_rows,
                                  gemm,      sum_norm,  sequence_attention, cached_attention, sequence_pool};
  return std::ranges::any_of(kProved, [&](const auto definition) { return &definition() == node.definition; });
}

}  // namespace burnish::engine_ops
