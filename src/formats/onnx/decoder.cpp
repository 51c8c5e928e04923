#include "formats/onnx/decoder.h"

#include <cstring>

#include "base/error.h"

namespace burnish::onnx {
namespace {

constexpr uint64_t kMaxFieldNumber = (1 << 29) - 1;

uint64_t take_varint(std::string_view& rest) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    if (rest.empty()) fail("the file is truncated or damaged: a number is cut short");
    const auto byte = static_cast<uint8_t>(rest.front());
    rest.remove_prefix(1);
    value |= static_cast<uint64_t>(byte & 0x7F) << shift;
    if (byte < 0x80) return value;
  }
  fail("the file is damaged: a number has more than 64 bits");
}

std::string_view take(std::string_view& rest, uint64_t size) {
  if (size > rest.size()) {
    fail("the file is truncated or damaged: a field of {} bytes has only {} left for it", size, rest.size());
  }
  const std::string_view taken = rest.substr(0, size);
  rest.remove_prefix(size);
  return taken;
}

std::string_view take_payload(std::string_view& rest, WireType type) {
  switch (type) {
    case WireType::kFixed32: return take(rest, 4);
    case WireType::kFixed64: return take(rest, 8);
    case WireType::kSized: return take(rest, take_varint(rest));
    case WireType::kVarint: {
      const std::string_view before = rest;
      take_varint(rest);
      return before.substr(0, before.size() - rest.size());
    }
  }
  fail("the file is damaged: a field has the wire type {}", static_cast<int>(type));
}

std::string_view payload_as(const Field& field, WireType type) {
  if (field.type != type) fail("the file is damaged: field {} has the wrong wire type", field.number);
  return field.payload;
}

}  // namespace

int64_t Field::integer() const {
  std::string_view rest = payload_as(*this, WireType::kVarint);
  return static_cast<int64_t>(take_varint(rest));
}

float Field::real() const {
  float value = 0;
  std::memcpy(&value, payload_as(*this, WireType::kFixed32).data(), sizeof(value));
  return value;
}

std::string_view Field::bytes() const { return payload_as(*this, WireType::kSized); }

void Field::for_each_integer(FunctionRef<void(int64_t)> visit) const {
  std::string_view rest = type == WireType::kVarint ? payload : bytes();
  while (!rest.empty()) visit(static_cast<int64_t>(take_varint(rest)));
}

void Field::append_to(std::vector<int64_t>& list) const {
  for_each_integer([&](int64_t value) { list.push_back(value); });
}

void Field::append_to(std::vector<float>& list) const {
  const std::string_view run = fixed_run(WireType::kFixed32);
  for (size_t at = 0; at < run.size(); at += sizeof(float)) std::memcpy(&list.emplace_back(), &run[at], sizeof(float));
}

std::string_view Field::fixed_run(WireType element) const {
  const std::string_view run = type == element ? payload : bytes();
  if (run.size() % (element == WireType::kFixed32 ? 4 : 8) != 0) fail("the file is damaged: a number is cut short");
  return run;
}

void for_each_field(std::string_view message, FunctionRef<void(const Field&)> visit) {
  while (!message.empty()) {
    const std::string_view before = message;
    const uint64_t key = take_varint(message);
    if (key >> 3 == 0 || key >> 3 > kMaxFieldNumber) fail("the file is damaged: a field has the number {}", key >> 3);
    const auto type = static_cast<WireType>(key & 7);
    const std::string_view payload = take_payload(message, type);
    visit({static_cast<int>(key >> 3), type, payload, before.substr(0, before.size() - message.size())});
  }
}

}  // namespace burnish::onnx
