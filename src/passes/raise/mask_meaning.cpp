#include "passes/raise/mask_meaning.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "passes/raise/cuts.h"
#include "passes/raise/mask_element.h"

namespace burnish::raising {
namespace {

constexpr ValueId kNone = ValueId::kNone;
using enum ScoreAxis;

// No exporter's mask takes more, and this keeps raising linear in the size of a graph.
constexpr size_t kMostValues = 200;

Shape without_units(Shape shape) {
  std::erase(shape, Dim(1));
  return shape;
}

ScoreAxes without_units(ScoreAxes axes) {
  std::erase(axes, kUnit);
  return axes;
}

class MaskReader {
 public:
  MaskReader(Rewriter& b, Dim queries, Dim keys)
      : b_(b), graph_(b.source()), queries_(std::move(queries)), keys_(std::move(keys)) {}

  /// `value` is broadcast against `axes`.
  Element read(ValueId value, ScoreAxes axes) {
    if (value == kNone) return Element::uniform(0, DType::kFloat32);
    const TensorType& type = graph_.type(value);
    if (!type.shape || type.shape->size() > axes.size() || !is_real(type.dtype)) return {};
    axes.erase(axes.begin(), axes.end() - type.rank());
    for (int64_t axis = 0; axis < type.rank(); ++axis) {
      if (type.dim(axis) != 1 && axes[axis] == kUnit) return {};
      if (type.dim(axis) == 1) axes[axis] = kUnit;
    }
    const auto [known, added] = elements_.try_emplace({value, axes});
    if (added && elements_.size() <= kMostValues) {
      const Element derived = derive(value, axes);
      known->second = derived.known() ? derived : as_given(value, axes);
    }
    return known->second;
  }

 private:
  Element derive(ValueId value, const ScoreAxes& axes) {
    const TensorType& type = graph_.type(value);
    if (graph_.constant(value)) return of_constant(graph_.constant(value)->materialize(), axes);
    if (type.contents && type.contents->size() == 1 && type.contents->front().known() && type.dtype != DType::kBool) {
      const Dim& size = type.contents->front();
      return size.value() ? Element::uniform(static_cast<double>(*size.value()), type.dtype) : Element{IndexForm{size}};
    }
    const Node* node = b_.usage().producer(value);
    if (node == nullptr || node->definition == nullptr) return {};
    if (is_view(*node)) return of_view(*node, axes);
    if (node->is("Expand")) return read(node->inputs[0], axes);
    if (node->is("Transpose")) return of_transpose(*node, axes);
    if (node->is("Range")) return of_range(*node, axes[0]);
    if (node->is("Trilu")) return of_triangle(*node, axes);
    if (node->is("Gather")) return of_gather(*node, axes);
    if (node->is("GatherND")) return of_gather_nd(*node, axes);
    if (node->is("ConstantOfShape")) {
      const ConstantPtr& fill = node->attributes.tensor("value");
      return Element::uniform(fill ? fill->materialize().real_at(0) : 0, type.dtype);
    }
    if (node->definition->kind != Operator::Kind::kElementwise || node->outputs.size() != 1) return {};
    std::vector<Element> operands;
    for (const ValueId input : node->inputs) operands.push_back(read(input, axes));
    return apply_elementwise(b_, *node, operands, queries_, keys_);
  }

  // A value that is not looked into is still known by the axes that it has.
  Element as_given(ValueId value, const ScoreAxes& axes) {
    const ScoreAxes long_axes = without_units(axes);
    const bool only_key = axes == ScoreAxes{kBatch, kUnit} && keys_ == 1;
    if (only_key || axes == ScoreAxes{kUnit, kKey}) return Element::of_keys(b_, b_.mapped(value));
    if (long_axes != ScoreAxes{kBatch, kKey} && long_axes != ScoreAxes{kKey}) return {};
    Integers units;
    for (int64_t axis = 0; axis < std::ssize(axes); ++axis) {
      if (axes[axis] == kUnit) units.push_back(axis);
    }
    const ValueId bare = units.empty() ? b_.mapped(value) : b_.op("Squeeze", {b_.mapped(value), b_.integers(units)});
    return Element::of_keys(b_, long_axes.size() == 1 ? b_.unsqueeze(bare, {0}) : bare);
  }

