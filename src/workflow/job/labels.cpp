#include "workflow/job/labels.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <ranges>

#include "base/error.h"
#include "measure/text_file.h"

namespace burnish {
namespace {

using enum Classifier::Kind;
using Words = std::vector<std::string>;

// Other than by its task, an output of an ONNX file tells what it is only by its name.
bool is_called_labels(const std::string& output) {
  const std::string name = lower_case(output);
  return name.contains("logit") || name.contains("prob") || name.contains("softmax") || name.contains("label") ||
         name.contains("class");
}

std::optional<Classifier::Kind> kind_of(const OutputRole& role, const TensorType& type, bool classifies,
                                        bool has_labels) {
  if (!type.shape) return role.kind == OutputKind::kTensor && classifies ? std::optional(kBest) : std::nullopt;
  const bool one_number = type.rank() == 1 || (type.rank() == 2 && type.dim(1) == 1);
  if (role.kind == OutputKind::kIntegers) return one_number ? std::optional(kGiven) : std::nullopt;
  // Nothing says that another lone number is a logit.
  if (one_number) return has_labels && role.name.ends_with("logits") ? std::optional(kThreshold) : std::nullopt;
  if (role.kind == OutputKind::kScores) return type.rank() == 2 ? std::optional(kSeveral) : std::nullopt;
  if (type.rank() == 3) return role.kind == OutputKind::kLogits ? std::optional(kPerToken) : std::nullopt;
  // Scores over the tokens themselves, as in question answering, are no labels.
  if (type.rank() != 2 || role.per_token) return std::nullopt;
  return role.kind == OutputKind::kLogits || classifies ? std::optional(kBest) : std::nullopt;
}

Words own_names(const Subject& subject, std::optional<int64_t> count) {
  if (subject.folder.empty()) return {};
  try {
    Words names = text_settings(subject.folder).labels;
    return std::ssize(names) == count ? names : Words();
  } catch (const Error&) {
    return {};  // Settings that do not suit text only cost the labels their names.
  }
}

// In lower case, with no full stop, and with spaces, hyphens and underscores alike.
std::string folded(std::string_view name) {
  if (name.ends_with('.')) name.remove_suffix(1);
  std::string result = lower_case(name);
  std::ranges::replace_if(result, [](char c) { return c == '_' || c == '-'; }, ' ');
  return result;
}

// Tables with gaps are often saved with 1.0 for 1.
std::optional<int64_t> whole_number(std::string_view word) {
  const std::string name = lower_case(word);
  if (name == "true" || name == "yes") return 1;
  if (name == "false" || name == "no") return 0;
  double number = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
  if (error != std::errc() || end != word.end() || !(std::abs(number) < 1e15)) return std::nullopt;
  return number == std::floor(number) ? std::optional(static_cast<int64_t>(number)) : std::nullopt;
}

// Reads the cells of one column, as names of labels or as their ids.
class LabelReader {
 public:
  LabelReader(const Classifier& classifier, const Words& cells) : classifier_(classifier) {
    for (int64_t id = 0; id < std::ssize(classifier.names); ++id) ids_.emplace(folded(classifier.names[id]), id);
    // A column means one thing throughout: "1" may be a label's name, an id, or one of a row of switches.
    for (const std::string& cell : cells) {
      if (is_missing(cell)) continue;
      const Words words = words_of(cell);
      const auto is_switch = [](const std::string& word) { return whole_number(word) == 0 || whole_number(word) == 1; };
      all_names_ &= std::ranges::all_of(words, [&](const std::string& word) { return id_by_name(word).has_value(); });
      switches_ &= std::ssize(words) == classifier.count && std::ranges::all_of(words, is_switch);
    }
  }

  bool is_missing(const std::string& cell) const {
    const std::string name = folded(cell);
    return name.empty() || (!ids_.contains(name) && (name == "nan" || name == "na" || name == "n/a" || name == "null"));
  }

  LabelIds read(const std::string& cell) const {
    const Words words = words_of(cell);
    LabelIds ids;
    for (int64_t place = 0; place < std::ssize(words); ++place) {
      if (classifier_.kind == kPerToken || !switches_) {
        ids.push_back(id_of(words[place]));
      } else if (whole_number(words[place]) == 1) {
        ids.push_back(place);
      }
    }
    if (classifier_.kind == kSeveral) {
      std::ranges::sort(ids);
      ids.erase(std::ranges::unique(ids).begin(), ids.end());
    } else if (classifier_.kind != kPerToken && ids.size() != 1) {
      fail("'{}' is not one label", cell);
    }
    return ids;
  }

 private:
  // A list may be spelled as in JSON or Python, or with commas, semicolons or bars alone.
  Words words_of(std::string_view cell) const {
    if (ids_.contains(folded(cell))) return {std::string(cell)};
    if (cell.starts_with('[') && cell.ends_with(']')) cell = cell.substr(1, cell.size() - 2);
    // NumPy prints numbers with only spaces between them.
    const bool numbers = cell.find_first_not_of("0123456789.- ") == std::string_view::npos;
    Words words;
    while (!cell.empty()) {
      const size_t end = std::min(cell.find_first_of(numbers ? " " : ",;|"), cell.size());
      std::string_view word = trimmed(cell.substr(0, end));
      if (word.size() > 1 && word.front() == word.back() && (word[0] == '"' || word[0] == '\'')) {
        word = word.substr(1, word.size() - 2);
      }
      if (!word.empty()) words.emplace_back(word);
      cell.remove_prefix(std::min(end + 1, cell.size()));
    }
    return words;
  }

