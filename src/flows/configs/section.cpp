#include "flows/configs/section.h"

#include <algorithm>

namespace burnish::flows {
namespace {

constexpr auto kKey = [](const auto& member) -> std::string_view { return member.first; };

}  // namespace

Section::Section(const Field& object, std::string_view nested) : path_(object.path()), left_(object.members()) {
  if (nested.empty()) return;
  const Field inner = take(nested);
  if (inner.present()) path_ = inner.path();
  for (auto& member : inner.members()) {
    std::erase_if(left_, [&](const auto& outer) { return outer.first == member.first; });
    left_.push_back(std::move(member));
  }
}

Field Section::take(std::string_view key) {
  known_.emplace_back(key);
  const auto found = std::ranges::find(left_, key, kKey);
  if (found == left_.end()) return Field().at(path_)[key];
  Field value = found->second;
  left_.erase(found);
  return value;
}

Field Section::take(std::initializer_list<std::string_view> keys) {
  Field first = take(*keys.begin());
  for (const std::string_view key : std::span(keys).subspan(1)) {
    if (const Field value = take(key); !first.present() && value.present()) first = value;
  }
  return first;
}

Field Section::require(std::string_view key) {
  Field value = take(key);
  if (value.present()) return value;
  for (const auto& [other, misspelled] : left_) {
    if (are_alike(other, key)) misspelled.refuse("there is no such key; the nearest is '{}'", key);
  }
  value.refuse("it is missing");
}

void Section::pass_over(std::string_view keys) {
  for (const std::string& key : words_of(keys)) take(key);
}

void Section::excuse(std::string_view key, std::string_view why, std::vector<std::string>& warnings) {
  if (const Field value = take(key); !asks_for_nothing(value))
    warnings.push_back(value.remark("it is not honoured: {}", why));
}

Field Section::rest() { return Field::object_of(std::exchange(left_, {})).at(path_); }

std::string Section::complaint(const std::string& key, const Field& value) const {
  return value.remark("there is no such key; the nearest is '{}'", nearest_name(key, known_));
}

void Section::refuse_rest() const {
  if (!left_.empty()) throw Error(complaint(left_.front().first, left_.front().second));
}

void Section::warn_of_rest(std::vector<std::string>& warnings) const {
  for (const auto& [key, value] : left_) {
    if (!value.present()) continue;
    const std::string nearest = nearest_name(key, known_);
    warnings.push_back(value.remark("it is not honoured, as Burnish knows no such option{}",
                                    are_alike(key, nearest) ? text("; the nearest is '{}'", nearest) : ""));
  }
}

bool asks_for_nothing(const Field& value) {
  static const std::vector<std::string> kNothings = {"null", "false", "False", "0", "", "[]", "{}"};
  return std::ranges::count(kNothings, value.as_text()) > 0;
}

}  // namespace burnish::flows
