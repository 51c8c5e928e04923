#include "models/config.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/folder.h"

namespace burnish::models {
namespace {

// Leaves room to add a few without overflow.
constexpr int64_t kLargestIndex = int64_t{1} << 53;

const Json kAbsent;

std::string excerpt(const Json& value) {
  constexpr size_t kLongest = 100;
  const std::string whole = value.dump(-1, ' ', /*ensure_ascii=*/true);
  return whole.size() > kLongest ? text("{}...", std::string_view(whole).substr(0, kLongest)) : whole;
}

}  // namespace

Config Config::read(const std::filesystem::path& path) { return of(read_json(path), path); }

Config Config::of(Json contents, const std::filesystem::path& path) {
  return {std::make_shared<const Json>(std::move(contents)), path.string(), ""};
}

Config Config::read_if_present(const std::filesystem::path& path) {
  return is_file(path) ? read(path) : of(Json(), path);
}

Config Config::operator[](std::string_view key) const {
  expect(!present() || value_->is_object(), "an object");
  const auto found = value_->find(std::string(key));
  return inner(found == value_->end() ? kAbsent : *found, key);
}

bool Config::present() const { return !value_->is_null(); }
bool Config::is_string() const { return value_->is_string(); }
bool Config::is_list() const { return value_->is_array(); }

bool Config::truthy() const {
  if (value_->is_boolean()) return flag();
  if (value_->is_number()) return real() != 0;
  return is_string() ? !string().empty() : !value_->empty();
}

bool Config::flag(std::optional<bool> fallback) const {
  if (fallback && !present()) return *fallback;
  expect(value_->is_boolean(), "true or false");
  return value_->get<bool>();
}

int64_t Config::index(std::optional<int64_t> fallback) const {
  if (fallback && !present()) return *fallback;
  expect(value_->is_number() && real() >= 0 && real() == std::floor(real()), "a whole number");
  return static_cast<int64_t>(std::min<double>(real(), kLargestIndex));
}

int64_t Config::size(std::optional<int64_t> fallback) const {
  if (fallback && !present()) return *fallback;
  expect(value_->is_number() && real() >= 1, "a positive whole number");
  return index();
}

double Config::real(std::optional<double> fallback) const {
  if (fallback && !present()) return *fallback;
  expect(value_->is_number(), "a number");
  return value_->get<double>();
}

std::string Config::string(std::optional<std::string_view> fallback) const {
  if (fallback && !present()) return std::string(*fallback);
  expect(is_string(), "a string");
  return value_->get<std::string>();
}

std::string Config::as_text() const { return is_string() ? string() : value_->dump(); }

std::vector<Config> Config::items() const {
  expect(!present() || is_list(), "a list");
  std::vector<Config> items;
  for (const Json& item : *value_) items.push_back(inner(item, std::to_string(items.size())));
  return items;
}

std::vector<std::pair<std::string, Config>> Config::members() const {
  expect(!present() || value_->is_object(), "an object");
  std::vector<std::pair<std::string, Config>> members;
  for (const auto& item : value_->items()) members.emplace_back(item.key(), inner(item.value(), item.key()));
  return members;
}

void Config::refuse(std::string_view supported) const {
  fail("'{}': {} = {} is not supported{}{}", file_, key_, excerpt(*value_),
       supported.empty() ? "" : "; supported: ", supported);
}

void Config::allow_only(std::string_view supported) const {
  if (string(supported) != supported) refuse(supported);
}

Config Config::inner(const Json& value, std::string_view key) const {
  return {{value_, &value}, file_, key_.empty() ? std::string(key) : text("{}.{}", key_, key)};
}

void Config::expect(bool satisfied, std::string_view wanted) const {
  if (satisfied) return;
  const std::string subject = key_.empty() ? "the file" : key_;
  if (!present()) fail("'{}': {} is missing", file_, subject);
  fail("'{}': expected {} to be {}, got {}", file_, subject, wanted, excerpt(*value_));
}

}  // namespace burnish::models
