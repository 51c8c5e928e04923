#include "flows/data/tables.h"

#include <algorithm>

#include "base/folder.h"
#include "flows/adapters.h"
#include "measure/delimited_text.h"
#include "measure/json_rows.h"
#include "measure/text_file.h"

namespace burnish::flows {
namespace {

namespace fs = std::filesystem;

std::string split_of(const Field& load) { return load["split"].string("validation"); }

// Files that are not sorted into splits serve for any.
std::vector<fs::path> named_files(const Field& load) {
  const Field files = load["data_files"];
  const std::string split = split_of(load);
  std::vector<fs::path> paths;
  for (const std::string& name : (files.is_object() ? files[split.substr(0, split.find('['))] : files).strings())
    paths.push_back(fs::path(load["data_dir"].string("")) / name);
  if (!files.present() && is_file(load["data_name"].string(""))) paths.emplace_back(load["data_name"].string());
  return paths;
}

std::vector<Field> read_delimited(std::string_view source, char delimiter) {
  const std::vector<Record> records = parse_delimited(source, delimiter);
  std::vector<Field> rows;
  for (size_t index = 1; index < records.size(); ++index) {
    const std::vector<std::string>& cells = records[index].cells;
    if (cells.size() > records[0].cells.size())
      fail("line {} has {} cells, and the header {}", records[index].line, cells.size(), records[0].cells.size());
    Field row = Field::object();
    for (size_t column = 0; column < records[0].cells.size(); ++column)
      row.set(records[0].cells[column], column < cells.size() ? cells[column] : "");
    rows.push_back(row.at(text("line {}", records[index].line)));
  }
  return rows;
}

std::vector<Field> read_file_rows(const fs::path& file, std::string_view builder) {
  const std::string source = read_text_file(file);
  const std::string extension = lower_case(file.extension().native());
  if (builder == "csv" || extension == ".csv" || extension == ".tsv")
    return read_delimited(source, extension == ".tsv" ? '\t' : ',');
  const bool is_json = builder == "json" || (builder != "text" && extension.starts_with(".json"));
  std::vector<Field> rows;
  for (const Record& line : is_json ? json_rows(source, false) : lines_of(source)) {
    const std::string place = text("line {}", line.line);
    rows.push_back((is_json ? with_context(place, [&] { return Field::parse(line.cells[0]); })
                            : Field::object({{"text", line.cells[0]}}))
                       .at(place));
  }
  return rows;
}

}  // namespace

std::vector<fs::path> local_files_of(const Field& load) {
  std::vector<fs::path> places = {load["data_name"].string(""), load["data_dir"].string("")};
  for (const fs::path& file : named_files(load)) {
    // A pattern may match anything in its folder.
    const size_t wild = file.native().find_first_of("*?[");
    places.push_back(wild == std::string::npos || is_file(file)
                         ? file
                         : fs::path(file.native().substr(0, wild)).parent_path() / ".");
  }
  std::vector<fs::path> files;
  for (const fs::path& place : places) std::ranges::move(files_under(place), std::back_inserter(files));
  return files;
}

bool is_read_natively(const Field& load) {
  static const std::vector<std::string> kPlain =
      words_of("type data_name data_files data_dir split subset trust_remote_code streaming");
  const std::string name = load["data_name"].string("");
  const std::vector<fs::path> files = named_files(load);
  const auto is_plain_file = [](const fs::path& file) {
    return !file.native().contains("://") && (is_file(file) || !file.native().contains('*')) &&
           std::ranges::count(words_of(".json .jsonl .csv .tsv .txt"), lower_case(file.extension().native())) > 0;
  };
  return (name == "json" || name == "csv" || name == "text" || is_file(name)) && !files.empty() &&
         std::ranges::all_of(files, is_plain_file) && !split_of(load).contains('[') &&
         std::ranges::all_of(load.members(), [](const auto& member) {
           return !member.second.present() || std::ranges::count(kPlain, member.first) > 0;
         });
}

std::vector<Field> read_table(Host& host, const Field& load, std::optional<int64_t> most_rows) {
  if (!is_read_natively(load))
    return call_adapter(host, "dataset_rows", Field::object({{"load", load}, {"most_rows", most_rows}}))
        .at("rows")
        .items();
  std::vector<Field> rows;
  for (const fs::path& file : named_files(load)) {
    std::ranges::move(
        with_context(text("'{}'", file), [&] { return read_file_rows(file, load["data_name"].string()); }),
        std::back_inserter(rows));
  }
  if (most_rows && std::ssize(rows) > *most_rows) rows.resize(std::max<int64_t>(*most_rows, 0));
  return rows;
}

}  // namespace burnish::flows
