#include "workflow/samples/made_up_calls.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/machine.h"
#include "ir/caches.h"
#include "workflow/calls/decoder_calls.h"

namespace burnish {
namespace {

// A turn of a chat in small. Decoding takes most of its time, as it does of a real one's.
constexpr int64_t kTypicalPrompt = 64;
constexpr int64_t kTypicalNewTokens = 16;

enum class Padding : uint8_t { kNone, kLeft, kRight, kHoles };

struct DecoderProbe {
  int64_t rows;
  int64_t past;
  int64_t fresh;
  Padding padding;
};

// Not several rows of several tokens after a past, which files with GroupQueryAttention refuse.
constexpr auto kDecoderProbes = std::to_array<DecoderProbe>({{2, 5, 1, Padding::kLeft},
                                                             {1, 4, 3, Padding::kNone},
                                                             {1, 0, 5, Padding::kNone},
                                                             {2, 0, 7, Padding::kLeft},
                                                             {2, 0, 9, Padding::kHoles},
                                                             {3, 0, 19, Padding::kRight},
                                                             {1, 0, 67, Padding::kNone}});
static_assert(kDecoderProbes.size() == MadeUpCalls::kProbeCount);

bool is_padded(Padding padding, int64_t column, int64_t length, int64_t real) {
  switch (padding) {
    case Padding::kLeft: return column < length - real;
    case Padding::kRight: return column >= real;
    case Padding::kHoles: return column > 0 && (column + real) % 3 == 0;
    case Padding::kNone: break;
  }
  return false;
}

TokenGrid full_grid(std::span<const Tokens> texts, int64_t rows, int64_t length, size_t first_text) {
  TokenGrid grid{rows, length};
  for (int64_t row = 1; row <= rows; ++row) {
    while (std::ssize(grid.ids) < row * length) {
      const std::vector<int64_t>& ids = texts[first_text++ % texts.size()].ids;
      grid.ids.insert(grid.ids.end(), ids.begin(), ids.end());
    }
    grid.ids.resize(row * length);
  }
  grid.mask.assign(grid.ids.size(), 1);
  return grid;
}

const Port& input_named(const Signature& signature, std::string_view name) {
  return *std::ranges::find(signature.inputs, name, &Port::name);
}

// The sizes that `--workload` may set, each of which is taken out as it is read.
class WantedSizes {
 public:
  explicit WantedSizes(DimSizes sizes) : unread_(std::move(sizes)) {}

  int64_t take(const Dim& dim, int64_t usual) {
    if (dim.name() == nullptr) return dim.value().value_or(usual);
    const std::string& name = names_.emplace_back(*dim.name());
    const auto given = unread_.extract(name);
    const int64_t size = given ? given.mapped() : usual;
    if (given && size < 1) fail("{} must be at least 1, not {}", name, size);
    if (size > 0) taken_[name] = size;
    return size;
  }

  DimSizes finish() const {
    if (unread_.empty()) return taken_;
    fail("the model has no dimension '{}'; its dimensions are: {}", unread_.begin()->first, join(names_));
  }

 private:
  DimSizes unread_;
  DimSizes taken_;
  std::vector<std::string> names_;
};

void expect_room(const Signature& signature, double rows, double length, double steps) {
  double bytes = rows * length * (steps + 8) * sizeof(int64_t);  // Each step has a mask of its own.
  for (const CachePair& pair : cache_pairs(signature)) {
    const TensorType& type = input_named(signature, pair.past).type;
    bytes += rows * length * static_cast<double>(byte_size(type.dtype, type.fixed(1) * type.fixed(3)));
  }
  if (bytes > static_cast<double>(available_memory())) fail("the workload's inputs would not fit in memory");
}

}  // namespace

MadeUpCalls::MadeUpCalls(const Signature& signature, std::span<const Tokens> texts, int64_t context,
                         std::optional<int64_t> fixed_rows)
    : signature_(signature), texts_(texts), context_(context), fixed_rows_(fixed_rows) {}

Batch MadeUpCalls::probe(size_t index) const {
  const auto [rows, past, fresh, padding] = kDecoderProbes[index];
  TokenGrid grid = full_grid(texts_, fixed_rows_.value_or(rows), std::min(past + fresh, context_), 5 * index);
  for (int64_t place = 0; place < std::ssize(grid.mask); ++place) {
    const int64_t real = std::max<int64_t>(1, grid.length * (place / grid.length + 1) / std::max(grid.rows, rows));
    if (is_padded(padding, place % grid.length, grid.length, real)) grid.mask[place] = grid.ids[place] = 0;
  }
  const int64_t cached = cache_pairs(signature_).empty() ? 0 : std::max<int64_t>(grid.length - fresh, 0);
  return decoder_call(signature_, grid, cached, grid.length);
}

Batch MadeUpCalls::prompt(int64_t length) const {
  const TokenGrid grid = full_grid(texts_, fixed_rows_.value_or(1), std::min(length, context_), 0);
  return decoder_call(signature_, grid, 0, grid.length);
}

Workload MadeUpCalls::workload(const DimSizes& sizes) const {
  const TensorType& ids = input_named(signature_, kTokenIds).type;
  const std::vector<CachePair> caches = cache_pairs(signature_);
  WantedSizes wanted(sizes);
  const int64_t rows = wanted.take(ids.dim(0), 1);
  const int64_t fresh = wanted.take(ids.dim(1), std::clamp<int64_t>(context_ / 2, 1, kTypicalPrompt));
  int64_t past = 0;
  int64_t steps = 0;
  if (!caches.empty()) {
    past = wanted.take(input_named(signature_, caches.front().past).type.dim(kCacheAxis), 0);
    const int64_t room = context_ - std::min(fresh, context_) - std::min(past, context_);
    steps = wanted.take(Dim::symbol(kNewTokens), std::clamp<int64_t>(room, 0, kTypicalNewTokens));
  }
  Workload workload{.sizes = wanted.finish()};
  const double length = static_cast<double>(past) + static_cast<double>(fresh) + static_cast<double>(steps);
  if (length > static_cast<double>(context_))
    fail("{} tokens are past the model's context (at most {})", length, context_);
  expect_room(signature_, static_cast<double>(rows), length, static_cast<double>(steps));

  const int64_t prompt_end = past + fresh;
  const TokenGrid grid = full_grid(texts_, rows, prompt_end + steps, 0);
  workload.inputs = decoder_call(signature_, grid, past, prompt_end);
  if (caches.empty()) return workload;
  workload.steps.push_back(past > 0 ? workload.inputs : decoder_step(signature_, grid, 0, prompt_end));
  // The text goes on as it is written, so that every model does the same work.
  for (int64_t column = prompt_end; column < grid.length; ++column) {
    workload.steps.push_back(decoder_step(signature_, grid, column, column + 1));
  }
  return workload;
}

}  // namespace burnish
