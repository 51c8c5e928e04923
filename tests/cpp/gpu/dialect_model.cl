// The dialect as C++ for the host, with a software model of each matrix instruction. The layouts are those of NVIDIA's
// PTX manual and of AMD's instruction set manuals for CDNA and RDNA 3. Each thread of a block is a fibre.
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

#define GLOBAL
#define LOCAL
#define INLINE static inline
#define KERNEL static void
#define THREAD this_thread
#define BLOCK this_block
#define SHARED_MEMORY(name) char* name = shared_memory
#define UNROLL
#define DO_NOT_UNROLL
#define MATH(name) name##f
#define EXCHANGING_LANES 32

static int this_thread;
static int this_block;
alignas(1024) static char shared_memory[SHARED_BYTES + 1];

struct Copy {
  char* to;
  const void* from;
  int group;
};

static struct Fibre {
  void* resume[5];
  bool started, done;
  int committed, copy_count;
  Copy copies[256];
  char stack[64 << 10];
} fibres[THREADS];
static void* scheduler[5];

__attribute__((noinline)) static void jump(void** to) { __builtin_longjmp(to, 1); }

__attribute__((noinline)) static void give_way() {
  if (__builtin_setjmp(fibres[this_thread].resume) == 0) jump(scheduler);
}

struct Barrier {
  int arrived, passed;

  void wait(int threads) {
    const int earlier = passed;
    if (++arrived == threads) arrived = 0, ++passed;
    while (passed == earlier) give_way();
  }
};

INLINE void synchronize() {
  static Barrier barrier;
  barrier.wait(THREADS);
}

// What a lane brings to an instruction that its whole group executes.
struct Registers {
  uint a[8], b[8];
  ulong address;
};

template <int kLanes>
static const Registers* meet(const Registers& own) {
  static Registers brought[2][THREADS];
  static Barrier barriers[THREADS];
  Barrier& barrier = barriers[THREAD / kLanes];
  Registers* all = brought[barrier.passed % 2];
  all[THREAD] = own;
  barrier.wait(kLanes);
  return all + THREAD / kLanes * kLanes;
}

INLINE Registers registers_of(const uint* a, int a_words, const uint* b, int b_words, ulong address) {
  Registers own = {{}, {}, address};
  memcpy(own.a, a, 4 * a_words);
  memcpy(own.b, b, 4 * b_words);
  return own;
}

INLINE float float_of_bits(uint bits) { return __builtin_bit_cast(float, bits); }
INLINE ushort to_f16(float x) { return __builtin_bit_cast(ushort, (_Float16)x); }
INLINE float quick_exp2(float x) { return exp2f(x); }

INLINE float from_f16(ushort bits) {
  const float size = (bits & 0x7C00) == 0x7C00 ? ((bits & 0x3FF) != 0 ? NAN : INFINITY)
                                               : float_of_bits((bits & 0x7FFFu) << 13) * 0x1p112f;
  return (bits & 0x8000) != 0 ? -size : size;
}

INLINE float element(const uint* words, int index) { return from_f16(words[index / 2] >> index % 2 * 16); }

INLINE float exchange(float x, int lane_mask) {
  const uint bits = __builtin_bit_cast(uint, x);
  const Registers own = registers_of(&bits, 1, &bits, 0, 0);
  if (lane_mask >= 32) return float_of_bits(meet<64>(own)[THREAD % 64 ^ lane_mask].a[0]);
  return float_of_bits(meet<32>(own)[THREAD % 32 ^ lane_mask].a[0]);
}

// A copy spoils its target at once, and arrives only when it is waited for.
#define COPIES_IN_BACKGROUND
INLINE void copy_chunk(char* to, const void* from, bool exists) {
  Fibre& own = fibres[THREAD];
  if ((ulong)to % 16 != 0 || (ulong)from % 16 != 0 || to + 16 > shared_memory + SHARED_BYTES) abort();
  memset(to, 0xFF, 16);
  own.copies[own.copy_count++] = {to, exists ? from : nullptr, own.committed};
}

INLINE void commit_copies() { ++fibres[THREAD].committed; }

INLINE void await_copies(int unfinished) {
  Fibre& own = fibres[THREAD];
  int kept = 0;
  for (int i = 0; i < own.copy_count; ++i) {
    const Copy copy = own.copies[i];
    if (copy.group >= own.committed - unfinished) {
      own.copies[kept++] = copy;
    } else {
      copy.from ? memcpy(copy.to, copy.from, 16) : memset(copy.to, 0, 16);
    }
  }
  own.copy_count = kept;
}
#define AWAIT_COPIES await_copies

// Lanes 8 m to 8 m + 7 give the rows of matrix m. Lane l gets elements 2 (l % 4) and the next of its row l / 4.
INLINE void ldmatrix_x4(uint* words, const char* row, bool transposed) {
  const Registers* lanes = meet<32>(registers_of(words, 0, words, 0, (ulong)row));
  const int lane = THREAD % 32;
  for (int m = 0; m < 4; ++m) {
    words[m] = 0;
    for (int half = 0; half < 2; ++half) {
      const int i = lane / 4, j = lane % 4 * 2 + half;
      words[m] |= (uint)((const ushort*)lanes[8 * m + (transposed ? j : i)].address)[transposed ? i : j] << 16 * half;
    }
  }
}

