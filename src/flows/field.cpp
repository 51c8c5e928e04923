#include "flows/field.h"

#include <charconv>
#include <nlohmann/json.hpp>
#include <numeric>
#include <ranges>

#include "measure/text_file.h"

namespace burnish::flows {
namespace {

size_t distance(std::string_view first, std::string_view second) {
  const std::string a = lower_case(first);
  const std::string b = lower_case(second);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t at = 1; at < row.size(); ++at) {
      diagonal =
          std::exchange(row[at], std::min({row[at] + 1, row[at - 1] + 1, diagonal + (letter == b[at - 1] ? 0 : 1)}));
    }
  }
  return row.back();
}

std::optional<double> number_in(const Json& value) {
  if (value.is_number()) return value.get<double>();
  if (!value.is_string()) return std::nullopt;
  const std::string_view digits = trimmed(value.get_ref<const std::string&>());
  double number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  return error == std::errc() && end == digits.end() && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

}  // namespace

Field::Field(bool flag) : value_(std::make_shared<Json>(flag)) {}
Field::Field(int64_t number) : value_(std::make_shared<Json>(number)) {}
Field::Field(double number) : value_(std::isfinite(number) ? std::make_shared<Json>(number) : nullptr) {}
Field::Field(std::string_view words) : value_(std::make_shared<Json>(words)) {}

Field Field::of(Json value) {
  Field field;
  field.value_ = std::make_shared<Json>(std::move(value));
  return field;
}

Field Field::parse(std::string_view json) { return of(parse_json(json)); }

Field Field::object(std::initializer_list<std::pair<std::string_view, Field>> members) {
  Field result = of(Json::object());
  for (const auto& [key, value] : members) result.set(key, value);
  return result;
}

Field Field::list(std::initializer_list<Field> items) {
  Field result = of(Json::array());
  for (const Field& item : items) result.push(item);
  return result;
}

const Json& Field::json() const {
  static const Json kNull;
  return value_ ? *value_ : kNull;
}

Json& Field::own_json() {
  if (value_.use_count() != 1) value_ = std::make_shared<Json>(json());
  return *value_;
}

Field Field::inner(const Json& value, std::string path) const {
  Field field;
  field.value_ = {value_, const_cast<Json*>(&value)};
  field.path_ = std::move(path);
  return field;
}

Field Field::at(std::string path) const {
  Field field = *this;
  field.path_ = std::move(path);
  return field;
}

bool Field::present() const { return !json().is_null(); }
bool Field::is_object() const { return json().is_object(); }
bool Field::is_list() const { return json().is_array(); }
bool Field::is_string() const { return json().is_string(); }
bool Field::is_flag() const { return json().is_boolean(); }
std::string Field::dump() const { return json().dump(-1, ' ', false, Json::error_handler_t::replace); }
std::string Field::pretty() const { return format_json(json()); }
bool operator==(const Field& a, const Field& b) { return a.json() == b.json(); }

void Field::expected(std::string_view what) const {
  constexpr size_t kLongestShown = 60;
  if (!present()) refuse("it is missing, and must be {}", what);
  const std::string shown = dump();
  refuse("expected {}, got {}", what, shown.size() <= kLongestShown ? shown : text("a long {}", json().type_name()));
}

Field Field::operator[](std::string_view key) const {
  if (present() && !is_object()) expected("an object");
  std::string path = text("{}{}{}", path_, path_.empty() ? "" : ".", key);
  const auto found = json().find(key);
  return found == json().end() ? Field().at(std::move(path)) : inner(*found, std::move(path));
}

Field::Members Field::members() const {
  if (present() && !is_object()) expected("an object");
  Members result;
  for (const auto& [key, value] : json().items())
    result.emplace_back(key, inner(value, text("{}{}{}", path_, path_.empty() ? "" : ".", key)));
  return result;
}

