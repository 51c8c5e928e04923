#include "base/json.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <span>

#include "base/error.h"
#include "base/mapped_file.h"

namespace burnish {
namespace {

// The library's own builder takes any depth, which copying and printing then recurse into. It also searches all of an
// object's keys for each new one.
class DocumentBuilder final : public nlohmann::json_sax<Json> {
 public:
  Json take() { return std::move(values_.back()); }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t& /*spelling*/) override { return add(value); }
  bool string(string_t& value) override { return add(value); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_array(size_t /*size*/) override { return open(); }
  bool start_object(size_t /*size*/) override { return open(); }

  bool key(string_t& name) override {
    keys_.push_back(name);
    return true;
  }

  bool end_array() override {
    const auto first = values_.begin() + starts_.back();
    return close(Json::array_t(std::make_move_iterator(first), std::make_move_iterator(values_.end())));
  }

  // A repeated key keeps its first place and its last value, as in Python.
  bool end_object() override {
    constexpr size_t kMostSearched = 16;
    const std::span<Json> values = std::span(values_).subspan(starts_.back());
    const std::span<std::string> keys = std::span(keys_).last(values.size());
    Json::object_t members;
    members.reserve(values.size());
    std::map<std::string_view, Json*> places;
    for (size_t i = 0; i < values.size(); ++i) {
      if (values.size() <= kMostSearched) {
        members[keys[i]] = std::move(values[i]);
        continue;
      }
      Json*& place = places[keys[i]];
      if (place == nullptr) place = &members.emplace_back(keys[i], nullptr).second;
      *place = std::move(values[i]);
    }
    keys_.resize(keys_.size() - keys.size());
    return close(std::move(members));
  }

  bool parse_error(size_t /*at*/, const std::string& /*token*/, const Json::exception& error) override {
    const std::string_view message = error.what();
    fail("not valid JSON: {}", message.substr(message.find("] ") + 2));  // Without the library's error number.
  }

 private:
  bool add(Json value) {
    values_.push_back(std::move(value));
    return true;
  }

  bool open() {
    constexpr size_t kMostNesting = 512;
    if (starts_.size() == kMostNesting) fail("the JSON is nested more than {} deep", kMostNesting);
    starts_.push_back(std::ssize(values_));
    return true;
  }

  bool close(Json whole) {
    values_.resize(starts_.back());
    starts_.pop_back();
    return add(std::move(whole));
  }

  // Of all the arrays and objects that are open, one after another.
  std::vector<Json> values_;
  std::vector<std::string> keys_;
  std::vector<int64_t> starts_;
};

std::string without_pythons_numbers(std::string_view source) {
  constexpr std::pair<std::string_view, std::string_view> kSpellings[] = {{"NaN", "null"}, {"Infinity", "1.79e308"}};
  std::string json;
  while (!source.empty()) {
    const auto* found =
        std::ranges::find_if(kSpellings, [&](const auto& each) { return source.starts_with(each.first); });
    const size_t length = found != std::end(kSpellings) ? found->first.size() : json_token_length(source);
    json += found != std::end(kSpellings) ? found->second : source.substr(0, length);
    source.remove_prefix(length);
  }
  return json;
}

}  // namespace

size_t json_token_length(std::string_view source) {
  if (!source.starts_with('"')) return 1;
  size_t at = 1;
  while (at < source.size() && source[at] != '"' && source[at] != '\n') at += source[at] == '\\' ? 2 : 1;
  return std::min(at + 1, source.size());
}

Json parse_json(std::string_view source) {
  std::string respelled;
  if (source.contains("NaN") || source.contains("Infinity")) source = respelled = without_pythons_numbers(source);
  DocumentBuilder builder;
  Json::sax_parse(source, &builder);
  return builder.take();
}

Json read_json(const std::filesystem::path& path) {
  const std::string source = read_file(path);
  return with_context(text("'{}'", path), [&] { return parse_json(source); });
}

std::string format_json(const Json& document) { return document.dump(2, ' ', false, Json::error_handler_t::replace); }

}  // namespace burnish
