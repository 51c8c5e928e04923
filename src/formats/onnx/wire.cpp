#include "formats/onnx/wire.h"

#include <bit>

#include "ir/stream_ahead.h"

namespace burnish::onnx {

static_assert(std::endian::native == std::endian::little, "floats and tensors are written as they lie in memory");

Message& Message::integer(int field, int64_t value) {
  append_key(field, WireType::kVarint);
  append_varint(value);
  return *this;
}

Message& Message::real(int field, float value) {
  append_key(field, WireType::kFixed32);
  append({reinterpret_cast<const char*>(&value), sizeof(value)});
  return *this;
}

Message& Message::string(int field, std::string_view value) {
  append_key(field, WireType::kSized);
  append_varint(value.size());
  append(value);
  return *this;
}

Message& Message::message(int field, const Message& value) {
  append_key(field, WireType::kSized);
  append_varint(value.size());
  for (const Piece& piece : value.pieces_) append(piece.bytes, piece.constant);
  return *this;
}

Message& Message::elements(int field, ConstantPtr value) {
  append_key(field, WireType::kSized);
  append_varint(value->size_bytes());
  append("", std::move(value));
  return *this;
}

Message& Message::fields(std::string_view encoded) {
  append(encoded);
  return *this;
}

std::string Message::bytes() const {
  std::string all;
  for (const Piece& piece : pieces_) {
    all += piece.bytes;
    if (!piece.constant) continue;
    piece.constant->stream(
        [&](const TensorView& part) { all.append(static_cast<const char*>(part.data), part.size_bytes()); });
  }
  return all;
}

void Message::write_to(AtomicFile& file, const Watcher& watch) const {
  for (const Piece& piece : pieces_) {
    file.write(piece.bytes);
    if (piece.constant) write_elements(*piece.constant, file, watch);
  }
}

void Message::append(std::string_view bytes, ConstantPtr constant) {
  size_ += std::ssize(bytes) + (constant ? constant->size_bytes() : 0);
  if (pieces_.empty() || pieces_.back().constant) pieces_.emplace_back();
  pieces_.back().bytes += bytes;
  pieces_.back().constant = std::move(constant);
}

void Message::append_varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  append(bytes + static_cast<char>(value));
}

void Message::append_key(int field, WireType type) { append_varint(field << 3 | static_cast<int>(type)); }

void write_elements(const Constant& constant, AtomicFile& file, const Watcher& watch) {
  stream_ahead(constant, [&](const TensorView& piece) {
    if (watch) watch(piece);
    file.write(std::span(piece.bytes(), piece.size_bytes()));
  });
}

}  // namespace burnish::onnx
