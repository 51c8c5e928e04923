// The dialect for NVRTC, and NVIDIA's instructions.

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

#define GLOBAL
#define LOCAL
#define INLINE static __device__ __forceinline__
#define KERNEL extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
#define THREAD ((int)threadIdx.x)
#define BLOCK ((int)blockIdx.x)
#define SHARED_MEMORY(name) extern __shared__ __align__(1024) char name[]
#define UNROLL _Pragma("unroll")
#define DO_NOT_UNROLL _Pragma("unroll 1")
#define MATH(name) name##f
#define EXCHANGING_LANES 32

INLINE void synchronize() { __syncthreads(); }
INLINE float float_of_bits(uint bits) { return __uint_as_float(bits); }
INLINE float exchange(float x, int lane_mask) { return __shfl_xor_sync(0xFFFFFFFF, x, lane_mask); }

INLINE float from_f16(ushort bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}

INLINE ushort to_f16(float x) {
  ushort bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}

INLINE float quick_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

#if __CUDA_ARCH__ >= 900
#define STARTS_EARLY
// A launch may begin while the one before it runs. It reads nothing but weights until this returns.
INLINE void await_inputs() {
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
}
#endif

#if __CUDA_ARCH__ >= 800
#define PACKS_HALVES
INLINE uint pack_halves(float low, float high) {
  uint pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

INLINE uint shared_address(const char* place) { return (uint)__cvta_generic_to_shared(place); }

#define COPIES_IN_BACKGROUND
INLINE void copy_chunk(char* to, const void* from, bool exists) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from),
               "r"(exists ? 16 : 0));
}
INLINE void commit_copies() { asm volatile("cp.async.commit_group;"); }
#define AWAIT_COPIES(unfinished) asm volatile("cp.async.wait_group %0;" ::"n"(unfinished) : "memory")

INLINE void ldmatrix_x4(uint* words, const char* row, bool transposed) {
  if (transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(shared_address(row)));
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(shared_address(row)));
  }
}

INLINE void mma_m16n8k16(float* d, const uint* a, const uint* b) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%0, %1, %2, %3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}
#endif

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define EIGHT_SUMS(d, i)                                                                                      \
  "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3]), "+f"(d[i + 4]), "+f"(d[i + 5]), "+f"(d[i + 6]), \
      "+f"(d[i + 7])
#define WGMMA(transposed)                                                                                           \
  asm volatile(                                                                                                     \
      "wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, " \
      "%13, %14, %15, %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, "            \
      "{%32, %33, %34, %35}, %36, 1, 1, 1, " #transposed ";"                                                        \
      : EIGHT_SUMS(d, 0), EIGHT_SUMS(d, 8), EIGHT_SUMS(d, 16), EIGHT_SUMS(d, 24)                                    \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b))

INLINE void wgmma_m64n64k16(float* d, const uint* a, ulong b, bool transposed) {
  if (transposed) {
    WGMMA(1);
  } else {
    WGMMA(0);
  }
}

INLINE void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
INLINE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
INLINE void wgmma_wait() { asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory"); }
INLINE void fence_async_proxy() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }
// Keeps the compiler from moving a use of the register across the instructions above.
INLINE void pin(float* x) { asm volatile("" : "+f"(*x)::"memory"); }
#endif
