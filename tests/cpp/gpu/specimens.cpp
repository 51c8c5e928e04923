#include "gpu/specimens.h"

namespace burnish {
namespace {

// The second row has padding on the right, and any third is all padding.
ValueId padding_mask(Specimen& s, int64_t batch, int64_t length) {
  std::vector<std::string> rows = {std::string(length, '1'), std::string(length / 3, '1'), ""};
  for (std::string& row : rows) row.resize(length, '0');
  rows.resize(batch);
  return s.given(mask_of(rows), 2);
}

}  // namespace

void add_product(Specimen& s, int64_t rows, int64_t depth, int64_t columns) {
  const ValueId x = s.values({rows, depth}, 1);
  s.gives({s.op("Add", {s.op("Gelu", {s.dense(x, columns)}), s.values({rows, columns}, 1)})});
}

void add_convolution(Specimen& s) {
  const Attributes geometry = {{"pads", Integers{1, 0, 1, 2}}, {"strides", Integers{1, 2}}};
  s.gives({s.op("Relu", {s.convolved(s.values({2, 16, 9, 15}, 1), {24, 16, 3, 3}, geometry)})});
}

void add_masked_attention(Specimen& s, int64_t head_size, int64_t length) {
  const auto rows = [&] { return s.values({3, length, 2 * head_size}, 2); };
  const float scale = 1 / std::sqrt(static_cast<float>(head_size));
  s.gives({s.op("Attention", {rows(), rows(), rows(), padding_mask(s, 3, length)}, {{"heads", 2}, {"scale", scale}})});
}

void add_biased_attention(Specimen& s, int64_t head_size) {
  const Values inputs = {s.values({2, 4, 37, head_size}),
                         s.values({2, 2, 70, head_size}),
                         s.values({1, 2, 70, 16}),
                         padding_mask(s, 2, 70),
                         s.weights({4, 9}),
                         s.values({2, 1, 37, 70}),
                         s.given(Tensor::cast_of(s.ids({37, 70}, 4), DType::kBool))};
  s.gives({s.op("Attention", inputs, {{"heads", 4}, {"kv_heads", 2}, {"scale", 0.2F}, {"causal", 1}})});
}

void add_bert(Specimen& s) {
  constexpr int64_t kWidth = 64;
  const ValueId ids = s.given(s.ids({2, 21}, 100), 2);
  const ValueId mask = padding_mask(s, 2, 21);
  const auto embedded = [&](ValueId indices, int64_t rows) {
    return s.op("Gather", {s.weights({rows, kWidth}), indices});
  };
  const ValueId words = s.op("Add", {embedded(ids, 100), embedded(s.given(s.ids({2, 21}, 2), 2), 2)});
  ValueId x = s.normalized(s.op("Add", {words, embedded(s.unsqueeze(s.positions(ids, 1), {0}), 64)}));
  for (int layer = 0; layer < 2; ++layer) {
    const Values operands = {s.dense(x, kWidth), s.dense(x, kWidth, false), s.dense(x, kWidth), mask};
    x = s.normalized(s.op("Add", {s.dense(s.op("Attention", operands, {{"heads", 2}, {"scale", 0.18F}}), kWidth), x}));
    const ValueId inner = s.op("Gelu", {s.dense(x, 4 * kWidth)}, {{"approximate", "tanh"}});
    x = s.normalized(s.op("Add", {s.dense(inner, kWidth), x}));
  }
  s.gives({s.cast(x, DType::kFloat32)});
}

void add_image_block(Specimen& s) {
  const Attributes same = {{"pads", Integers{1, 1, 1, 1}}};
  const ValueId stem = s.op("Relu", {s.convolved(s.values({2, 3, 18, 14}, 1), {16, 3, 3, 3}, same)});
  const ValueId x =
      s.op("MaxPool", {stem},
           {{"kernel_shape", Integers{3, 3}}, {"strides", Integers{2, 2}}, {"pads", Integers{1, 1, 1, 1}}});
  const ValueId timed = s.op("Add", {s.convolved(x, {16, 1, 3, 3}, {{"pads", Integers{1, 1, 1, 1}}, {"group", 16}}),
                                     s.values({2, 16, 1, 1}, 1)});
  const ValueId normal = s.op("GroupNorm", {timed, s.weights({16}, 0.2F, 1), s.weights({16})}, {{"groups", 4}});
  const ValueId block = s.op("Add", {s.convolved(s.op("Silu", {normal}), {16, 16, 1, 1}), x});
  const ValueId scales = s.constant(Constant::of(Tensor::of<float>({4}, {1, 1, 2, 2})));
  const ValueId doubled = s.op("Resize", {block, kNone, scales});
  s.gives({s.op("Concat", {doubled, stem}, {{"axis", 1}}), s.op("GlobalAveragePool", {block})});
}

void add_movements(Specimen& s) {
  const ValueId x = s.values({3, 5, 8}, 1);
  const auto list = [&](const Integers& values) { return s.integers(values); };
  s.gives({s.op("Transpose", {x}, {{"perm", Integers{1, 0, 2}}}), s.op("Transpose", {x}),
           s.op("Transpose", {s.values({2, 3, 2, 3, 2, 3, 2})}),
           s.op("Slice", {x, list({-1, 1}), list({-9, 7}), list({1, 2}), list({-2, 1})}),
           s.op("Concat", {x, s.values({3, 0, 8}, 1), s.values({3, 2, 8}, 1)}, {{"axis", 1}}),
           s.op("Expand", {s.values({5, 1}), list({2, 5, 7})}), s.op("Tile", {x, list({2, 1, 3})}),
           s.op("Pad", {x, list({0, 1, -2, 1, 0, 3}), s.scalar(7, s.dtype)}),
           s.op("ConstantOfShape", {s.op("Shape", {x})}), s.op("Trilu", {x, s.scalar(1, DType::kInt64)}),
           s.op("Trilu", {x}, {{"upper", 0}}),
           s.op("Gather", {x, s.given(Tensor::of<int32_t>({2, 2}, {4, -1, 0, -5}))}, {{"axis", 1}}),
           s.op("GatherElements", {x, s.given(s.ids({3, 5, 11}, 8), 1)}, {{"axis", 2}})});
  s.gives(s.node(*find_operator("Split"), {x, list({2, 6})}, {{"axis", -1}}, {}, 2));
}

void add_folds(Specimen& s) {
  const ValueId x = s.values({3, 300, 5}, 2);
  for (const char* name : {"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceSumSquare", "ReduceL2"}) {
    s.gives(
        {s.op(name, {x, s.integers({1})}), s.op(name, {x, s.integers({-1, 1})}, {{"keepdims", 0}}), s.op(name, {x})});
  }
  for (const int64_t axis : {0, 1, -1})
    s.gives({s.op("Softmax", {x}, {{"axis", axis}}), s.op("LogSoftmax", {x}, {{"axis", axis}})});
  const ValueId axis = s.scalar(1, DType::kInt64);
  s.gives({s.op("CumSum", {x, axis}, {{"reverse", 1}}),
           s.op("CumSum", {s.given(s.ids({2, 40}, 9)), axis}, {{"exclusive", 1}})});
}

void add_functions(Specimen& s) {
  const ValueId x = s.values({7, 12}, 1, 2);
  const ValueId positive = s.op("Abs", {s.values({12}, 0, 1, 5)});
  // Each list is summed, so that it is one kernel.
  const auto sum_of = [&](std::initializer_list<const char*> names, const Values& operands) {
    Values terms;
    for (const char* name : names) terms.push_back(s.op(name, operands));
    return s.op("Sum", terms);
  };
  s.gives({sum_of({"Neg", "Sign", "Floor", "Ceil", "Round", "Erf", "Sin", "Cos", "Tanh", "Sigmoid"}, {x}),
           sum_of({"Relu", "Gelu", "Silu", "Softplus", "Elu", "Mish", "HardSwish", "LeakyRelu", "Softsign"}, {x}),
           sum_of({"Sqrt", "Log", "Reciprocal"}, {positive}), s.op("Exp", {x}),
           sum_of({"Add", "Sub", "Mul", "Div", "Max", "Min", "PRelu"}, {x, positive}),
           s.op("Pow", {positive, s.values({7, 1}, 1)})});
  const ValueId ids = s.given(s.ids({7, 1}, 2000), 1);
  const ValueId three = s.scalar(3, DType::kInt64);
  const ValueId odd = s.op("Equal", {s.op("Mod", {s.op("Neg", {ids}), three}), s.scalar(1, DType::kInt64)});
  const ValueId chosen = s.op("Xor", {odd, s.op("Less", {x, positive})});
  s.gives({s.op("Where", {chosen, x, positive}), s.op("Not", {odd}),
           s.op("Max", {s.op("Div", {s.op("Mul", {ids, ids}), three}), s.cast(x, DType::kInt64)})});
}

}  // namespace burnish
