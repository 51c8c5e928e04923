#include "measure/dialogue_file.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"
#include "measure/delimited_text.h"
#include "measure/json_rows.h"
#include "measure/text_file.h"

namespace burnish {
namespace {

// In any letter case. Null too where its value is null, as tables that were saved as JSON have it for a gap.
const Json* field_of(const Json& row, std::initializer_list<std::string_view> names) {
  if (!row.is_object()) return nullptr;
  for (const std::string_view name : names) {
    for (auto field = row.begin(); field != row.end(); ++field) {
      if (!field->is_null() && lower_case(trimmed(field.key())) == lower_case(name)) return &*field;
    }
  }
  return nullptr;
}

std::string role_of(const Json& message) {
  static const std::map<std::string, std::string> kShareGptRoles = {{"human", "user"}, {"gpt", "assistant"}};
  const Json* role = field_of(message, {"role", "from"});
  if (role == nullptr || !role->is_string()) fail("it must be an object with a 'role' and a 'content'");
  const std::string name = lower_case(trimmed(role->get_ref<const std::string&>()));
  return kShareGptRoles.contains(name) ? kShareGptRoles.at(name) : name;
}

std::string content_of(const Json& message) {
  const Json* content = field_of(message, {"content", "value"});
  if (content == nullptr && field_of(message, {"tool_calls"}) != nullptr) return "";
  if (content == nullptr) fail("it has no 'content'");
  if (content->is_string()) return content->get<std::string>();
  if (!content->is_array()) fail("its 'content' must be a text, but is of type {}", content->type_name());
  std::string joined;
  for (const Json& part : *content) {
    const Json* words = part.is_string() ? &part : field_of(part, {"text"});
    if (words == nullptr || !words->is_string()) fail("a part of its 'content' is not text");
    joined += words->get<std::string>();
  }
  return joined;
}

void add_messages(const Json& list, Json& messages) {
  // A table's cell holds a list as a string.
  if (list.is_string() && trimmed(list.get_ref<const std::string&>()).starts_with('['))
    return add_messages(parse_json(list.get<std::string>()), messages);
  if (!list.is_array()) fail("expected a list of messages, but found {}", list.type_name());
  if (list.empty()) fail("its list of messages is empty");
  for (Json message : list) {
    with_context(text("message {}", messages.size() + 1), [&] {
      message["role"] = role_of(message);
      message["content"] = content_of(message);
    });
    messages.push_back(std::move(message));
  }
}

class RowReader {
 public:
  explicit RowReader(const DataSource& source) : column_(source.columns.empty() ? "" : source.columns.front()) {}

  bool is_dialogue(const Json& row) const {
    if (!column_.empty()) return messages_of(row) != nullptr && messages_of(row)->is_array();
    const Json* prompt = field_of(row, {"prompt"});
    return messages_of(row) != nullptr || (prompt != nullptr && (prompt->is_array() || completion_of(row) != nullptr));
  }

  DialogueRow read(const Json& row, int64_t line) const {
    const Json* listed = messages_of(row);
    const Json* start = row.is_string() ? &row : field_of(row, {"prompt", "text"});
    if (listed == nullptr && start == nullptr) fail("it has no 'messages', no 'prompt' and no 'text'");
    const Json* end = completion_of(row);
    if (listed == nullptr && !start->is_array()) {
      if (!start->is_string() || (end != nullptr && !end->is_string()))
        fail("a prompt and its completion must both be texts, or both lists of messages");
      return {.line = line, .text = start->get<std::string>() + (end != nullptr ? end->get<std::string>() : "")};
    }
    Json messages = Json::array();
    add_messages(listed != nullptr ? *listed : *start, messages);
    if (listed == nullptr && end != nullptr) add_messages(*end, messages);
    const Json* tools = field_of(row, {"tools"});
    return {line, messages.dump(), tools != nullptr && tools->is_array() ? Json{{"tools", *tools}}.dump() : "{}"};
  }

 private:
  const Json* messages_of(const Json& row) const {
    if (!column_.empty()) return field_of(row, {column_});
    if (row.is_array() && !row.empty() && row.front().is_object()) return &row;
    return field_of(row, {"messages", "conversations", "conversation"});
  }

  static const Json* completion_of(const Json& row) { return field_of(row, {"completion"}); }

  std::string column_;
};

}  // namespace

std::optional<std::vector<DialogueRow>> read_dialogue_file(const DataSource& source) {
  const std::string extension = lower_case(source.path.extension().string());
  if ((extension != ".jsonl" && extension != ".json") || source.columns.size() > 1) return std::nullopt;
  const std::string contents = read_text_file(source.path);
  const std::vector<Record> lines = with_context(
      text("'{}'", source.path), [&] { return json_rows(without_fence(contents), extension == ".jsonl"); });
  const auto on_line = [&](const Record& line, const auto& work) {
    return with_context(text("'{}': line {}", source.path, line.line), [&] { return work(parse_json(line.cells[0])); });
  };
  const RowReader reader(source);
  const auto is_dialogue = [&](const Record& line) {
    return on_line(line, [&](const Json& row) { return reader.is_dialogue(row); });
  };
  if (std::ranges::none_of(lines, is_dialogue)) return std::nullopt;
  std::vector<DialogueRow> rows;
  rows.reserve(lines.size());
  for (const Record& line : lines)
    rows.push_back(on_line(line, [&](const Json& row) { return reader.read(row, line.line); }));
  return rows;
}

}  // namespace burnish
