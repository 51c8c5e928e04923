#include "measure/input_moments.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>

#include "runners/engine_runner.h"

namespace burnish {
namespace {

// (rows, sums) -> sums + rows' . rows
std::unique_ptr<Runner> open_product_adder(int threads) {
  Builder b;
  const Dim width = Dim::symbol("width");
  const ValueId rows = b.input("rows", {DType::kFloat32, Shape{Dim::symbol("count"), width}});
  const ValueId sums = b.input("sums", {DType::kFloat32, Shape{width, width}});
  b.output("more", b.op("Gemm", {rows, rows, sums}, {{"transA", 1}}));
  return open_engine(Model{.parts = {{.graph = b.finish()}}}, {.threads = threads});
}

using Rows = std::vector<std::span<const float>>;

// A transformer's first token can be a thousand times as large as the others. The next norm takes that away, along with
// its errors, so such a row counts as if it were shrunk by this factor.
std::vector<float> shrinks_of(const Rows& rows) {
  constexpr double kMostTimesMedian = 10;
  std::vector<double> energies(rows.size());
  std::ranges::transform(rows, energies.begin(), [](std::span<const float> row) {
    return std::transform_reduce(row.begin(), row.end(), 0.0, std::plus(), [](double x) { return x * x; });
  });
  std::vector<double> sorted = energies;
  const auto median = sorted.begin() + std::ssize(sorted) / 2;
  std::ranges::nth_element(sorted, median);
  const double most = kMostTimesMedian * *median;
  std::vector<float> shrinks(rows.size());
  std::ranges::transform(energies, shrinks.begin(), [&](double energy) {
    return most > 0 && energy > most ? static_cast<float>(std::sqrt(most / energy)) : 1;
  });
  return shrinks;
}

class Accumulator {
 public:
  /// Products are summed only with an `adder`.
  Accumulator(int64_t channels, const Runner* adder)
      : channels_(channels), adder_(adder), sums_(channels), squares_(channels), largest_(channels) {
    for (int64_t first = 0; adder != nullptr && first < channels; first += section_width(channels)) {
      const int64_t width = std::min(section_width(channels), channels - first);
      std::ranges::fill(products_.emplace_back(Tensor::allocate(DType::kFloat32, {width, width})).elements<float>(), 0);
    }
  }

  void add(const TensorView& input) {
    const std::span<const float> elements = input.elements<float>();
    Rows rows;
    for (size_t first = 0; first < elements.size(); first += channels_) {
      const auto row = elements.subspan(first, channels_);
      if (std::ranges::all_of(row, [](float x) { return std::isfinite(x); })) rows.push_back(row);
    }
    if (rows.empty()) return;
    note_extremes(rows);
    const std::vector<float> shrinks = shrinks_of(rows);
    for (size_t index = 0; index < rows.size(); ++index) {
      const double weight = shrinks[index] * shrinks[index];
      for (int64_t channel = 0; channel < channels_; ++channel) {
        const double x = rows[index][channel];
        sums_[channel] += weight * x;
        squares_[channel] += weight * x * x;
        largest_[channel] = std::max(largest_[channel], shrinks[index] * std::abs(rows[index][channel]));
      }
      weight_ += weight;
    }
    rows_ += std::ssize(rows);
    add_products(rows, shrinks);
  }

  InputMoments finish() {
    const double share = rows_ == 0 ? 0 : 1 / weight_;
    const auto means_of = [&](const std::vector<double>& totals) {
      std::vector<float> means(totals.size());
      std::ranges::transform(totals, means.begin(), [&](double total) { return static_cast<float>(total * share); });
      return means;
    };
    for (const Tensor& section : products_) {
      for (float& product : section.elements<float>()) product *= static_cast<float>(share);
    }
    return {
        rows_, means_of(sums_), means_of(squares_), std::move(largest_), std::move(products_), std::move(extremes_)};
  }

 private:
  void note_extremes(const Rows& rows) {
    while (std::ssize(extremes_) < 2 * channels_) extremes_.insert(extremes_.end(), rows[0].begin(), rows[0].end());
    float* const least = extremes_.data();
    float* const greatest = least + channels_;
    for (const std::span<const float> row : rows) {
      for (int64_t channel = 0; channel < channels_; ++channel) {
        least[channel] = std::min(least[channel], row[channel]);
        greatest[channel] = std::max(greatest[channel], row[channel]);
      }
    }
  }

  void add_products(const Rows& rows, const std::vector<float>& shrinks) {
    int64_t first = 0;
    for (Tensor& sums : products_) {
      const int64_t width = sums.shape[0];
      const Tensor section = Tensor::allocate(DType::kFloat32, {std::ssize(rows), width});
      auto next = section.elements<float>().begin();
      for (size_t index = 0; index < rows.size(); ++index) {
        next = std::ranges::transform(rows[index].subspan(first, width), next, [shrink = shrinks[index]](float x) {
                 return shrink * x;
               }).out;
      }
      sums = adder_->run(std::array{NamedTensor{"rows", section}, NamedTensor{"sums", sums}}).front();
      first += width;
    }
  }

  int64_t channels_;
  const Runner* adder_;
  int64_t rows_ = 0;
  double weight_ = 0;
  std::vector<double> sums_;
  std::vector<double> squares_;
  std::vector<float> largest_;
  std::vector<Tensor> products_;
  std::vector<float> extremes_;
};

}  // namespace

std::vector<InputMoments> input_moments(const Graph& graph, std::span<const ValueId> values, const BatchStream& batches,
                                        const TapOptions& options, bool with_products) {
  std::vector<Values> groups;
  groups.reserve(values.size());
  for (const ValueId value : values) groups.push_back({value});
  return joint_moments(graph, groups, batches, options, with_products);
}

std::vector<InputMoments> joint_moments(const Graph& graph, std::span<const Values> groups, const BatchStream& batches,
                                        const TapOptions& options, bool with_products) {
  const std::unique_ptr<Runner> adder = with_products ? open_product_adder(options.threads) : nullptr;
  std::vector<Accumulator> accumulators;
  Values values;
  std::vector<size_t> owners;
  for (const Values& group : groups) {
    values.insert(values.end(), group.begin(), group.end());
    owners.resize(values.size(), accumulators.size());
    accumulators.emplace_back(graph.type(group.front()).fixed(-1), adder.get());
  }
  tap_values(graph, values, batches, options,
             [&](size_t index, const TensorView& input) { accumulators[owners[index]].add(input); });
  std::vector<InputMoments> moments(groups.size());
  std::ranges::transform(accumulators, moments.begin(), &Accumulator::finish);
  return moments;
}

}  // namespace burnish
