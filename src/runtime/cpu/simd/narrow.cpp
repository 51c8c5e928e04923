#include "runtime/cpu/narrow/routines.h"
#include "runtime/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/simd/narrow.cpp"
#include <hwy/foreach_target.h>

#include "runtime/cpu/simd/decode-inl.h"
#include "runtime/cpu/simd/encode-inl.h"
#include "runtime/cpu/simd/narrow_gemm-inl.h"

namespace burnish::cpu::HWY_NAMESPACE {
namespace {

constexpr NarrowRoutines kNarrowRoutines = {encode, encode_bytes, multiply_narrow, decode, largest_strand};

}  // namespace
}  // namespace burnish::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace burnish::cpu {

const NarrowRoutines& narrow_routines_for(Isa isa) { return BURNISH_FOR_ISA(isa, kNarrowRoutines); }

}  // namespace burnish::cpu
#endif
