#pragma once

#include <optional>
#include <set>

#include "flows/drafts/specimens.h"
#include "flows/steps/kind.h"
#include "workflow/lossy/method.h"

namespace burnish::flows {

/// A piece with its layers found, and what the methods of lowering a precision need.
class Lowering {
 public:
  enum class Raises : uint8_t { kEverything, kLinears };

  /// All three must outlive this. The target may fuse only what the piece has fused already.
  Lowering(StepWork& work, const Draft& draft, const Piece& piece, Raises raises = Raises::kEverything);
  Lowering(const Lowering&) = delete;
  Lowering& operator=(const Lowering&) = delete;

  const Graph& graph() const { return raised_; }
  const std::vector<Layer>& layers() const { return workpiece_.layers; }
  BuildOptions& options() { return options_; }
  Target& target() { return workpiece_.target; }
  /// With its samples, which are gathered when this is first called.
  const Workpiece& workpiece();

  /// The nodes of the layers that a list of names in the options leaves, by `nodes_to_exclude` and one of those to
  /// include.
  std::set<const Node*> nodes_wanted(const Field& excluded, const Field& included);

  /// For the writer, from a form of `graph`.
  Graph finished(const Graph& changed);
  /// The whole piece in 16-bit floats, but for what the `options` keep.
  Graph in_half(DType dtype);

 private:
  void warn_of_lost_operators(const Graph& result);

  StepWork& work_;
  const Draft& draft_;
  const Piece& piece_;
  Raises raises_;
  Graph raised_;
  BuildOptions options_;
  Workpiece workpiece_;
  std::optional<Specimens> specimens_;
};

}  // namespace burnish::flows
