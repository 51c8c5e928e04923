#include "measure/data_file.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"
#include "formats/npz.h"
#include "measure/column_names.h"
#include "measure/comparison.h"
#include "measure/json_rows.h"
#include "measure/text_columns.h"
#include "measure/text_file.h"

namespace burnish {
namespace {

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

std::string cell_of(const Json& value) {
  if (value.is_string()) return std::string(trimmed(value.get_ref<const std::string&>()));
  if (!value.is_array()) return value.is_primitive() && !value.is_null() ? value.dump() : "";
  std::vector<std::string> items;
  for (const Json& item : value) items.push_back(item.is_array() ? "" : cell_of(item));
  return text("[{}]", join(items));
}

// The object's values go in the columns of their keys, and a new key makes a new column.
void add_object(const Json& object, int64_t line, TextTable& table) {
  std::vector<std::string> cells;
  for (const auto& [key, value] : object.items()) {
    const size_t column = std::ranges::find(table.names, key) - table.names.begin();
    if (column == table.names.size()) {
      table.names.push_back(key);
      table.without_text.insert(column);
    }
    if (value.is_string()) table.without_text.erase(column);
    cells.resize(table.names.size());
    cells[column] = cell_of(value);
  }
  table.records.push_back({line, std::move(cells)});
}

void expect_no_columns(const DataSource& source, std::string_view contents) {
  if (!source.columns.empty()) fail("--column is for a table, and this has {}", contents);
  if (!source.label_column.empty()) fail("--label-column is for a table, and this has {}", contents);
}

DataFile parse_json_rows(const std::vector<Record>& rows, const DataSource& source) {
  const bool lists_are_rows = !source.columns.empty() || !source.label_column.empty();
  DataFile bare;
  TextTable objects;
  TextTable lists;
  for (const Record& line : rows) {
    with_context(text("line {}", line.line), [&] {
      const Json value = parse_json(line.cells[0]);
      if (value.is_object()) {
        add_object(value, line.line, objects);
      } else if (value.is_array() && lists_are_rows) {
        Record& row = lists.records.emplace_back(line.line);
        for (const Json& item : value) row.cells.push_back(cell_of(item));
      } else {
        bare.texts.push_back(sample_of(value));
      }
      if (!objects.records.empty() && bare.texts.size() + lists.records.size() > 0) {
        fail("either every line is an object, or none");
      }
    });
  }
  if (!bare.texts.empty()) {
    expect_no_columns(source, "a text on each line");
    return bare;
  }
  if (objects.records.empty()) return texts_of_table(lists, source);
  if (objects.without_text.size() == objects.names.size()) fail("none of its fields holds text");
  return texts_of_table(objects, source);
}

// Takes the labels out of the arrays, which have the same number of rows.
void separate_labels(DataFile& data, const DataSource& source, const InputNames& inputs) {
  if (!source.columns.empty()) fail("--column is for a table; arrays are matched to the model's inputs by name");
  Names names;
  for (const NamedTensor& array : data.arrays) names.push_back(array.name);
  const auto is_input = [&](size_t column) { return inputs.all.contains(data.arrays[column].name); };
  const std::optional<size_t> column = find_label_column(source.label_column, names, names.size());
  if (!column || (source.label_column.empty() && is_input(*column))) return;
  const Tensor labels = data.arrays[*column].tensor;
  if (labels.shape.rank() == 0 || labels.shape[0] == 0) fail("'{}' must have a label in each row", names[*column]);
  data.labels = {.name = text("array '{}'", names[*column])};
  const int64_t width = labels.count() / labels.shape[0];
  for (int64_t row = 0; row < labels.shape[0]; ++row) {
    std::vector<double> values;
    append_elements(labels, row * width, width, values);
    data.labels->cells.push_back(join(values));
  }
  if (!is_input(*column)) data.arrays.erase(data.arrays.begin() + *column);
}

DataFile read_arrays(const DataSource& source, const InputNames& inputs) {
  DataFile data{.arrays = read_npz(source.path)};
  const NamedTensor* first = nullptr;
  for (const NamedTensor& array : data.arrays) {
    if (array.tensor.shape.rank() == 0 || inputs.rowless.contains(array.name)) continue;
    if (first == nullptr) first = &array;
    if (array.tensor.shape[0] == first->tensor.shape[0]) continue;
    fail("'{}' must have a sample in each row, but '{}' has {} rows and '{}' has {}", source.path, first->name,
         first->tensor.shape[0], array.name, array.tensor.shape[0]);
  }
  if (first == nullptr || first->tensor.shape[0] == 0) return {};
  with_context(text("'{}'", source.path), [&] { separate_labels(data, source, inputs); });
  return data;
}

DataFile read_by_extension(const DataSource& source, const InputNames& inputs) {
  const std::string extension = lower_case(source.path.extension().string());
  if (extension == ".npz") return read_arrays(source, inputs);
  const bool is_json = extension == ".jsonl" || extension == ".json";
  if (extension != ".txt" && extension != ".csv" && extension != ".tsv" && !is_json) {
    fail(
        "cannot read samples from '{}': expected a .txt, .csv, .tsv, .jsonl, .json or .npz file, or a folder of images "
        "or audio",
        source.path);
  }
  const std::string whole = read_text_file(source.path);
  const std::string_view contents = without_fence(whole);
  return with_context(text("'{}'", source.path), [&] {
    if (is_json) return parse_json_rows(json_rows(contents, extension == ".jsonl"), source);
    // Spreadsheets save tab-separated tables as .txt.
    const bool wants_table = !source.columns.empty() || !source.label_column.empty();
    if (extension == ".txt" && !(wants_table && contents.contains('\t'))) {
      expect_no_columns(source, "a text on each line");
      return parse_lines(contents);
    }
    return texts_of_records(parse_delimited(contents, extension == ".csv" ? ',' : '\t'), source);
  });
}

}  // namespace

DataFile read_data_file(const DataSource& source, const InputNames& inputs) {
  DataFile data = read_by_extension(source, inputs);
  if (data.texts.empty() && data.arrays.empty()) fail("'{}' holds no samples", source.path);
  return data;
}

}  // namespace burnish
