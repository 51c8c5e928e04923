// Measures what this machine can do with all of the given threads busy at once.
//
//   limits THREADS BYTES fp32|bf16|int8
//
// prints the operations a second in that arithmetic, two for each multiply-add, then the bytes a second at which BYTES
// can be read over and over. Where the CPU has no instruction for a narrow arithmetic, fp32's peak stands.

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <string_view>
#include <thread>
#include <vector>

namespace {

#if defined(__AVX512F__)
constexpr size_t kVectorBytes = 64;
#elif defined(__AVX__)
constexpr size_t kVectorBytes = 32;
#else
constexpr size_t kVectorBytes = 16;
#endif
using Vector = float __attribute__((vector_size(kVectorBytes)));

// Independent chains that hide the latency of a multiply-add and still fit in registers.
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr size_t kChains = 24;
#else
constexpr size_t kChains = 12;
#endif

constexpr size_t kHugePage = size_t{2} << 20;
constexpr int kTrials = 4;
constexpr double kTrialSeconds = 0.04;

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

// Keeps the compiler from dropping the work that made a value.
void keep(Vector value) { asm volatile("" : : "m"(value) : "memory"); }

// The best total rate of `step(thread)`, which returns how much it did. Threads stop by the clock rather than after
// equal work, since one core can be slower than another.
double best_rate(size_t threads, const auto& step) {
  double best = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::vector<double> rates(threads);
    std::vector<std::jthread> workers;
    workers.reserve(threads);
    const auto start = Clock::now();
    for (size_t thread = 0; thread < threads; ++thread) {
      workers.emplace_back([&, thread] {
        double done = 0;
        while (seconds_since(start) < kTrialSeconds) done += step(thread);
        rates[thread] = done / seconds_since(start);
      });
    }
    workers.clear();
    best = std::max(best, std::reduce(rates.begin(), rates.end()));
  }
  return best;
}

// The instructions that add products to a sum. Only their speed matters, so every vector is typed as floats.
struct Fp32 {
  static constexpr size_t kProducts = kVectorBytes / sizeof(float);
  static Vector add_products(Vector sum, Vector operand) { return sum * operand + operand; }
};

#if defined(__AVX512BF16__) || defined(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC)
struct Bf16 {
  static constexpr size_t kProducts = kVectorBytes / 2;
  static Vector add_products(Vector sum, Vector operand) {
#if defined(__AVX512BF16__)
    asm("vdpbf16ps %1, %1, %0" : "+v"(sum) : "v"(operand));
#else
    asm("bfdot %0.4s, %1.8h, %1.8h" : "+w"(sum) : "w"(operand));
#endif
    return sum;
  }
};
#else
using Bf16 = Fp32;
#endif

#if defined(__AVX2__) || defined(__ARM_FEATURE_DOTPROD)
struct Int8 {
  static constexpr size_t kProducts = kVectorBytes;
  static Vector add_products(Vector sum, Vector operand) {
#if defined(__AVX512VNNI__)
    asm("vpdpbusd %1, %1, %0" : "+v"(sum) : "v"(operand));
#elif defined(__AVXVNNI__)
    asm("%{vex%} vpdpbusd %1, %1, %0" : "+x"(sum) : "x"(operand));
#elif defined(__AVX2__)
    // As the engine's inner loop, whose sums stay in 16 bits.
    Vector pairs;
    asm("vpmaddubsw %2, %2, %1; vpaddw %1, %0, %0" : "+v"(sum), "=&v"(pairs) : "v"(operand));
#else
    asm("sdot %0.4s, %1.16b, %1.16b" : "+w"(sum) : "w"(operand));
#endif
    return sum;
  }
};
#else
using Int8 = Fp32;
#endif

template <class Arithmetic>
double multiply_add(size_t thread) {
  constexpr size_t kSteps = 50'000;
  const Vector scale = Vector{} + 0.5F / static_cast<float>(thread + 1);
  std::array<Vector, kChains> sums;
#pragma GCC unroll 24
  for (size_t chain = 0; chain < kChains; ++chain) sums[chain] = scale + static_cast<float>(chain);
  for (size_t step = 0; step < kSteps; ++step) {
#pragma GCC unroll 24
    for (Vector& sum : sums) sum = Arithmetic::add_products(sum, scale);
  }
#pragma GCC unroll 24
  for (const Vector sum : sums) keep(sum);
  return 2.0 * kSteps * kChains * Arithmetic::kProducts;
}

template <size_t kStreams>
double read_in_streams(const Vector* data, size_t count) {
  const size_t length = count / kStreams;
  std::array<Vector, kStreams> sums{};
  for (size_t index = 0; index < length; ++index) {
#pragma GCC unroll 16
    for (size_t stream = 0; stream < kStreams; ++stream) sums[stream] += data[stream * length + index];
  }
#pragma GCC unroll 16
  for (const Vector sum : sums) keep(sum);
  return static_cast<double>(length * kStreams * kVectorBytes);
}

double read_bandwidth(size_t threads, size_t bytes) {
  const size_t rounded = (bytes + kHugePage - 1) / kHugePage * kHugePage;
  auto* data = static_cast<Vector*>(std::aligned_alloc(kHugePage, rounded));
  if (data == nullptr) std::abort();
  madvise(data, rounded, MADV_HUGEPAGE);
  // Not zeros, which a hypervisor may fold into one page.
  std::memset(data, 0x3c, rounded);

  // Slightly less than all, because a round size would put every stream in one cache set.
  const size_t share = bytes / threads / kVectorBytes * 997 / 1000;
  double best = 0;
  // CPUs differ in how many streams their prefetchers need, and can follow.
  for (const auto read : {read_in_streams<2>, read_in_streams<4>, read_in_streams<8>, read_in_streams<12>}) {
    best = std::max(best, best_rate(threads, [&](size_t thread) { return read(data + thread * share, share); }));
  }
  std::free(data);
  return best;
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view name = argc == 4 ? argv[3] : "";
  double (*arithmetic)(size_t) = nullptr;
  if (name == "fp32") arithmetic = multiply_add<Fp32>;
  if (name == "bf16") arithmetic = multiply_add<Bf16>;
  if (name == "int8") arithmetic = multiply_add<Int8>;
  if (arithmetic == nullptr) {
    std::fputs("usage: limits THREADS BYTES fp32|bf16|int8\n", stderr);
    return 2;
  }
  const size_t threads = std::strtoull(argv[1], nullptr, 10);
  const double bandwidth = read_bandwidth(threads, std::strtoull(argv[2], nullptr, 10));
  std::printf("%.0f %.0f\n", best_rate(threads, arithmetic), bandwidth);
}
