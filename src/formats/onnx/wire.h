#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/atomic_file.h"
#include "formats/onnx/decoder.h"
#include "ir/constant.h"

namespace burnish::onnx {

/// Sees each piece of a weight before it is written. May be empty.
using Watcher = std::function<void(const TensorView& piece)>;

/// A protobuf message in its wire format. It refers to weights instead of holding them, so it is small and knows its
/// size before any of them is read.
class Message {
 public:
  Message& integer(int field, int64_t value);
  Message& real(int field, float value);
  Message& string(int field, std::string_view value);
  Message& message(int field, const Message& value);
  /// The constant's bytes, which are read only by `write_to`.
  Message& elements(int field, ConstantPtr value);
  /// Fields that are encoded already.
  Message& fields(std::string_view encoded);

  int64_t size() const { return size_; }
  void write_to(AtomicFile& file, const Watcher& watch) const;
  std::string bytes() const;

 private:
  /// Encoded bytes, and the constant that follows them, if any.
  struct Piece {
    std::string bytes;
    ConstantPtr constant;
  };

  void append(std::string_view bytes, ConstantPtr constant = nullptr);
  void append_varint(uint64_t value);
  void append_key(int field, WireType type);

  std::vector<Piece> pieces_;
  int64_t size_ = 0;
};

void write_elements(const Constant& constant, AtomicFile& file, const Watcher& watch);

}  // namespace burnish::onnx
