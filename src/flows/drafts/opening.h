#pragma once

#include <memory>

#include "flows/drafts/draft.h"
#include "flows/venue.h"

namespace burnish::flows {

/// Opens the pieces of drafts so that their answers can be compared: random operators give stored values.
class Opener {
 public:
  /// `place` must outlive this.
  Opener(const Workplace& place, std::filesystem::path scratch) : place_(place), scratch_(std::move(scratch)) {}

  std::unique_ptr<Worker> open_file(const Draft& draft, const Piece& piece, Purpose purpose);
  /// What gives the right values for a piece that a step found.
  std::unique_ptr<Runner> open_witness(const Draft& draft, const Piece& piece);
  /// Another graph, in the way that such a piece runs.
  std::unique_ptr<Runner> open_like_witness(const Draft& draft, const Graph& graph);

 private:
  std::unique_ptr<Worker> start(const Draft& draft, const Piece& piece, Purpose purpose) const;
  std::unique_ptr<Worker> start_copy(const Draft& draft, const Graph& graph, Purpose purpose);

  const Workplace& place_;
  std::filesystem::path scratch_;
  int copies_ = 0;
};

}  // namespace burnish::flows
