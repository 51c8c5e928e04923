#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/function_ref.h"

namespace burnish::onnx {

enum class WireType : uint8_t { kVarint = 0, kFixed64 = 1, kSized = 2, kFixed32 = 5 };

/// One field of a protobuf message, as a view of its bytes. The getters fail when it is of another wire type.
struct Field {
  int number;
  WireType type;
  std::string_view payload;
  /// With its key, so that it can be copied into another message.
  std::string_view whole;

  int64_t integer() const;
  float real() const;
  std::string_view bytes() const;

  /// Of a repeated field, packed or not.
  void for_each_integer(FunctionRef<void(int64_t)> visit) const;
  void append_to(std::vector<int64_t>& list) const;
  void append_to(std::vector<float>& list) const;
  /// The bytes of a repeated field's numbers, which are of the fixed-size `element` type.
  std::string_view fixed_run(WireType element) const;
};

/// Fails when the message is cut short or is not one. Does not touch the inside of a sized field.
void for_each_field(std::string_view message, FunctionRef<void(const Field&)> visit);

}  // namespace burnish::onnx
