#include "runtime/kept_caches.h"

#include <algorithm>
#include <optional>

#include "base/arithmetic.h"
#include "ir/caches.h"
#include "runtime/bound_plan.h"
#include "runtime/context.h"
#include "runtime/passed_caches.h"

namespace burnish {
namespace {

class KeptCaches : public State {
 public:
  KeptCaches(const Runner& runner, const DecodingPlan& plan, CallGuard guard, ThreadPool& pool,
             const StateOptions& options)
      : runner_(runner),
        plan_(plan.plan),
        pasts_(plan.inputs),
        guard_(std::move(guard)),
        pool_(pool),
        options_(options),
        store_(pasts_.caches),
        views_(runner.signature().inputs.size() + 1),
        usual_signature_(signature_with({})) {
    if (BoundPlan::suits(plan_)) bound_.emplace(plan_, pool);
    for (size_t position = 0; position + 1 < views_.size(); ++position) {
      if (!is_past(position)) others_.push_back(position);
    }
    views_.back() = {DType::kInt64, {}, &room_};
  }

  TensorView advance(std::span<const NamedTensor> inputs) override {
    const auto names_past = [&](const NamedTensor& input) {
      return std::ranges::count(usual_signature_.inputs, input.name, &Port::name) == 0;
    };
    const bool gives_pasts = std::ranges::any_of(inputs, names_past);
    gives_pasts ? signature_with(inputs).check(inputs) : usual_signature_.check(inputs);
    for (const size_t position : others_) {
      const TensorView* given = find_tensor(inputs, name_of(position));
      views_[position] = given != nullptr ? *given : TensorView();
    }
    const Extents& shape = views_[pasts_.counting_input].shape;
    const int64_t rows = shape[0];
    const int64_t fresh = shape[pasts_.counting_axis];
    if (fresh == 0) fail("the input '{}' has no new positions", name_of(pasts_.counting_input));
    if (gives_pasts) replace_caches(inputs, rows);
    if (length_ > 0 && rows != store_.rows()) {
      fail("the caches hold {} rows, but the input '{}' has {}", store_.rows(), name_of(pasts_.counting_input), rows);
    }
    reserve(rows, checked_add(length_, fresh), length_);
    for (size_t index = 0; index < pasts_.caches.size(); ++index) {
      const CacheStore::Cache& cache = pasts_.caches[index];
      views_[pasts_.positions[index]] = {
          DType::kFloat32, {rows, cache.heads, length_, cache.size}, store_.start(index)};
    }
    if (!guard_(std::span(views_).first(views_.size() - 1))) return advance_on_copies(inputs, rows);
    TensorView last = run();
    length_ += fresh;
    Extents without_positions = {last.shape[0]};
    for (int axis = 2; axis < last.shape.rank(); ++axis) without_positions.push_back(last.shape[axis]);
    last.shape = without_positions;
    return last;
  }

  int64_t length() const override { return length_; }
  void rewind(int64_t kept) override { length_ = std::clamp<int64_t>(kept, 0, length_); }

 private:
  const std::string& name_of(size_t position) const { return runner_.signature().inputs[position].name; }
  bool is_past(size_t position) const { return std::ranges::count(pasts_.positions, position) > 0; }

  // The model's, without the pasts that are not among `given`.
  Signature signature_with(std::span<const NamedTensor> given) const {
    const Signature& whole = runner_.signature();
    Signature signature{.dim_limits = whole.dim_limits, .names_bind = whole.names_bind};
    for (size_t position = 0; position < whole.inputs.size(); ++position) {
      if (is_past(position) && find_tensor(given, name_of(position)) == nullptr) continue;
      signature.inputs.push_back(whole.inputs[position]);
    }
    return signature;
  }

  void reserve(int64_t rows, int64_t positions, int64_t kept) {
    store_.reserve(rows, std::max(positions, options_.capacity), kept);
    room_ = store_.room();
  }

  // By the pasts among `given`, which must agree with each other and with the caches that stay.
  void replace_caches(std::span<const NamedTensor> given, int64_t rows) {
    const auto past_of = [&](size_t position) { return find_tensor(given, name_of(position)); };
    const bool all = std::ranges::all_of(pasts_.positions, past_of);
    const int64_t length = all ? past_of(pasts_.positions.front())->shape[kCacheAxis] : length_;
    for (size_t index = 0; index < pasts_.caches.size(); ++index) {
      const Tensor* past = past_of(pasts_.positions[index]);
      const Extents wanted = {rows, pasts_.caches[index].heads, length, pasts_.caches[index].size};
      if (past == nullptr || past->shape == wanted) continue;
      fail("the input '{}' must have the shape {}, but it has {}", name_of(pasts_.positions[index]), wanted,
           past->shape);
    }
    if (!all && (length == 0 || rows != store_.rows())) return;
    reserve(rows, length, all ? 0 : length);
    length_ = length;
    for (size_t index = 0; index < pasts_.caches.size(); ++index) {
      if (const Tensor* past = past_of(pasts_.positions[index])) store_.write(index, *past);
    }
  }

  TensorView run() {
    if (bound_) return bound_->run(views_, options_.profile);
    last_ = context_.run(plan_, views_, 0, pool_, options_.profile).front();
    return last_;
  }

  TensorView advance_on_copies(std::span<const NamedTensor> inputs, int64_t rows) {
    std::vector<NamedTensor> all(inputs.begin(), inputs.end());
    std::vector<std::string> outputs = {runner_.signature().outputs.front().name};
    const std::vector<CachePair> pairs = cache_pairs(runner_.signature());
    for (size_t index = 0; index < pairs.size(); ++index) {
      if (find_tensor(inputs, pairs[index].past) == nullptr)
        all.push_back({pairs[index].past, store_.read(index, length_)});
      outputs.push_back(pairs[index].present);
    }
    const std::vector<Tensor> results = runner_.run(all, outputs, {.profile = options_.profile});
    last_ = last_position(results.front());
    all.clear();
    for (size_t index = 0; index < pairs.size(); ++index) all.push_back({pairs[index].past, results[index + 1]});
    replace_caches(all, rows);
    return last_;
  }

  const Runner& runner_;
  const Plan& plan_;
  const CacheInputs& pasts_;
  CallGuard guard_;
  ThreadPool& pool_;
  StateOptions options_;
  CacheStore store_;
  int64_t length_ = 0;
  int64_t room_ = 0;
  /// The plan's inputs.
  std::vector<TensorView> views_;
  Signature usual_signature_;
  /// The positions of the inputs that are not pasts.
  std::vector<size_t> others_;
  std::optional<BoundPlan> bound_;
  /// For a plan whose shapes depend on its data.
  Context context_;
  Tensor last_;
};

}  // namespace

std::unique_ptr<State> kept_caches(const Runner& runner, const DecodingPlan& plan, CallGuard guard, ThreadPool& pool,
                                   const StateOptions& options) {
  return std::make_unique<KeptCaches>(runner, plan, std::move(guard), pool, options);
}

}  // namespace burnish
