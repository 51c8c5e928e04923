#include "pipelines/tokens/timestamps.h"

#include <algorithm>
#include <cmath>

#include "pipelines/tokens/scores.h"

namespace burnish {
namespace {

double log_of_total(std::span<const float> scores) {
  const float highest = highest_score(scores);
  if (highest == kBanned) return highest;
  double total = 0;
  for (const float score : scores) total += std::exp(score - highest);
  return highest + std::log(total);
}

}  // namespace

void keep_segments_whole(const Timestamps& times, int64_t end_of_text, std::span<const int64_t> written,
                         std::span<float> scores) {
  const int64_t size = std::ssize(scores);
  const int64_t first = std::min(times.first, size);
  const auto ban = [&](int64_t from, int64_t to) {
    std::fill(scores.begin() + std::min(from, size), scores.begin() + std::min(to, size), kBanned);
  };
  const auto is_time = [&](int64_t id) { return id >= times.first; };

  ban(times.first - 1, times.first);
  if (written.empty()) {
    ban(0, first);
    if (times.longest_wait) ban(first + std::min(*times.longest_wait, size) + 1, size);
  } else if (!is_time(written.back())) {
    const auto latest = std::find_if(written.rbegin(), written.rend(), is_time);
    if (latest != written.rend()) ban(first, *latest + 1);
  } else if (written.size() == 1 || is_time(written[written.size() - 2])) {
    ban(first, size);  // A segment has begun.
  } else {
    ban(0, end_of_text);  // One has ended, and the next may begin at the same time.
    ban(first, written.back());
  }
  if (log_of_total(scores.subspan(first)) > highest_score(scores.first(first))) ban(0, first);
}

WholeSegments whole_segments(const Timestamps& times, std::span<const int64_t> written) {
  const int64_t count = std::ssize(written);
  const auto is_time = [&](int64_t at) { return written[at] >= times.first; };
  // A lone time at the end says that the rest of the window is silent.
  if (count >= 2 && is_time(count - 1) && !is_time(count - 2)) return {count};
  for (int64_t end = count; end >= 2; --end) {
    if (is_time(end - 1) && is_time(end - 2)) return {end, written[end - 2] - times.first};
  }
  return {count};
}

}  // namespace burnish
