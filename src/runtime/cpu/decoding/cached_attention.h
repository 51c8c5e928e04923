#pragma once

#include <memory>

#include "base/cpu.h"
#include "ir/ops/attention.h"
#include "ir/ops/decoder_attention.h"
#include "runtime/kernel.h"

namespace burnish::cpu {

/// CachedAttention's input after those of DecoderAttention.
constexpr size_t kCacheRoom = ops::decoder_attention::kInputs;

struct CachedAttentionSettings {
  ops::HeadSizes sizes;
  float scale;
  float softcap;
  int64_t window;
  bool interleaved;
  bool half_cache;
};

/// compiler/engine_ops.h gives its operands. It checks the sizes that vary.
std::unique_ptr<Kernel> make_cached_attention(Isa isa, const CachedAttentionSettings& settings);

}  // namespace burnish::cpu
