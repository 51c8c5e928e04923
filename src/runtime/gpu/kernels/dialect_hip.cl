// The dialect for hipRTC, and AMD's instructions.

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

#define GLOBAL
#define LOCAL
#define INLINE static inline __attribute__((device, always_inline))
#define KERNEL extern "C" __attribute__((global, amdgpu_flat_work_group_size(THREADS, THREADS))) void
#define THREAD ((int)__builtin_amdgcn_workitem_id_x())
#define BLOCK ((int)__builtin_amdgcn_workgroup_id_x())
#define SHARED_MEMORY(name) __attribute__((shared, aligned(16))) char name[SHARED_BYTES]
#define UNROLL _Pragma("unroll")
#define DO_NOT_UNROLL _Pragma("unroll 1")
#define MATH(name) name##f
// A wavefront has these, or twice as many.
#define EXCHANGING_LANES 32

INLINE void synchronize() { __syncthreads(); }
INLINE float float_of_bits(uint bits) { return __builtin_bit_cast(float, bits); }
INLINE float from_f16(ushort bits) { return __builtin_bit_cast(_Float16, bits); }
INLINE ushort to_f16(float x) { return __builtin_bit_cast(ushort, (_Float16)x); }
INLINE float quick_exp2(float x) { return exp2f(x); }

// The instruction takes the lane's number modulo the wavefront's width.
INLINE float exchange(float x, int lane_mask) {
  return __builtin_bit_cast(float, __builtin_amdgcn_ds_bpermute(4 * (THREAD ^ lane_mask), __builtin_bit_cast(int, x)));
}

#define VECTOR(type, count) type __attribute__((ext_vector_type(count)))
#define MATRIX_INSTRUCTION(name, sums, halves, ...)          \
  INLINE void name(float* d, const uint* a, const uint* b) { \
    typedef VECTOR(float, sums) Sums;                        \
    typedef VECTOR(_Float16, halves) Halves;                 \
    Sums c;                                                  \
    Halves x, y;                                             \
    __builtin_memcpy(&c, d, sizeof(c));                      \
    __builtin_memcpy(&x, a, sizeof(x));                      \
    __builtin_memcpy(&y, b, sizeof(y));                      \
    c = __VA_ARGS__;                                         \
    __builtin_memcpy(d, &c, sizeof(c));                      \
  }

MATRIX_INSTRUCTION(mfma_16x16x16, 4, 4, __builtin_amdgcn_mfma_f32_16x16x16f16(x, y, c, 0, 0, 0))
MATRIX_INSTRUCTION(wmma_16x16x16, 8, 16, __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(x, y, c))