  Element of_constant(const Tensor& tensor, const ScoreAxes& axes) const {
    const int64_t count = tensor.count();
    if (count == 0) return {};
    const auto always = [&](const auto& expected) {
      int64_t index = 0;
      while (index < count && tensor.real_at(index) == expected(index)) ++index;
      return index == count;
    };
    const double first = tensor.real_at(0);
    if (always([&](int64_t) { return first; })) return Element::uniform(first, tensor.dtype);
    const ScoreAxes long_axes = without_units(axes);
    if (long_axes.size() == 1 && tensor.dtype == DType::kInt64 && Element::uniform(first, tensor.dtype).known() &&
        always([&](int64_t index) { return first + static_cast<double>(index); })) {
      return {IndexForm::counting(long_axes[0], {1, count}, tensor.integer_at(0))};
    }
    if (long_axes != ScoreAxes{kQuery, kKey} || without_units(shape_of(tensor.shape)) != Shape{queries_, keys_})
      return {};
    const int64_t keys = keys_.offset();
    const double seen = tensor.real_at(count - 1);
    const double future = tensor.real_at(keys - 1);
    const auto causal = [&](int64_t at) { return at % keys > at / keys + keys - queries_.offset() ? future : seen; };
    return always(causal) ? Element{.cases = Cases{{seen, future, seen, future}}} : Element();
  }

  // Of the views in a row, the nearest operand that differs only in axes of one element.
  Element of_view(const Node& node, const ScoreAxes& axes) {
    const Shape sizes = without_units(graph_.type(node.output()).dims());
    for (const Node* view = &node; view != nullptr && is_view(*view); view = b_.usage().producer(view->inputs[0])) {
      const auto& shape = graph_.type(view->inputs[0]).shape;
      if (!shape || without_units(*shape) != sizes) continue;
      const ScoreAxes long_axes = without_units(axes);
      auto next = long_axes.begin();
      ScoreAxes earlier;
      for (const Dim& size : *shape) earlier.push_back(size == 1 ? kUnit : *next++);
      return read(view->inputs[0], earlier);
    }
    return {};
  }

  Element of_transpose(const Node& node, const ScoreAxes& axes) {
    const Integers order = permutation_of(graph_, node);
    ScoreAxes earlier(axes.size());
    for (size_t axis = 0; axis < order.size(); ++axis) earlier[order[axis]] = axes[axis];
    return read(node.inputs[0], earlier);
  }

  Element of_range(const Node& node, ScoreAxis axis) {
    const auto first = read(node.inputs[0], {}).index;
    const auto step = read(node.inputs[2], {}).index;
    if (!first || !step) return {};
    return {IndexForm::counting(axis, {step->offset, graph_.type(node.output()).dim(0), node.output()}, first->offset)};
  }

  Element of_triangle(const Node& node, const ScoreAxes& axes) {
    const TensorType& type = graph_.type(node.output());
    const auto diagonal = node.input(1) == kNone ? IndexForm() : read(node.inputs[1], {kUnit}).index;
    const auto kept = read(node.inputs[0], axes).number();
    if (!diagonal || !kept) return {};
    // The upper triangle has column - row - diagonal >= 0.
    const auto margin = sum_of(IndexForm::counting(axes.back(), {1, type.dim(-1)}, diagonal->offset * -1),
                               IndexForm::counting(axes[axes.size() - 2], {-1, type.dim(-2)}, 0));
    auto cases =
        Element::is_not_negative(margin->scaled(node.attributes.integer("upper") != 0 ? 1 : -1), queries_, keys_).cases;
    if (!cases) return {};
    for (double& value : cases->values) value = value != 0 ? *kept : 0;
    return {.cases = cases};
  }

  // mask.flatten()[batch * width + key], or mask[:, key].
  Element of_gather(const Node& node, const ScoreAxes& axes) {
    const TensorType& data = graph_.type(node.inputs[0]);
    const int64_t rank = graph_.type(node.inputs[1]).rank();
    const int64_t axis = normalize_axis(node.attributes.integer("axis"), data.rank());
    const auto index = read(node.inputs[1], {axes.begin() + axis, axes.begin() + axis + rank}).index;
    if (!index || index->offset != 0) return {};
    if (data.rank() == 2 && axis == 1 && index->has_factors(0, 0, 1) && (axes[0] == kBatch || axes[0] == kUnit)) {
      return corner_of(node.inputs[0], {1, data.dim(0)}, (*index)[kKey]);
    }
    if (axis != 0 || element_count(std::span(data.dims()).subspan(1)) != 1) return {};
    for (const Node* view = b_.usage().producer(node.inputs[0]); view != nullptr && is_view(*view);
         view = b_.usage().producer(view->inputs[0])) {
      const TensorType& mask = graph_.type(view->inputs[0]);
      if (mask.shape && mask.rank() == 2 && (index->has_factors(mask.dim(1), 0, 1) || index->has_factors(0, 0, 1))) {
        return corner_of(view->inputs[0], (*index)[kBatch], (*index)[kKey]);
      }
    }
    return {};
  }

