#include "runtime/tuning.h"

#include <algorithm>
#include <bit>
#include <memory>
#include <utility>

#include "base/codec.h"
#include "runtime/kept_results.h"

namespace burnish {
namespace {

thread_local Tuning* running = nullptr;

Tuning::Winners kept_winners(const std::string& device) {
  const std::optional<std::string> kept = recall_result(kKeptTuning, device);
  return kept ? from_bytes<Tuning::Winners>(*kept) : Tuning::Winners();
}

}  // namespace

Tuning::Scope::Scope(Tuning& tuning) : earlier_(running) {
  running = tuning.winners_.empty() && !tuning.is_surveying() ? nullptr : &tuning;
}

Tuning::Scope::~Scope() { running = earlier_; }

Tuning::Tuning(std::string device, const Winners& stored)
    : device_(std::move(device)), winners_(kept_winners(device_)) {
  for (const auto& entry : stored) {
    if (entry.first.ends_with(" on " + device_)) winners_.insert(entry);
  }
}

Tuning* Tuning::current() { return running; }

std::string Tuning::key_of(std::string_view op, int64_t rows, std::initializer_list<int64_t> sizes, DType dtype) const {
  return text("{} {}x{} {} on {}", op, std::bit_ceil(static_cast<uint64_t>(rows)), join(sizes, "x"), dtype, device_);
}

std::string_view Tuning::winner(const std::string& key) const {
  const auto found = winners_.find(key);
  return found == winners_.end() ? std::string_view() : found->second;
}

void Tuning::set_winner(const std::string& key, const std::string& variant) {
  if (std::exchange(winners_[key], variant) != variant) ++revision_;
}

std::map<std::string, Tuning::Choice> Tuning::survey(FunctionRef<void()> work) {
  std::map<std::string, Choice> offers;
  const std::shared_ptr<void> stop(nullptr, [this](void*) { offers_ = nullptr; });
  offers_ = &offers;
  ++revision_;
  work();
  return offers;
}

size_t Tuning::choose(const std::string& key, std::span<const std::string_view> variants) {
  if (is_surveying()) offer(key, {{variants.begin(), variants.end()}, std::string(variants.front())});
  return (std::ranges::find(variants, winner(key)) - variants.begin()) % variants.size();
}

void Tuning::keep() const {
  Winners all = winners_;
  all.merge(kept_winners(device_));
  keep_result(kKeptTuning, device_, to_bytes(std::move(all)));
}

}  // namespace burnish
