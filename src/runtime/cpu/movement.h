#pragma once

// Kernels that move elements of any size without computing on them. Their operands are their operators'.
#include <memory>

#include "base/cpu.h"
#include "ir/attributes.h"
#include "ir/ops/slicing.h"
#include "runtime/kernel.h"

namespace burnish::cpu {

/// An empty `order` reverses the axes.
std::unique_ptr<Kernel> make_transpose(Isa isa, Integers order);
std::unique_ptr<Kernel> make_slice();
std::unique_ptr<Kernel> make_concat(int64_t axis);
std::unique_ptr<Kernel> make_split(int64_t axis);
/// For Expand and Tile.
std::unique_ptr<Kernel> make_repeat();
/// Writes one element everywhere.
std::unique_ptr<Kernel> make_fill(Tensor element);
std::unique_ptr<Kernel> make_pad(ops::PadMode mode);
std::unique_ptr<Kernel> make_trilu(bool upper);

struct BlockOrder {
  int64_t block;
  bool channel_first;  ///< ONNX's CRD.
  bool to_space;
};
/// For DepthToSpace and SpaceToDepth.
std::unique_ptr<Kernel> make_block_shuffle(Isa isa, const BlockOrder& order);

std::unique_ptr<Kernel> make_gather(int64_t axis);
std::unique_ptr<Kernel> make_gather_elements(int64_t axis);
std::unique_ptr<Kernel> make_gather_nd(int64_t batch_axes);
/// Without a reduction.
std::unique_ptr<Kernel> make_scatter_nd();

/// Of float32.
std::unique_ptr<Kernel> make_top_k(int64_t axis, bool largest);

/// A kernel that needs no memory of its own, from its `run`.
template <class Run>
std::unique_ptr<Kernel> kernel_of(Run run) {
  class Simple : public Kernel {
   public:
    explicit Simple(Run run) : run_(std::move(run)) {}
    void run(const KernelCall& call) const override { run_(call); }

   private:
    Run run_;
  };
  return std::make_unique<Simple>(std::move(run));
}

}  // namespace burnish::cpu
