#include "runtime/cpu/decoding/few_queries.h"

#include <algorithm>

#include "runtime/cpu/parallel_work.h"

namespace burnish::cpu {
namespace {

constexpr int64_t kMostShares = 16;

// Not by the number of threads, so that results do not depend on that. Even, since the heads may be odd.
int64_t shares_of(int64_t keys) {
  constexpr int64_t kLeastToShare = 32;
  constexpr int64_t kKeysForTwo = 512;
  return keys < kLeastToShare ? 1 : std::min(kMostShares, 2 * ceil_div(keys, kKeysForTwo));
}

KeyRange part_of(KeyRange keys, int64_t share, int64_t shares) {
  const int64_t count = keys.end - keys.first;
  return {keys.first + count * share / shares, keys.first + count * (share + 1) / shares};
}

}  // namespace

int64_t FewQueries::scratch_bytes() const {
  return QueryShare::scratch_floats(heads_.heads / heads_.kv_heads, heads_.key_size) * int64_t{sizeof(float)};
}

int64_t FewQueries::workspace_bytes(int64_t sequences, int64_t queries) const {
  return sequences * heads_.kv_heads * queries * kMostShares * share_floats() * int64_t{sizeof(float)};
}

void FewQueries::run(const KernelCall& call, const Sizes& sizes, GroupOf group_of) const {
  // A unit is one query's heads that share their keys.
  const int64_t units = sizes.sequences * heads_.kv_heads * sizes.queries;
  const auto group_at = [&](int64_t unit) {
    const int64_t group = unit / sizes.queries;
    return group_of(group / heads_.kv_heads, group % heads_.kv_heads);
  };
  const int64_t shares = shares_of(sizes.keys);
  auto* const results = reinterpret_cast<float*>(call.workspace);
  const auto attend = [&](int64_t task, int thread) {
    const int64_t unit = task / shares;
    const HeadGroup group = group_at(unit);
    const KeyRange seen = group.seen_by(unit % sizes.queries, 1);
    const KeyRange keys = part_of(seen, task % shares, shares);
    const std::byte* const upcoming = task % shares + 1 < shares ? group.keys.row(keys.end)
                                      : unit + 1 < units         ? group_at(unit + 1).keys.row(seen.first)
                                                                 : group.keys.row(keys.first);
    routines_.attend_share(group, {unit % sizes.queries, keys, upcoming, results + task * share_floats(),
                                   reinterpret_cast<float*>(call.scratch_of(thread))});
  };
  constexpr int64_t kLeastSharedElements = 4096;  // Fewer are read in the time that it takes to tell another core.
  if (units * sizes.keys * heads_.key_size < kLeastSharedElements) {
    for (int64_t task = 0; task < units * shares; ++task) attend(task, 0);
  } else {
    call.pool.parallel_for(units * shares, attend);
  }
  parallel_work(call.pool, units, shares * share_floats(), [&](int64_t first, int64_t end, int) {
    for (int64_t unit = first; unit < end; ++unit) {
      routines_.join_shares(group_at(unit), unit % sizes.queries, results + unit * shares * share_floats(), shares);
    }
  });
}

}  // namespace burnish::cpu
