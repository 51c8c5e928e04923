// Compiles the routines once for each instruction set. Highway's own dispatch is not used, as it needs Highway's
// library and knows nothing of BURNISH_ISA.
#include "runtime/cpu/routines.h"

#if defined(__x86_64__)
#define HWY_DISABLED_TARGETS (~(HWY_SSE2 | HWY_AVX2 | HWY_AVX3))
#define HWY_DISABLE_PCLMUL_AES
#define HWY_COMPILE_ALL_ATTAINABLE
#else
// Vectors of unknown size cannot be held in arrays, as register tiles are.
#define HWY_DISABLED_TARGETS HWY_ALL_SVE
#define HWY_COMPILE_ONLY_STATIC
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/simd/routines.cpp"
#include <hwy/foreach_target.h>

#include "runtime/cpu/simd/attention-inl.h"
#include "runtime/cpu/simd/gemm-inl.h"
#include "runtime/cpu/simd/rows-inl.h"

namespace burnish::cpu::HWY_NAMESPACE {
namespace {

constexpr Routines kRoutines = {kPanelWidth, multiply_panel, attend, normalize, activate, add_scaled};

}  // namespace
}  // namespace burnish::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace burnish::cpu {

const Routines& routines_for([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  if (isa == Isa::kAvx512) return N_AVX3::kRoutines;
  if (isa == Isa::kAvx2) return N_AVX2::kRoutines;
#endif
  // What the compiler may assume anyway: SSE2 on x86-64, and NEON on 64-bit Arm.
  return HWY_STATIC_NAMESPACE::kRoutines;
}

}  // namespace burnish::cpu
#endif
