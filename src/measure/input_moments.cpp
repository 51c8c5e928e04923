#include "measure/input_moments.h"

#include <algorithm>
#include <array>
#include <cmath>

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
    std::vector<std::span<const float>> rows;
    for (size_t first = 0; first < elements.size(); first += channels_) {
      const auto row = elements.subspan(first, channels_);
      if (std::ranges::all_of(row, [](float x) { return std::isfinite(x); })) rows.push_back(row);
    }
    for (const auto row : rows) {
      for (int64_t channel = 0; channel < channels_; ++channel) {
        const double x = row[channel];
        sums_[channel] += x;
        squares_[channel] += x * x;
        largest_[channel] = std::max(largest_[channel], std::abs(row[channel]));
      }
    }
    rows_ += std::ssize(rows);
    if (!rows.empty()) add_products(rows);
  }

  InputMoments finish() {
    const double share = rows_ == 0 ? 0 : 1.0 / static_cast<double>(rows_);
    const auto means_of = [&](const std::vector<double>& totals) {
      std::vector<float> means(totals.size());
      std::ranges::transform(totals, means.begin(), [&](double total) { return static_cast<float>(total * share); });
      return means;
    };
    for (const Tensor& section : products_) {
      for (float& product : section.elements<float>()) product *= static_cast<float>(share);
    }
    return {rows_, means_of(sums_), means_of(squares_), std::move(largest_), std::move(products_)};
  }

 private:
  void add_products(const std::vector<std::span<const float>>& rows) {
    int64_t first = 0;
    for (Tensor& sums : products_) {
      const int64_t width = sums.shape[0];
      const Tensor section = Tensor::allocate(DType::kFloat32, {std::ssize(rows), width});
      auto next = section.elements<float>().begin();
      for (const auto row : rows) next = std::ranges::copy(row.subspan(first, width), next).out;
      sums = adder_->run(std::array{NamedTensor{"rows", section}, NamedTensor{"sums", sums}}).front();
      first += width;
    }
  }

  int64_t channels_;
  const Runner* adder_;
  int64_t rows_ = 0;
  std::vector<double> sums_;
  std::vector<double> squares_;
  std::vector<float> largest_;
  std::vector<Tensor> products_;
};

}  // namespace

std::vector<InputMoments> input_moments(const Graph& graph, std::span<const ValueId> values, const BatchStream& batches,
                                        const TapOptions& options, bool with_products) {
  const std::unique_ptr<Runner> adder = with_products ? open_product_adder(options.threads) : nullptr;
  std::vector<Accumulator> accumulators;
  accumulators.reserve(values.size());
  for (const ValueId value : values) accumulators.emplace_back(graph.type(value).fixed(-1), adder.get());
  tap_values(graph, values, batches, options,
             [&](size_t index, const TensorView& input) { accumulators[index].add(input); });
  std::vector<InputMoments> moments(values.size());
  std::ranges::transform(accumulators, moments.begin(), &Accumulator::finish);
  return moments;
}

}  // namespace burnish
