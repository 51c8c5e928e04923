#include "formats/onnx/limits.h"

#include <charconv>

#include "base/error.h"

namespace burnish::onnx {
namespace {

constexpr std::string_view kRangePrefix = "burnish.range.";
constexpr std::string_view kLimitPrefix = "burnish.limit.";

// Removes a number and the space after it from the front of `rest`.
int64_t take_number(const std::string& key, std::string_view& rest) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(rest.begin(), rest.end(), number);
  if (error != std::errc() || end == rest.end() || *end != ' ') fail("the metadata entry '{}' is damaged", key);
  rest = {end + 1, rest.end()};
  return number;
}

}  // namespace

Metadata limits_as_metadata(const Signature& signature) {
  Metadata metadata;
  for (const auto& [name, type, range, optional] : signature.inputs) {
    if (range) metadata[text("{}{}", kRangePrefix, name)] = text("{} {} {}", range->min, range->max, range->meaning);
  }
  for (const auto& [name, limit] : signature.dim_limits) {
    metadata[text("{}{}", kLimitPrefix, name)] = text("{} {}", limit.max, limit.meaning);
  }
  return metadata;
}

bool is_limit(std::string_view key) { return key.starts_with(kRangePrefix) || key.starts_with(kLimitPrefix); }

void restore_limits(const Metadata& metadata, Signature& signature) {
  for (const auto& [key, value] : metadata) {
    if (!is_limit(key)) continue;
    std::string_view rest = value;
    if (key.starts_with(kLimitPrefix)) {
      signature.dim_limits[key.substr(kLimitPrefix.size())] = {take_number(key, rest), std::string(rest)};
    }
    for (Port& input : signature.inputs) {
      if (key != text("{}{}", kRangePrefix, input.name)) continue;
      input.range = {take_number(key, rest), take_number(key, rest), std::string(rest)};
    }
  }
}

}  // namespace burnish::onnx
