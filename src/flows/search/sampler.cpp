#include "flows/search/sampler.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <random>
#include <set>

#include "flows/adapters.h"

namespace burnish::flows {
namespace {

double point_count(const std::vector<size_t>& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), 1.0, std::multiplies());
}

// The last step's choices turn fastest, so that neighbouring trials share their first steps.
class Sequential : public Sampler {
 public:
  explicit Sequential(std::vector<size_t> sizes) : sizes_(std::move(sizes)), next_(Point(sizes_.size())) {}

  std::optional<Point> next() override {
    std::optional<Point> point = next_;
    size_t place = sizes_.size();
    while (next_ && place > 0 && ++(*next_)[place - 1] == sizes_[place - 1]) (*next_)[--place] = 0;
    if (place == 0) next_.reset();
    return point;
  }

 private:
  std::vector<size_t> sizes_;
  std::optional<Point> next_;
};

class Random : public Sampler {
 public:
  Random(std::vector<size_t> sizes, int64_t seed) : sizes_(std::move(sizes)), random_(seed) {}

  std::optional<Point> next() override {
    if (static_cast<double>(seen_.size()) >= point_count(sizes_)) return std::nullopt;
    Point point(sizes_.size());
    // Not a distribution of <random>, as those differ between standard libraries.
    while (!seen_.insert(point).second)
      std::ranges::transform(sizes_, point.begin(), [&](size_t size) { return random_() % size; });
    return point;
  }

 private:
  std::vector<size_t> sizes_;
  std::mt19937_64 random_;
  std::set<Point> seen_;
};

class Tpe : public Sampler {
 public:
  Tpe(Host& host, const Search& search, std::vector<size_t> sizes, size_t objectives)
      : host_(host), sizes_(std::move(sizes)) {
    study_ = call_adapter(host, "tpe_start",
                          Field::object({{"sizes", Field::list_of(sizes_)},
                                         {"objectives", objectives},
                                         {"seed", search.seed},
                                         {"options", search.tpe_options.otherwise(Field::object())}}));
  }

  std::optional<Point> next() override {
    constexpr int kMostRepeats = 100;
    for (int repeats = 0; repeats < kMostRepeats && static_cast<double>(numbers_.size()) < point_count(sizes_);
         ++repeats) {
      const Field proposal = call_adapter(host_, "tpe_ask", study_);
      const std::vector<int64_t> values = proposal["point"].integers();
      Point point(values.begin(), values.end());
      if (numbers_.try_emplace(point, proposal["number"].integer()).second) return point;
      report(proposal["number"].integer(), merits_[point]);
    }
    return std::nullopt;
  }

  void tell(const Point& point, const std::optional<std::vector<double>>& merits) override {
    report(numbers_.at(point), merits_[point] = merits);
  }

 private:
  void report(int64_t number, const std::optional<std::vector<double>>& merits) {
    call_adapter(host_, "tpe_tell",
                 study_.with("number", number).with("merits", merits ? Field::list_of(*merits) : Field()));
  }

  Host& host_;
  std::vector<size_t> sizes_;
  Field study_;
  /// Optuna's, of the first time that it proposed each.
  std::map<Point, int64_t> numbers_;
  std::map<Point, std::optional<std::vector<double>>> merits_;
};

}  // namespace

std::unique_ptr<Sampler> make_sampler(Host& host, const Search& search, const std::vector<size_t>& sizes,
                                      size_t objectives) {
  if (search.sampler == Search::Sampler::kSequential || sizes.empty()) return std::make_unique<Sequential>(sizes);
  if (search.sampler == Search::Sampler::kRandom || objectives == 0)
    return std::make_unique<Random>(sizes, search.seed);
  return std::make_unique<Tpe>(host, search, sizes, objectives);
}

}  // namespace burnish::flows
