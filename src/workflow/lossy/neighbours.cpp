#include "workflow/lossy/neighbours.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace burnish {
namespace {

using Vectors = std::vector<std::vector<double>>;

constexpr size_t kTop = 10;
// The work grows with the square of the samples, and more queries would hardly move the mean.
constexpr size_t kMostQueries = 256;

// The earlier wins a tie.
std::vector<size_t> best_of(const std::vector<double>& scores) {
  std::vector<size_t> places(scores.size());
  std::iota(places.begin(), places.end(), 0);
  std::ranges::partial_sort(places, places.begin() + kTop, {}, [&](size_t place) {
    return std::pair(std::isnan(scores[place]) ? std::numeric_limits<double>::infinity() : -scores[place], place);
  });
  places.resize(kTop);
  return places;
}

double dot(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

void normalize(Vectors& vectors) {
  for (std::vector<double>& vector : vectors) {
    const double length = std::sqrt(dot(vector, vector));
    if (length == 0) continue;
    for (double& value : vector) value /= length;
  }
}

std::vector<double> likeness_to_others(const Vectors& vectors, size_t query) {
  std::vector<double> scores;
  for (size_t other = 0; other < vectors.size(); ++other) {
    if (other != query) scores.push_back(dot(vectors[query], vectors[other]));
  }
  return scores;
}

}  // namespace

std::optional<Neighbours> compare_rankings(const std::vector<Ranking>& rankings) {
  int64_t queries = 0;
  int64_t kept = 0;
  int64_t choices = 0;
  for (const auto& [before, after] : rankings) {
    if (before.size() <= kTop) continue;
    const std::vector<size_t> best = best_of(after);
    for (const size_t place : best_of(before)) kept += std::ranges::count(best, place);
    choices += std::ssize(before);
    ++queries;
  }
  if (queries == 0) return std::nullopt;
  return Neighbours{static_cast<double>(kept) / (kTop * queries), queries, (choices + queries / 2) / queries};
}

std::optional<Neighbours> compare_embeddings(Vectors before, Vectors after) {
  const auto is_odd = [&](const std::vector<double>& each) {
    return each.size() < 2 || each.size() != before[0].size();
  };
  if (std::ranges::any_of(before, is_odd) || std::ranges::any_of(after, is_odd)) return std::nullopt;
  normalize(before);
  normalize(after);
  std::vector<Ranking> rankings(std::min(before.size(), kMostQueries));
  for (size_t index = 0; index < rankings.size(); ++index) {
    const size_t query = index * before.size() / rankings.size();
    rankings[index] = {likeness_to_others(before, query), likeness_to_others(after, query)};
  }
  return compare_rankings(rankings);
}

}  // namespace burnish
