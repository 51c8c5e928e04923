#pragma once

#include "ir/ops/attention.h"
#include "runtime/cpu/decoding/routines.h"
#include "runtime/kernel.h"

namespace burnish::cpu {

/// Attention for too few queries to fill a panel, as in a decoder's step. Threads share each query's keys.
class FewQueries {
 public:
  struct Sizes {
    int64_t sequences;
    int64_t queries;
    /// The most that one query sees.
    int64_t keys;
  };
  using GroupOf = FunctionRef<HeadGroup(int64_t sequence, int64_t kv_head)>;

  FewQueries(Isa isa, const ops::HeadSizes& heads) : routines_(decoding_routines_for(isa)), heads_(heads) {}

  int64_t scratch_bytes() const;
  /// It does not grow with the keys.
  int64_t workspace_bytes(int64_t sequences, int64_t queries) const;
  void run(const KernelCall& call, const Sizes& sizes, GroupOf group_of) const;

 private:
  int64_t share_floats() const { return heads_.heads / heads_.kv_heads * QueryShare::floats(heads_.value_size); }

  const DecodingRoutines& routines_;
  ops::HeadSizes heads_;
};

}  // namespace burnish::cpu
