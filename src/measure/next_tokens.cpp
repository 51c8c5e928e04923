#include "measure/next_tokens.h"

#include <algorithm>
#include <span>

#include "base/convert.h"
#include "base/error.h"
#include "runtime/cpu/divergence.h"

namespace burnish {
namespace {

using Position = StoredLogits::Position;

constexpr const char* kFileName = "logits";
// A code is a logit's distance below the largest. The last is 32, where a probability is 1e-14.
constexpr float kCodesPerNat = 2048;
constexpr float kLastCode = 65535;

const cpu::DivergenceRoutines& routines() { return cpu::divergence_routines_for(best_isa()); }

std::vector<Position> real_positions(const TensorView& ids, const TensorView& mask, const Extents& logits) {
  if (logits.rank() != 3 || ids.shape != Extents{logits[0], logits[1]} || logits[2] == 0) {
    fail("expected logits for each of the ids {}, but they have the shape {}", ids.shape, logits);
  }
  const int64_t length = ids.shape[1];
  const int64_t past = mask.shape[1] - length;
  const auto is_real = [&](int64_t index) { return mask.real_at(index + (index / length + 1) * past) != 0; };
  std::vector<Position> positions;
  for (int64_t index = 0; index < ids.count(); ++index) {
    if (!is_real(index)) continue;
    Position& position = positions.emplace_back(index);
    if ((index + 1) % length == 0 || !is_real(index + 1)) continue;
    if (const int64_t next = ids.integer_at(index + 1); next >= 0 && next < logits[2]) position.next_token = next;
  }
  return positions;
}

// One position's logits as float32, with no copy where they are that already.
class LogitRows {
 public:
  explicit LogitRows(const TensorView& logits) : logits_(logits), width_(logits.shape.back()) {}

  const float* at(const Position& position) {
    const std::byte* row = logits_.bytes() + byte_size(logits_.dtype, position.index * width_);
    if (logits_.dtype == DType::kFloat32) return reinterpret_cast<const float*>(row);
    widened_.resize(width_);
    convert(logits_.dtype, row, 1, DType::kFloat32, widened_.data(), width_);
    return widened_.data();
  }

 private:
  TensorView logits_;
  int64_t width_;
  std::vector<float> widened_;
};

void note_baseline(Position& position, const float* expected, const cpu::Divergence& found) {
  position.best = found.expected_best;
  if (position.next_token) position.surprise = found.expected_log_total - expected[*position.next_token];
}

NextTokenTally tally_of(const Position& position, const float* actual, const cpu::Divergence& found) {
  NextTokenTally tally{.positions = 1, .divergence = found.nats, .agreed = position.best == found.actual_best ? 1 : 0};
  if (!position.next_token) return tally;
  tally.continued = 1;
  tally.surprise_before = position.surprise;
  tally.surprise_after = found.actual_log_total - actual[*position.next_token];
  return tally;
}

void expect_shape(const TensorView& actual, const Extents& expected) {
  if (actual.shape != expected) fail("the logits have the shape {}, not {}", actual.shape, expected);
}

}  // namespace

NextTokenTally& NextTokenTally::operator+=(const NextTokenTally& other) {
  positions += other.positions;
  divergence += other.divergence;
  agreed += other.agreed;
  continued += other.continued;
  surprise_before += other.surprise_before;
  surprise_after += other.surprise_after;
  return *this;
}

NextTokenTally tally_next_tokens(const TensorView& ids, const TensorView& mask, const TensorView& expected,
                                 const TensorView& actual) {
  expect_shape(actual, expected.shape);
  std::vector<Position> positions = real_positions(ids, mask, expected.shape);
  LogitRows expected_rows(expected);
  LogitRows actual_rows(actual);
  NextTokenTally total;
  for (Position& position : positions) {
    const float* wanted = expected_rows.at(position);
    const float* given = actual_rows.at(position);
    const cpu::Divergence found = routines().compare(wanted, given, expected.shape[2]);
    note_baseline(position, wanted, found);
    total += tally_of(position, given, found);
  }
  return total;
}

StoredLogits::StoredLogits() : writer_(folder_.path() / kFileName) {}

void StoredLogits::add(const TensorView& ids, const TensorView& mask, const TensorView& logits) {
  Entry entry{logits.shape, writer_.size(), real_positions(ids, mask, logits.shape)};
  LogitRows rows(logits);
  std::vector<uint16_t> codes(logits.shape[2]);
  for (Position& position : entry.positions) {
    const float* row = rows.at(position);
    const cpu::Divergence found = routines().compare(row, row, std::ssize(codes));
    if (found.nats != 0) fail("its logits are not finite");
    note_baseline(position, row, found);
    const float top = row[position.best];
    std::transform(row, row + codes.size(), codes.begin(), [top](float logit) {
      return static_cast<uint16_t>(std::min((top - logit) * kCodesPerNat + 0.5F, kLastCode));
    });
    writer_.write(std::as_bytes(std::span(codes)));
  }
  entries_.push_back(std::move(entry));
}

std::vector<NextTokenTally> StoredLogits::tally(size_t batch, const TensorView& actual) {
  if (!reader_) {
    writer_.commit();
    reader_.emplace(folder_.path() / kFileName);
  }
  const auto& [shape, offset, positions] = entries_[batch];
  expect_shape(actual, shape);
  const int64_t width = shape[2];
  const auto stored = reader_->range(offset, byte_size(DType::kUint16, std::ssize(positions) * width));
  const auto* codes = reinterpret_cast<const uint16_t*>(stored.data());
  LogitRows rows(actual);
  std::vector<float> expected(width);
  std::vector<NextTokenTally> tallies(shape[0]);
  for (const Position& position : positions) {
    routines().widen(codes, -1 / kCodesPerNat, expected.data(), width);
    codes += width;
    const float* given = rows.at(position);
    tallies[position.index / shape[1]] += tally_of(position, given, routines().compare(expected.data(), given, width));
  }
  reader_->release(stored);
  return tallies;
}

}  // namespace burnish