  std::optional<int64_t> id_by_name(const std::string& word) const {
    auto found = ids_.find(folded(word));
    if (const auto number = whole_number(word); number && found == ids_.end())
      found = ids_.find(folded(text("{}", *number)));
    return found == ids_.end() ? std::nullopt : std::optional(found->second);
  }

  int64_t id_of(const std::string& word) const {
    const std::optional<int64_t> number = whole_number(word);
    if (const auto named = id_by_name(word); named && (all_names_ || !number)) return *named;
    if (number == kNoLabel && classifier_.kind == kPerToken) return kNoLabel;
    if (number && (!classifier_.count || (*number >= 0 && *number < *classifier_.count))) return *number;
    constexpr size_t kMostListed = 12;
    const Words& names = classifier_.names;
    const std::string numbers = classifier_.count ? text("numbers from 0 to {}", *classifier_.count - 1) : "numbers";
    if (names.empty()) fail("'{}' is none of the model's labels, which are {}", word, numbers);
    fail("'{}' is none of the model's labels, which are {}{}, or {}", word, join(names | std::views::take(kMostListed)),
         names.size() > kMostListed ? " and others" : "", numbers);
  }

  const Classifier& classifier_;
  std::map<std::string, int64_t> ids_;
  bool all_names_ = true;
  bool switches_ = true;
};

}  // namespace

LabelIds Classifier::decide(std::span<const double> row, int64_t width) const {
  if (kind == kGiven) return {static_cast<int64_t>(row.front())};
  if (kind == kThreshold) return {row.front() > 0 ? 1 : 0};
  LabelIds ids;
  for (int64_t first = 0; first < std::ssize(row); first += kind == kSeveral ? 1 : width) {
    if (kind != kSeveral) {
      const std::span<const double> scores = row.subspan(first, width);
      ids.push_back(std::ranges::max_element(scores) - scores.begin());
    } else if (row[first] > 0) {
      ids.push_back(first);
    }
  }
  return ids;
}

std::string Classifier::name_of(std::span<const int64_t> ids) const {
  Words words;
  for (const int64_t id : ids) words.push_back(id >= 0 && id < std::ssize(names) ? names[id] : text("class {}", id));
  return words.empty() ? "no label" : join(words, " + ");
}

std::optional<Classifier> find_classifier(const Subject& subject, bool samples_have_labels) {
  const auto task = subject.model.metadata.find("task");
  const bool knows_task = task != subject.model.metadata.end() && !task->second.empty();
  if (knows_task && task->second == "question-answering") return std::nullopt;
  const Signature signature = signature_of(subject.graph());
  // An output that says it has labels goes before one that is only guessed to.
  for (const bool guess : {false, true}) {
    for (size_t output = 0; output < subject.outputs.size(); ++output) {
      const OutputRole& role = subject.outputs[output];
      const TensorType& type = signature.outputs[output].type;
      const bool is_embedding =
          role.name.contains("embed") || role.name.contains("hidden") || role.name.contains("pool");
      const bool guessed =
          !is_embedding && (knows_task ? task->second.ends_with("classification") : samples_have_labels);
      const std::optional<Classifier::Kind> kind =
          kind_of(role, type, guess ? guessed : is_called_labels(role.name), samples_have_labels);
      if (!role.counted || !kind) continue;
      Classifier classifier{*kind, output};
      if (kind == kThreshold) {
        classifier.count = 2;
      } else if (kind != kGiven && type.shape) {
        classifier.count = type.dim(-1).value();
        classifier.names = own_names(subject, classifier.count);
      }
      return classifier;
    }
  }
  return std::nullopt;
}

std::vector<std::optional<LabelIds>> right_answers(const Subject& subject, const Samples& samples) {
  const LabelColumn& column = *samples.labels();
  const std::optional<Classifier> classifier = find_classifier(subject, true);
  if (!classifier) fail("the model gives no labels to compare {} with", column.name);
  if (classifier->kind == kPerToken && !samples.texts().empty()) {
    fail("the model labels each token, which needs an .npz file with a label for each");
  }
  if (std::ssize(column.cells) != samples.size()) fail("{} must have a label for each sample", column.name);
  const LabelReader reader(*classifier, column.cells);
  std::vector<std::optional<LabelIds>> answers(samples.size());
  for (int64_t sample = 0; sample < samples.size(); ++sample) {
    if (reader.is_missing(column.cells[sample])) continue;
    with_context(text("{}, sample {}", column.name, sample + 1), [&] {
      answers[sample] = reader.read(column.cells[sample]);
      if (classifier->kind != kPerToken || !samples.takes_tokens()) return;
      if (std::ssize(*answers[sample]) != samples.token_count(sample)) {
        fail("there are {} labels for {} tokens", answers[sample]->size(), samples.token_count(sample));
      }
    });
  }
  if (std::ranges::none_of(answers, &std::optional<LabelIds>::has_value)) fail("{} is empty", column.name);
  return answers;
}

}  // namespace burnish
