// The records are those of PKWARE's APPNOTE.TXT, section 4.3.
#include "formats/zip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/shared_library.h"

namespace burnish {
namespace {

constexpr uint32_t kLocalHeader = 0x04034B50;
constexpr uint32_t kDirectoryHeader = 0x02014B50;
constexpr uint32_t kEndRecord = 0x06054B50;
constexpr uint32_t kEndRecord64 = 0x06064B50;
constexpr uint32_t kEndLocator64 = 0x07064B50;
constexpr int64_t kEndRecordSize = 22;
constexpr int64_t kEndLocatorSize = 20;
constexpr uint16_t kExtra64 = 1;
/// In place of a size or offset that the 64-bit extra field holds.
constexpr uint32_t kSeeExtra64 = 0xFFFFFFFF;
constexpr uint16_t kVersionOfZip64 = 45;
constexpr uint16_t kEncryptedFlag = 1;
constexpr uint16_t kUtf8Flag = 1 << 11;
constexpr uint16_t kStored = 0;
constexpr uint16_t kDeflated = 8;

/// Loaded when first needed, so that Burnish links to nothing but the C++ runtime.
struct Zlib {
  SharedLibrary library{"libz.so.1"};
  decltype(&crc32_z) checksum = library.function<decltype(crc32_z)>("crc32_z");
  decltype(&inflateInit2_) start = library.function<decltype(inflateInit2_)>("inflateInit2_");
  decltype(&inflate) advance = library.function<decltype(inflate)>("inflate");
  decltype(&inflateEnd) end = library.function<decltype(inflateEnd)>("inflateEnd");
};

const Zlib& zlib() {
  static const Zlib loaded;
  return loaded;
}

uint32_t checksum_of(std::span<const std::byte> bytes, uint32_t so_far = 0) {
  return bytes.empty() ? so_far : zlib().checksum(so_far, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

// Whether `source` inflates to exactly the size of `target`.
bool inflate_into(std::span<const std::byte> source, std::span<std::byte> target) {
  constexpr uint64_t kMaxStep = 1 << 30;  // zlib counts a step in 32 bits.
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(source.data()),
                  .next_out = reinterpret_cast<Bytef*>(target.data())};
  int status = zlib().start(&stream, -MAX_WBITS, ZLIB_VERSION, sizeof(stream));
  while (status == Z_OK) {
    stream.avail_in = std::min(source.size() - stream.total_in, kMaxStep);
    stream.avail_out = std::min(target.size() - stream.total_out, kMaxStep);
    status = zlib().advance(&stream, Z_NO_FLUSH);
  }
  zlib().end(&stream);
  return status == Z_STREAM_END && stream.total_out == target.size();
}

/// Reads the fields of a record in turn.
struct Cursor {
  std::span<const std::byte> rest;

  std::span<const std::byte> take_bytes(uint64_t size) {
    if (size > rest.size()) fail("the archive is truncated or damaged");
    return std::exchange(rest, rest.subspan(size)).first(size);
  }
  Cursor& skip(uint64_t size) {
    take_bytes(size);
    return *this;
  }
  template <class T>
  T take() {
    T value;
    std::memcpy(&value, take_bytes(sizeof(T)).data(), sizeof(T));
    return value;
  }
  Cursor& expect(uint32_t signature) {
    if (take<uint32_t>() != signature) fail("the archive is damaged");
    return *this;
  }
};

Cursor at(const MappedFile& file, uint64_t offset) { return Cursor{file.bytes()}.skip(offset); }

// The end record is last but for a comment of up to 64 KiB.
int64_t find_end_record(const MappedFile& file) {
  const int64_t latest = file.size() - kEndRecordSize;
  for (int64_t offset = latest; offset >= std::max<int64_t>(latest - 0xFFFF, 0); --offset) {
    if (at(file, offset).take<uint32_t>() == kEndRecord) return offset;
  }
  fail("it is not a zip archive, or it is truncated");
}

Cursor find_directory(const MappedFile& file) {
  const int64_t end = find_end_record(file);
  Cursor locator = at(file, std::max<int64_t>(end - kEndLocatorSize, 0));
  const bool wide = end >= kEndLocatorSize && locator.take<uint32_t>() == kEndLocator64;
  Cursor fields = wide ? at(file, locator.skip(4).take<uint64_t>()).expect(kEndRecord64).skip(36) : at(file, end + 12);
  const uint64_t size = wide ? fields.take<uint64_t>() : fields.take<uint32_t>();
  const uint64_t offset = wide ? fields.take<uint64_t>() : fields.take<uint32_t>();
  return {at(file, offset).take_bytes(size)};
}

Cursor find_extra_64(Cursor extras) {
  while (extras.rest.size() >= 4) {
    const auto kind = extras.take<uint16_t>();
    const Cursor fields{extras.take_bytes(extras.take<uint16_t>())};
    if (kind == kExtra64) return fields;
  }
  return {};
}

ZipEntry read_entry(const MappedFile& file, Cursor& directory) {
  const auto flags = directory.expect(kDirectoryHeader).skip(4).take<uint16_t>();
  const auto method = directory.take<uint16_t>();
  const auto checksum = directory.skip(4).take<uint32_t>();
  uint64_t stored_size = directory.take<uint32_t>();
  uint64_t size = directory.take<uint32_t>();
  const auto name_size = directory.take<uint16_t>();
  const auto extras_size = directory.take<uint16_t>();
  const auto comment_size = directory.take<uint16_t>();
  uint64_t offset = directory.skip(8).take<uint32_t>();
  std::string name(reinterpret_cast<const char*>(directory.take_bytes(name_size).data()), name_size);
  Cursor extra = find_extra_64({directory.take_bytes(extras_size)});
  directory.skip(comment_size);
  for (uint64_t* field : {&size, &stored_size, &offset}) {
    if (*field == kSeeExtra64) *field = extra.take<uint64_t>();
  }
  if ((flags & kEncryptedFlag) != 0) fail("'{}' is encrypted", name);
  if (method != kStored && method != kDeflated) fail("'{}' is compressed by another method than deflate", name);
  constexpr uint64_t kBestDeflateRatio = 1032;
  if (method == kStored ? size != stored_size : size / kBestDeflateRatio > stored_size) fail("'{}' is damaged", name);

  Cursor local = at(file, offset).expect(kLocalHeader).skip(22);
  const int64_t local_name_size = local.take<uint16_t>();
  local.skip(local_name_size + local.take<uint16_t>());
  return {std::move(name), local.take_bytes(stored_size), method == kDeflated, static_cast<int64_t>(size), checksum};
}

// The fields one after another, each as wide as its type.
template <class... Fields>
std::string pack(Fields... fields) {
  return (std::string(reinterpret_cast<const char*>(&fields), sizeof(fields)) + ...);
}

}  // namespace

void ZipEntry::extract(std::byte* target) const {
  const std::span contents(target, size);
  if (!deflated) std::ranges::copy(stored, target);
  if ((deflated && !inflate_into(stored, contents)) || checksum_of(contents) != checksum) fail("it is damaged");
}

std::vector<ZipEntry> read_zip(const MappedFile& file) {
  std::vector<ZipEntry> entries;
  for (Cursor directory = find_directory(file); !directory.rest.empty();)
    entries.push_back(read_entry(file, directory));
  return entries;
}

// Every archive is written as zip64, so that large ones take no other path.
void ZipWriter::add(const std::string& name, std::span<const std::span<const std::byte>> pieces) {
  if (name.size() > 0xFFFF) fail("a name in a zip archive can have at most 65535 bytes, not {}", name.size());
  int64_t size = 0;
  uint32_t checksum = 0;
  for (const auto piece : pieces) {
    size += std::ssize(piece);
    checksum = checksum_of(piece, checksum);
  }
  constexpr uint32_t kEarliestTime = 0x00210000;  // 1 January 1980, so that equal contents give equal files.
  const std::string shared = pack(kVersionOfZip64, kUtf8Flag, kStored, kEarliestTime, checksum, kSeeExtra64,
                                  kSeeExtra64, static_cast<uint16_t>(name.size()));
  // After the size of the extra field come the comment's size, the disk and two kinds of attributes.
  directory_ += pack(kDirectoryHeader, kVersionOfZip64) + shared +
                pack(uint16_t{28}, uint16_t{0}, uint16_t{0}, uint16_t{0}, uint32_t{0}, kSeeExtra64) + name +
                pack(kExtra64, uint16_t{24}, size, size, file_.size());
  ++count_;
  file_.write(pack(kLocalHeader) + shared + pack(uint16_t{20}) + name + pack(kExtra64, uint16_t{16}, size, size));
  for (const auto piece : pieces) file_.write(piece);
}

void ZipWriter::commit() {
  constexpr uint32_t kFirstDisk = 0;
  constexpr uint16_t kCountInRecord64 = 0xFFFF;
  const int64_t offset = file_.size();
  const int64_t size = std::ssize(directory_);
  file_.write(directory_);
  if (count_ > 0) {  // NumPy knows an empty archive only by an end record at its very start.
    file_.write(pack(kEndRecord64, int64_t{44}, kVersionOfZip64, kVersionOfZip64, kFirstDisk, kFirstDisk, count_,
                     count_, size, offset));
    file_.write(pack(kEndLocator64, kFirstDisk, offset + size, uint32_t{1}));
  }
  const auto count = static_cast<uint16_t>(std::min<int64_t>(count_, kCountInRecord64));
  const auto narrow = [](int64_t value) { return static_cast<uint32_t>(std::min<int64_t>(value, kSeeExtra64)); };
  file_.write(pack(kEndRecord, kFirstDisk, count, count, narrow(size), narrow(offset), uint16_t{0}));
  file_.commit();
}

}  // namespace burnish
