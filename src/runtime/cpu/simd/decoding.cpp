#include "runtime/cpu/decoding/routines.h"
#include "runtime/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/simd/decoding.cpp"
#include <hwy/foreach_target.h>

#include "runtime/cpu/simd/query_run-inl.h"
#include "runtime/cpu/simd/query_share-inl.h"

namespace burnish::cpu::HWY_NAMESPACE {
namespace {

constexpr DecodingRoutines kDecodingRoutines = {append, attend_share, join_shares, attend_run};

}  // namespace
}  // namespace burnish::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace burnish::cpu {

const DecodingRoutines& decoding_routines_for(Isa isa) { return BURNISH_FOR_ISA(isa, kDecodingRoutines); }

}  // namespace burnish::cpu
#endif