std::vector<Field> Field::items() const {
  if (!is_list()) return present() ? std::vector{*this} : std::vector<Field>();
  std::vector<Field> result;
  result.reserve(json().size());
  for (const Json& item : json()) result.push_back(inner(item, text("{}[{}]", path_, result.size())));
  return result;
}

bool Field::flag(std::optional<bool> otherwise) const {
  if (!present() && otherwise) return *otherwise;
  const std::string word = lower_case(as_text());
  for (const auto& [words, value] : {std::pair("true 1 yes on", true), {"false 0 no off", false}}) {
    if (std::ranges::count(words_of(words), word) > 0) return value;
  }
  expected("true or false");
}

int64_t Field::integer(std::optional<int64_t> otherwise) const {
  if (!present() && otherwise) return *otherwise;
  const std::optional<double> number = number_in(json());
  if (!number || *number != std::trunc(*number) || std::abs(*number) > 0x1p53) expected("a whole number");
  return static_cast<int64_t>(*number);
}

int64_t Field::integer_in(int64_t least, int64_t most, std::optional<int64_t> otherwise) const {
  const int64_t number = integer(otherwise);
  if (present() && (number < least || number > most)) expected(text("a number from {} to {}", least, most));
  return number;
}

double Field::number(std::optional<double> otherwise) const {
  if (!present() && otherwise) return *otherwise;
  const std::optional<double> found = number_in(json());
  if (!found) expected("a number");
  return *found;
}

std::string Field::string(std::optional<std::string_view> otherwise) const {
  if (!present() && otherwise) return std::string(*otherwise);
  if (!is_string() && !json().is_number()) expected("a string");
  return as_text();
}

std::string Field::as_text() const { return is_string() ? json().get<std::string>() : dump(); }

std::vector<std::string> Field::strings() const {
  std::vector<std::string> result;
  std::ranges::transform(items(), std::back_inserter(result), [](const Field& item) { return item.string(); });
  return result;
}

std::vector<int64_t> Field::integers() const {
  std::vector<int64_t> result;
  std::ranges::transform(items(), std::back_inserter(result), [](const Field& item) { return item.integer(); });
  return result;
}

std::string Field::one_of(std::span<const std::string> names, std::optional<std::string_view> otherwise) const {
  constexpr size_t kMostListed = 12;
  if (!present() && otherwise) return std::string(*otherwise);
  if (!present()) expected(names.size() <= kMostListed ? text("one of {}", join(names)) : "a name");
  const std::string word = string();
  const auto found =
      std::ranges::find_if(names, [&](const std::string& name) { return equal_in_any_case(name, word); });
  if (found != names.end()) return *found;
  if (names.empty()) refuse("there is no '{}', as none is defined", word);
  refuse("there is no '{}'; the nearest is '{}'{}", word, nearest_name(word, names),
         names.size() > 1 && names.size() <= kMostListed ? text(", of {}", join(names)) : "");
}

Field& Field::set(std::string_view key, const Field& value) {
  Json copy = value.json();
  own_json()[std::string(key)] = std::move(copy);
  return *this;
}

Field& Field::erase(std::string_view key) {
  if (is_object()) own_json().erase(std::string(key));
  return *this;
}

Field& Field::push(const Field& item) {
  Json copy = item.json();
  own_json().push_back(std::move(copy));
  return *this;
}

std::vector<std::string> words_of(std::string_view words) {
  std::vector<std::string> result;
  for (const auto word : std::views::split(words, ' ')) result.emplace_back(word.begin(), word.end());
  return result;
}

bool equal_in_any_case(std::string_view a, std::string_view b) { return lower_case(a) == lower_case(b); }

std::string nearest_name(std::string_view name, std::span<const std::string> names) {
  return std::ranges::min(names, {}, [&](const std::string& each) { return distance(name, each); });
}

bool are_alike(std::string_view a, std::string_view b) {
  return distance(a, b) <= std::max<size_t>(std::max(a.size(), b.size()) / 3, 2);
}

}  // namespace burnish::flows
