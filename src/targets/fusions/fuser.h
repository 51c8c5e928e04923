#pragma once

// A rule builds a fused node first and asks the target last: what it built in vain is dead code.
#include "ir/rewriter.h"
#include "targets/target.h"

namespace burnish::fusing {

constexpr ValueId kNone = ValueId::kNone;

class Fuser : public Rewriter {
 public:
  /// The target is asked as if float32 nodes computed in `dtype`.
  Fuser(const Graph& source, const Target& target, DType dtype) : Rewriter(source), target_(target), dtype_(dtype) {}

  const Target& target() const { return target_; }
  bool narrows() const { return dtype_ != DType::kFloat32; }

  /// The outputs of a node of one of ONNX Runtime's operators, of which only the first and the last may be read. Empty
  /// where the target does not welcome that use.
  Values fused_outputs(std::string_view op, Values inputs, const Attributes& attributes, size_t output_count);
  /// The same for one output, or kNone.
  ValueId fused(std::string_view op, Values inputs, const Attributes& attributes = {});
  /// Returns false for kNone.
  bool replace_output(const Node& node, ValueId result);

  /// Whether the source has a shape of that rank for the value.
  bool has_rank(ValueId value, int64_t rank) const;

 private:
  const Target& target_;
  DType dtype_;
};

/// GroupNorm, and convolutions with all that lies between them, in the layout that the target takes.
Graph fuse_images(const Graph& graph, const Target& target, DType dtype);

// The rules for rows of features.
bool fuse_attention(Fuser& b, const Node& node);
bool fuse_decoder_attention(Fuser& b, const Node& node);
bool fuse_activation(Fuser& b, const Node& node);
bool fuse_residual(Fuser& b, const Node& node);

/// A value of the new graph, less a bias that a fused operator may add itself.
struct Unbiased {
  ValueId value;
  ValueId bias = kNone;
};

/// The Linear with a bias that makes a value of the source for its one reader, or null.
const Node* biased_linear(const Fuser& b, ValueId value);
Unbiased without_bias(Fuser& b, const Node& linear);
Unbiased without_bias(Fuser& b, ValueId value);

}  // namespace burnish::fusing
