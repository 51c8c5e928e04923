#include "measure/data_file.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"
#include "formats/npz.h"
#include "measure/text_columns.h"
#include "measure/text_file.h"

namespace burnish {
namespace {

// Those that are not blank, each as a record of one cell.
std::vector<Record> lines_of(std::string_view source) {
  std::vector<Record> lines;
  for (int64_t number = 1; !source.empty(); ++number) {
    const std::string_view line = source.substr(0, source.find('\n'));
    if (!trimmed(line).empty()) lines.push_back({number, {std::string(trimmed(line))}});
    source.remove_prefix(std::min(line.size() + 1, source.size()));
  }
  return lines;
}

DataFile parse_lines(std::string_view source) {
  DataFile data;
  for (Record& line : lines_of(source)) data.texts.push_back({.first = std::move(line.cells[0])});
  return data;
}

TextSample sample_of(const Json& value) {
  if (value.is_string()) return {.first = value.get<std::string>()};
  if (value.is_array() && value.size() == 2 && value[0].is_string() && value[1].is_string()) {
    return {value[0].get<std::string>(), value[1].get<std::string>()};
  }
  fail("expected a text, a pair of texts or an object, but found {}", value.type_name());
}

// The object's strings, in the columns of their keys. A new key is added to `names`.
std::vector<std::string> cells_of(const Json& object, std::vector<std::string>& names) {
  std::vector<std::string> cells;
  for (const auto& [key, value] : object.items()) {
    if (!value.is_string()) continue;
    const size_t column = std::ranges::find(names, key) - names.begin();
    if (column == names.size()) names.push_back(key);
    cells.resize(names.size());
    cells[column] = trimmed(value.get_ref<const std::string&>());
  }
  return cells;
}

DataFile parse_json_lines(std::string_view source) {
  DataFile bare;
  std::vector<std::string> names;
  std::vector<Record> objects;
  for (const Record& line : lines_of(source)) {
    with_context(text("line {}", line.line), [&] {
      const Json value = parse_json(line.cells[0]);
      if (value.is_object()) {
        objects.push_back({line.line, cells_of(value, names)});
      } else {
        bare.texts.push_back(sample_of(value));
      }
      if (!objects.empty() && !bare.texts.empty()) fail("either every line is an object, or none");
    });
  }
  if (objects.empty()) return bare;
  if (names.empty()) fail("none of its fields holds text");
  return texts_of_table(names, objects);
}

// Text that was copied from Markdown may still have its fence. Line numbers stay as they are.
std::string_view without_fence(std::string_view source) {
  const size_t closing = source.rfind("\n```");
  if (!source.starts_with("```") || closing == std::string_view::npos) return source;
  return source.substr(0, closing).substr(source.find('\n'));
}

DataFile read_arrays(const std::filesystem::path& path, const std::set<std::string>& rowless) {
  DataFile data{.arrays = read_npz(path)};
  const NamedTensor* first = nullptr;
  for (const NamedTensor& array : data.arrays) {
    if (array.tensor.shape.rank() == 0 || rowless.contains(array.name)) continue;
    if (first == nullptr) first = &array;
    if (array.tensor.shape[0] == first->tensor.shape[0]) continue;
    fail("'{}' must have a sample in each row, but '{}' has {} rows and '{}' has {}", path, first->name,
         first->tensor.shape[0], array.name, array.tensor.shape[0]);
  }
  return first != nullptr && first->tensor.shape[0] > 0 ? data : DataFile();
}

DataFile read_by_extension(const std::filesystem::path& path, const std::set<std::string>& rowless) {
  std::string extension = path.extension().string();
  for (char& c : extension) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c | 0x20) : c;
  if (extension == ".npz") return read_arrays(path, rowless);
  if (extension != ".txt" && extension != ".csv" && extension != ".tsv" && extension != ".jsonl") {
    fail("cannot read samples from '{}': expected a .txt, .csv, .tsv, .jsonl or .npz file", path);
  }
  const std::string contents = read_text_file(path);
  const std::string_view source = without_fence(contents);
  return with_context(text("'{}'", path), [&] {
    if (extension == ".txt") return parse_lines(source);
    if (extension == ".jsonl") return parse_json_lines(source);
    return texts_of_records(parse_delimited(source, extension == ".tsv" ? '\t' : ','));
  });
}

}  // namespace

DataFile read_data_file(const std::filesystem::path& path, const std::set<std::string>& rowless) {
  DataFile data = read_by_extension(path, rowless);
  if (data.texts.empty() && data.arrays.empty()) fail("'{}' holds no samples", path);
  return data;
}

}  // namespace burnish
