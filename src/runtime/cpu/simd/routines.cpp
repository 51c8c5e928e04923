#include "runtime/cpu/routines.h"

#include "runtime/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/simd/routines.cpp"
#include <hwy/foreach_target.h>

#include "runtime/cpu/simd/attention-inl.h"
#include "runtime/cpu/simd/gemm-inl.h"
#include "runtime/cpu/simd/rows-inl.h"
#include "runtime/cpu/simd/streamed_gemm-inl.h"

namespace burnish::cpu::HWY_NAMESPACE {
namespace {

constexpr Routines kRoutines = {
    kPanelWidth, multiply_panel, multiply_streamed_panel, attend, normalize, activate, add_scaled, gate};

}  // namespace
}  // namespace burnish::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace burnish::cpu {

const Routines& routines_for(Isa isa) { return BURNISH_FOR_ISA(isa, kRoutines); }

}  // namespace burnish::cpu
#endif
