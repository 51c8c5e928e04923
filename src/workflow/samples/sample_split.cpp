#include "workflow/samples/sample_split.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

namespace burnish {
namespace {

using Indices = std::vector<int64_t>;

constexpr int64_t kLeastSamples = 12;
// Enough to compare a top 10 among, and few enough that a list holds several queries.
constexpr size_t kPassagesInARun = 24;
constexpr int64_t kTokensInAGroup = 384;
constexpr size_t kMostTextsInAGroup = 32;
constexpr size_t kMostOthersInAGroup = 8;

// Places in the order of their multiples of the golden ratio, less the whole part. Any beginning of that order is
// evenly spread, and falls in step with no period in the data.
template <class T>
std::vector<T> spread(std::vector<T> items) {
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  std::vector<uint64_t> places(items.size());
  std::iota(places.begin(), places.end(), 0);
  std::ranges::sort(places, {}, [](uint64_t place) { return (place + 1) * kGoldenRatio; });
  std::vector<T> result;
  result.reserve(items.size());
  for (const uint64_t place : places) result.push_back(std::move(items[place]));
  return result;
}

Indices without_copies(const Samples& samples) {
  std::unordered_set<uint64_t> seen;
  Indices indices;
  for (int64_t sample = 0; sample < samples.size(); ++sample) {
    if (seen.insert(samples.fingerprint(sample)).second) indices.push_back(sample);
  }
  return indices;
}

// Pairs with the same first text make a family, and any other sample is one by itself.
std::vector<Indices> families_of(const Samples& samples, const Indices& indices, bool by_query) {
  std::unordered_map<std::string_view, size_t> places;
  std::vector<Indices> families;
  for (const int64_t sample : indices) {
    size_t place = families.size();
    if (by_query && samples.texts()[sample].second) {
      place = places.try_emplace(samples.texts()[sample].first, place).first->second;
    }
    if (place == families.size()) families.emplace_back();
    families[place].push_back(sample);
  }
  return families;
}

// Each family goes whole to the shortest list, of which the first wins a tie. The lists are in the data's order.
std::array<Indices, 3> deal(std::vector<Indices> families) {
  std::array<Indices, 3> lists;
  for (const Indices& family : spread(std::move(families))) {
    Indices& shortest = *std::ranges::min_element(lists, {}, &Indices::size);
    shortest.insert(shortest.end(), family.begin(), family.end());
  }
  for (Indices& list : lists) std::ranges::sort(list);
  return lists;
}

// A run of each family's members in turn, so that a list which is cut short still has rankings to compare.
Indices in_runs(std::vector<Indices> families) {
  families = spread(std::move(families));
  for (Indices& family : families) family = spread(std::move(family));
  Indices result;
  for (size_t first = 0; !families.empty(); first += kPassagesInARun) {
    for (const Indices& family : families) {
      const size_t end = std::min(family.size(), first + kPassagesInARun);
      result.insert(result.end(), family.begin() + first, family.begin() + end);
    }
    std::erase_if(families, [&](const Indices& family) { return family.size() <= first + kPassagesInARun; });
  }
  return result;
}

}  // namespace

SampleSplit split_samples(const Samples& samples, int64_t most_tokens) {
  const Indices distinct = without_copies(samples);
  const bool are_texts = !samples.texts().empty();
  std::array<Indices, 3> lists = deal(families_of(samples, distinct, are_texts));
  // Too few queries, or one that has most of the pairs, would leave a list with too little.
  const int64_t shortest = std::ssize(*std::ranges::min_element(lists, {}, &Indices::size));
  const int64_t fair_share = std::ssize(distinct) / 3;
  if (shortest < std::max(std::min(fair_share, kLeastSamples), fair_share / 4)) {
    lists = deal(families_of(samples, distinct, false));
  }
  const auto cut = [&](const Indices& list) { return first_samples(samples, list, most_tokens, kLeastSamples); };
  return {.calibration = cut(spread(lists[2])),
          .selection = cut(spread(lists[1])),
          .held_out = cut(in_runs(families_of(samples, lists[0], are_texts)))};
}

SampleSplit split_passages(const Samples& samples, int64_t calibration_tokens, int64_t selection_tokens,
                           int64_t held_out_tokens) {
  constexpr int64_t kLeastPassages = 4;
  SampleSplit split;
  const std::array turns = {&split.held_out, &split.selection, &split.calibration, &split.calibration,
                            &split.calibration};
  for (size_t turn = 0; const int64_t sample : spread(without_copies(samples)))
    turns[turn++ % turns.size()]->push_back(sample);
  const auto cut = [&](Indices& list, int64_t most) {
    list = first_samples(samples, spread(list), most, kLeastPassages);
  };
  cut(split.calibration, calibration_tokens);
  cut(split.selection, selection_tokens);
  cut(split.held_out, held_out_tokens);
  return split;
}

int64_t distinct_samples(const Samples& samples) { return std::ssize(without_copies(samples)); }

std::vector<int64_t> first_samples(const Samples& samples, std::span<const int64_t> indices, int64_t most_tokens,
                                   int64_t least_samples) {
  Indices result;
  int64_t tokens = 0;
  for (const int64_t sample : indices) {
    tokens += samples.token_count(sample);
    if (tokens > most_tokens && std::ssize(result) >= least_samples) break;
    result.push_back(sample);
  }
  return result;
}

std::vector<std::vector<int64_t>> group_samples(const Samples& samples, std::span<const int64_t> indices) {
  Indices order(indices.begin(), indices.end());
  std::ranges::stable_sort(order, {}, [&](int64_t sample) { return samples.token_count(sample); });
  const std::optional<int64_t> fixed = samples.fixed_rows();
  const size_t most_rows = fixed.value_or(samples.takes_tokens() ? kMostTextsInAGroup : kMostOthersInAGroup);
  std::vector<Indices> groups;
  for (const int64_t sample : order) {
    // Every row is padded to the length of the last.
    const auto has_room = [&](const Indices& group) {
      return group.size() < most_rows &&
             (fixed || (std::ssize(group) + 1) * samples.token_count(sample) <= kTokensInAGroup);
    };
    if (groups.empty() || !has_room(groups.back())) groups.emplace_back();
    groups.back().push_back(sample);
  }
  if (fixed && !groups.empty()) {
    Indices& last = groups.back();
    for (size_t copied = 0; last.size() < most_rows; ++copied) last.push_back(last[copied]);
  }
  return groups;
}

}  // namespace burnish