INLINE float nvidia_a(const Registers* warp, int row, int k) {
  return element(warp[row % 8 * 4 + k % 8 / 2].a, k / 8 * 4 + row / 8 * 2 + k % 2);
}

INLINE void mma_m16n8k16(float* d, const uint* a, const uint* b) {
  const Registers* lanes = meet<32>(registers_of(a, 4, b, 2, 0));
  for (int i = 0; i < 4; ++i) {
    const int row = THREAD % 32 / 4 + i / 2 * 8, column = THREAD % 4 * 2 + i % 2;
    for (int k = 0; k < 16 - WRONG_BY; ++k) {
      d[i] += nvidia_a(lanes, row, k) * element(lanes[column * 4 + k % 8 / 2].b, k / 8 * 2 + k % 2);
    }
  }
}

INLINE uint shared_address(const char* place) { return place - shared_memory; }
INLINE void wgmma_fence() {}
INLINE void wgmma_commit() {}
INLINE void wgmma_wait() {}
INLINE void fence_async_proxy() {}
INLINE void pin(float*) {}

// Only the descriptor's mode of 128 bytes, in which bits 7 to 9 of an address are added into bits 4 to 6.
INLINE void wgmma_m64n64k16(float* d, const uint* a, ulong b, bool transposed) {
  const Registers* lanes = meet<128>(registers_of(a, 4, a, 0, b));
  if (b >> 62 != 1 || lanes[0].address != b) abort();
  for (int i = 0; i < 32; ++i) {
    const int row = THREAD % 32 / 4 + i / 2 % 2 * 8, column = i / 4 * 8 + THREAD % 4 * 2 + i % 2;
    for (int k = 0; k < 16; ++k) {
      const int line = transposed ? k : column;
      uint address =
          16 * ((b & 0x3FFF) + line / 8 * (b >> 32 & 0x3FFF)) + line % 8 * 128 + 2 * (transposed ? column : k);
      address ^= (address >> 7 & 7) << 4;
      d[i] += nvidia_a(lanes + THREAD % 128 / 32 * 32, row, k) * from_f16(*(const ushort*)(shared_memory + address));
    }
  }
}

// A[i][k] is in lane 16 (k / 4) + i, B[k][j] in lane 16 (k / 4) + j, and D[i][j] in lane 16 (i / 4) + j.
INLINE void mfma_16x16x16(float* d, const uint* a, const uint* b) {
  const Registers* lanes = meet<64>(registers_of(a, 2, b, 2, 0));
  for (int r = 0; r < 4; ++r) {
    const int i = THREAD % 64 / 16 * 4 + r, j = THREAD % 16;
    for (int k = 0; k < 16; ++k)
      d[r] += element(lanes[k / 4 * 16 + i].a, k % 4) * element(lanes[k / 4 * 16 + j].b, k % 4);
  }
}

// Lane i has row i of A and column i of B, and lane 16 + i must repeat them. D[i][j] is in lane 16 (i % 2) + j.
INLINE void wmma_16x16x16(float* d, const uint* a, const uint* b) {
  const Registers* lanes = meet<32>(registers_of(a, 8, b, 8, 0));
  if (memcmp(lanes + THREAD % 16, lanes + THREAD % 16 + 16, sizeof(Registers)) != 0) abort();
  for (int r = 0; r < 8; ++r) {
    const int i = 2 * r + THREAD % 32 / 16, j = THREAD % 16;
    for (int k = 0; k < 16; ++k) d[r] += element(lanes[i].a, k) * element(lanes[j].b, k);
  }
}

static void (*body)();

static void start_fibre() {
  body();
  fibres[this_thread].done = true;
  jump(scheduler);
}

__attribute__((noinline)) static void take_turn(Fibre& fibre) {
  if (__builtin_setjmp(scheduler) != 0) return;
  if (fibre.started) jump(fibre.resume);
  fibre.started = true;
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {fibre.stack, 0, sizeof(fibre.stack)};
  makecontext(&context, start_fibre, 0);
  setcontext(&context);
}

template <class... Parameters>
static void run_blocks(void (*kernel)(Parameters...), void** arguments, int blocks) {
  static void (*entry)(Parameters...);
  static void** values;
  entry = kernel, values = arguments;
  body = [] {
    struct Call {
      Call(Parameters... each) { entry(each...); }
    };
    int next = 0;
    Call{*(Parameters*)values[next++]...};
  };
  for (this_block = 0; this_block < blocks; ++this_block) {
    memset(shared_memory, 0xFF, SHARED_BYTES);
    for (Fibre& fibre : fibres) fibre.started = fibre.done = false, fibre.committed = fibre.copy_count = 0;
    for (bool running = true; running;) {
      running = false;
      for (this_thread = 0; this_thread < THREADS; ++this_thread) {
        if (!fibres[this_thread].done) running = true, take_turn(fibres[this_thread]);
      }
    }
  }
}
