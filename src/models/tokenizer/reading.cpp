#include "models/tokenizer/reading.h"

#include <algorithm>
#include <vector>

#include "base/mapped_file.h"

namespace burnish::models {
namespace {

std::vector<std::string> read_lines(const std::filesystem::path& path) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const std::string contents = read_file(path);
  reading(path, [&] { return Document(contents).dump(); });  // Checks that it is UTF-8.
  std::vector<std::string> lines;
  for (size_t start = contents.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0; start < contents.size();) {
    const size_t end = std::min(contents.find('\n', start), contents.size());
    std::string& line = lines.emplace_back(contents, start, end - start);
    line.erase(line.find_last_not_of(" \t\r") + 1);
    start = end + 1;
  }
  return lines;
}

}  // namespace

Document read_document(const std::filesystem::path& path, const Document::parser_callback_t& filter) {
  Document document = reading(path, [&] { return Document::parse(read_file(path), filter); });
  if (!document.is_object()) fail("'{}' is malformed: expected a JSON object", path);
  return document;
}

Document read_word_pieces(const std::filesystem::path& folder, const std::string& unknown) {
  const std::filesystem::path path = folder / "vocab.txt";
  Document vocabulary = Document::object();
  int64_t id = 0;
  for (const std::string& piece : read_lines(path)) vocabulary[piece] = id++;
  if (!vocabulary.contains(unknown)) fail("'{}' lacks the token for unknown words, '{}'", path, unknown);
  return {{"vocab", std::move(vocabulary)}};
}

Document read_byte_pairs(const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / "merges.txt";
  Document vocabulary = read_document(folder / "vocab.json");
  Document merges = Document::array();
  for (const std::string& line : read_lines(path)) {
    if (line.empty() || line.starts_with("#version")) continue;
    const size_t space = line.find(' ');
    const std::string left = line.substr(0, space);
    const std::string right = space == std::string::npos ? "" : line.substr(space + 1);
    if (!vocabulary.contains(left) || !vocabulary.contains(right) || !vocabulary.contains(left + right)) {
      fail("'{}' has the line '{}', which is not a merge of two tokens in vocab.json", path, line);
    }
    merges.push_back(line);
  }
  return {{"vocab", std::move(vocabulary)}, {"merges", std::move(merges)}};
}

std::optional<int64_t> find_id(const Document& vocabulary, const std::string& token) {
  if (vocabulary.is_object()) {
    return vocabulary.contains(token) ? std::optional(vocabulary[token].get<int64_t>()) : std::nullopt;
  }
  for (size_t id = 0; id < vocabulary.size(); ++id) {
    if (vocabulary[id].at(0).get_ref<const std::string&>() == token) return id;
  }
  return std::nullopt;
}

std::optional<int64_t> find_added_id(const Document& document, const std::string& content) {
  if (!document.contains("added_tokens")) return std::nullopt;
  for (const Document& token : document["added_tokens"]) {
    if (token.at("content") == content) return token.at("id").get<int64_t>();
  }
  return std::nullopt;
}

}  // namespace burnish::models
