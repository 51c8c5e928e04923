#pragma once

// Included first by each file that compiles a table of routines once for each instruction set. Highway's own dispatch
// is not used, as it needs Highway's library and knows nothing of BURNISH_ISA.
#include "base/cpu.h"

#if defined(__x86_64__)
#define HWY_DISABLED_TARGETS (~(HWY_SSE2 | HWY_AVX2 | HWY_AVX3))
#define HWY_DISABLE_PCLMUL_AES
#define HWY_COMPILE_ALL_ATTAINABLE
#define BURNISH_FOR_ISA(isa, table) \
  ((isa) >= Isa::kAvx512 ? N_AVX3::table : (isa) == Isa::kAvx2 ? N_AVX2::table : HWY_STATIC_NAMESPACE::table)
#else
// Vectors of unknown size cannot be held in arrays, as register tiles are.
#define HWY_DISABLED_TARGETS HWY_ALL_SVE
#define HWY_COMPILE_ONLY_STATIC
// What the compiler may assume anyway, such as NEON on 64-bit Arm.
#define BURNISH_FOR_ISA(isa, table) (static_cast<void>(isa), HWY_STATIC_NAMESPACE::table)
#endif
