// The dialect for OpenCL C 1.2, with no extension: fp16 is only stored, and there are no sub-groups.

#define GLOBAL __global
#define LOCAL __local
#define INLINE static inline __attribute__((always_inline))
#define KERNEL __kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void
#define THREAD ((int)get_local_id(0))
#define BLOCK ((int)get_group_id(0))
#define SHARED_MEMORY(name)                      \
  __local uint4 name##_words[SHARED_BYTES / 16]; \
  __local char* name = (__local char*)name##_words
#if ON_CPU
// There it would only make compiling several times slower.
#define UNROLL DO_NOT_UNROLL
#else
#define UNROLL _Pragma("unroll")
#endif
#define DO_NOT_UNROLL _Pragma("unroll 1")
#define MATH(name) name
#define EXCHANGING_LANES 1

INLINE void synchronize() { barrier(CLK_LOCAL_MEM_FENCE); }
INLINE float float_of_bits(uint bits) { return as_float(bits); }
INLINE float exchange(float x, int lane_mask) { return x; }
INLINE float quick_exp2(float x) { return exp2(x); }
INLINE float from_f16(ushort bits) { return vload_half(0, (const half*)&bits); }

INLINE ushort to_f16(float x) {
  ushort bits;
  vstore_half_rte(x, 0, (half*)&bits);
  return bits;
}
