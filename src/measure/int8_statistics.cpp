#include "measure/int8_statistics.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "measure/input_moments.h"
#include "passes/precision/int8_levelling.h"
#include "passes/precision/int8_region.h"

namespace burnish {
namespace {

// Levelled products all reach the end of the range on the samples, so other inputs would often pass it.
constexpr float kHeadroom = 1.5;

using Moments = std::map<ValueId, InputMoments>;

Moments moments_of(const Graph& graph, std::span<const Layer* const> linears, Int8Form form, const BatchStream& batches,
                   const TapOptions& options) {
  std::set<ValueId> wanted;
  for (const Layer* layer : linears) {
    wanted.insert(layer->input);
    for (const Node* node : layer->nodes) {
      if (form == Int8Form::kQOperator) wanted.insert(node->output());
    }
  }
  const Values values(wanted.begin(), wanted.end());
  std::vector<InputMoments> measured = input_moments(graph, values, batches, options);
  Moments moments;
  for (size_t index = 0; index < values.size(); ++index) moments[values[index]] = std::move(measured[index]);
  return moments;
}

// Layers that share their weights get the same factors, or each would need its own copy.
std::vector<float> input_factors(const Graph& graph, const Layer& layer, std::span<const Layer* const> linears,
                                 const Moments& moments) {
  const auto weights_of = [](const Node* node) { return node->inputs[1]; };
  InputMoments joint = moments.at(layer.input);
  for (const Layer* other : linears) {
    if (!std::ranges::equal(layer.nodes, other->nodes, {}, weights_of, weights_of)) continue;
    for (const auto moment : {&InputMoments::largest, &InputMoments::mean_square}) {
      std::vector<float>& greatest = joint.*moment;
      std::ranges::transform(greatest, moments.at(other->input).*moment, greatest.begin(), std::ranges::max);
    }
  }
  return levelling_of_input(graph, layer, joint);
}

Calibrated product_of(const Graph& graph, const Node& linear, const Moments& moments) {
  Calibrated product{linear.output()};
  if (const ConstantPtr bias = graph.constant(linear.input(2))) product.offsets = floats_of(*bias);
  std::vector<float> bounds = moments.at(linear.output()).largest;
  std::ranges::transform(bounds, product.offsets, bounds.begin(),
                         [](float largest, float bias) { return largest + std::abs(bias); });
  product.factors = levelling_of(std::move(bounds));
  return product;
}

TapOptions for_part(const TapOptions& options, double start, double share) {
  if (!options.on_progress) return options;
  return {.threads = options.threads,
          .on_progress = [&options, start, share](double done) { options.on_progress(start + share * done); }};
}

}  // namespace

Int8Statistics measure_for_int8(const Graph& graph, std::span<const Layer* const> layers, Int8Form form,
                                const BatchStream& batches, Calibration calibration, const TapOptions& options) {
  std::vector<const Layer*> linears(layers.begin(), layers.end());
  std::erase_if(linears, [](const Layer* layer) { return layer->kind != Layer::Kind::kLinear; });
  const double first_pass = form == Int8Form::kDynamic ? 1 : 0.5;
  const Moments moments =
      linears.empty() ? Moments() : moments_of(graph, linears, form, batches, for_part(options, 0, first_pass));

  Int8Statistics statistics;
  std::vector<Calibrated> wanted;
  std::vector<ValueRange*> places;
  const auto want = [&](Calibrated value, ValueRange& place) {
    // The extremes of its channels are all that this method needs, which saves running the samples again.
    if (calibration == Calibration::kMinMax && moments.contains(value.value)) {
      place = whole_range_of(value, moments.at(value.value).extremes);
      return;
    }
    wanted.push_back(std::move(value));
    places.push_back(&place);
  };
  for (const Layer* layer : linears) {
    Int8Scaling& input = statistics.inputs[layer->input] = {input_factors(graph, *layer, linears, moments)};
    want({.value = layer->input, .factors = input.factors}, input.range);
    for (const Node* node : layer->nodes) {
      if (form != Int8Form::kQOperator) break;
      const Calibrated product = product_of(graph, *node, moments);
      want(product, (statistics.products[node->output()] = {product.factors}).range);
    }
  }
  if (form == Int8Form::kDynamic) return statistics;
  for (const auto& [node, result] : int8_region(graph, Usage(graph), layers)) {
    for (const ValueId value : {node->inputs[0], result}) {
      if (!statistics.ranges.contains(value)) want({value}, statistics.ranges[value]);
    }
  }
  const std::vector<ValueRange> ranges = calibrate(graph, wanted, batches, calibration, for_part(options, 0.5, 0.5));
  for (size_t index = 0; index < ranges.size(); ++index) *places[index] = ranges[index];
  for (auto& [output, product] : statistics.products) {
    if (!product.factors.empty()) product.range = {product.range.low * kHeadroom, product.range.high * kHeadroom};
  }
  return statistics;
}

}  // namespace burnish
