#pragma once

// How much of each top 10 a lossy model keeps. A top 10 of ten or fewer says nothing, and gives no result.
#include <optional>
#include <vector>

#include "workflow/reports/meaning.h"

namespace burnish {

/// One query's score for each thing that it chooses among.
struct Ranking {
  std::vector<double> before;
  std::vector<double> after;
};

std::optional<Neighbours> compare_rankings(const std::vector<Ranking>& rankings);

/// Each sample's embedding is a query among the others, by cosine.
std::optional<Neighbours> compare_embeddings(std::vector<std::vector<double>> before,
                                             std::vector<std::vector<double>> after);

}  // namespace burnish