  // mask[batch, key].
  Element of_gather_nd(const Node& node, ScoreAxes axes) {
    const Node* pair = b_.usage().producer(node.inputs[1], "Concat");
    if (pair == nullptr || pair->inputs.size() != 2 || node.attributes.integer("batch_dims") != 0) return {};
    if (graph_.type(node.inputs[0]).rank() != 2 || graph_.type(node.inputs[1]).dim(-1) != 2) return {};
    axes.push_back(kUnit);
    const auto row = read(pair->inputs[0], axes).index;
    const auto column = read(pair->inputs[1], axes).index;
    if (!row || !column || row->offset != 0 || column->offset != 0 || !column->has_factors(0, 0, 1)) return {};
    if (!row->has_factors(1, 0, 0) && !row->is_constant()) return {};
    return corner_of(node.inputs[0], (*row)[kBatch], (*column)[kKey]);
  }

  // The part of a matrix that two indices count over.
  Element corner_of(ValueId matrix, const IndexForm::Term& rows, const IndexForm::Term& columns) {
    const Element whole = read(matrix, {kBatch, kKey});
    if (whole.per_key == kNone) return whole.number() ? whole : Element();
    ValueId corner = whole.per_key;
    for (const int64_t axis : {0, 1}) {
      const IndexForm::Term& term = axis == 0 ? rows : columns;
      const Dim extent = term.factor == 0 ? 1 : term.extent;
      if (extent == graph_.type(matrix).dim(axis)) continue;
      const ValueId end = extent.value() ? b_.integers({*extent.value()}) : b_.op("Shape", {b_.mapped(term.counter)});
      corner = b_.op("Slice", {corner, b_.integers({0}), end, b_.integers({axis})});
    }
    return corner == whole.per_key ? whole : Element::of_keys(b_, corner);
  }

  Rewriter& b_;
  const Graph& graph_;
  Dim queries_;
  Dim keys_;
  std::map<std::pair<ValueId, ScoreAxes>, Element> elements_;
};

std::optional<Masking> masking_of(Rewriter& b, const Cases& cases) {
  const auto& values = cases.values;
  if (std::ranges::count(values, 0.0) == 4) return Masking();
  const double fill = *std::ranges::find_if(values, [](double value) { return value != 0; });
  if (!(fill < 0) || static_cast<float>(fill) != fill) return std::nullopt;
  const auto masking = [&](ValueId mask, bool causal) { return Masking{mask, causal, static_cast<float>(fill)}; };
  using Values4 = std::array<double, 4>;
  if (values == Values4{0, fill, 0, fill}) return masking(kNone, true);
  for (const bool causal : {false, true}) {
    const double future = causal ? fill : 0;
    if (values == Values4{fill, fill, 0, future}) return masking(cases.flag, causal);
    if (values == Values4{0, future, fill, fill}) return masking(b.op("Not", {cases.flag}), causal);
  }
  return std::nullopt;
}

}  // namespace

std::optional<Masking> masking_of_bias(Rewriter& b, const MaskQuery& bias) {
  const Element element = MaskReader(b, bias.queries, bias.keys).read(bias.value, bias.axes);
  if (element.cases) return masking_of(b, *element.cases);
  if (!element.line || element.line->slope != -element.line->intercept) return std::nullopt;
  const auto fill = static_cast<float>(element.line->intercept);
  return std::isfinite(fill) && fill < 0 ? std::optional(Masking{element.line->mask, false, fill}) : std::nullopt;
}

std::optional<Masking> masking_of_condition(Rewriter& b, const MaskQuery& condition, bool hiding, float fill) {
  auto cases = MaskReader(b, condition.queries, condition.keys).read(condition.value, condition.axes).cases;
  if (!cases) return std::nullopt;
  for (double& value : cases->values) value = (value != 0) == hiding ? fill : 0;
  return masking_of(b, *cases);
}

ValueId per_key_value(Rewriter& b, ValueId value, const ScoreAxes& axes) {
  return MaskReader(b, Dim::unknown(), Dim::unknown()).read(value, axes).per_key;
}

}  // namespace burnish::raising
