#include "workflow/candidates/sample_answers.h"

#include <array>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "models/generation_settings.h"
#include "pipelines/tokens/config.h"
#include "pipelines/tokens/loop.h"
#include "workflow/calls/text_format.h"

namespace burnish {
namespace {

constexpr int64_t kAnswerTokens = 32;

// None is in the built-in text, so no calibration saw them.
constexpr std::array kQuestions = {"What is the capital of Japan?", "Why do leaves change color in autumn?",
                                   "Write a Python function to reverse a string."};
constexpr std::array kBeginnings = {"The capital of Japan is", "Leaves change color in autumn because",
                                    "def reverse_string(text):"};

class Interview {
 public:
  Interview(Host& host, const std::filesystem::path& folder)
      : format_(host, folder), config_(parse_generation_config(generation_settings(folder))) {
    config_.rules.max_new_tokens = kAnswerTokens;
  }

  bool chats() const { return format_.has_chat_template(); }
  const auto& prompts() const { return chats() ? kQuestions : kBeginnings; }

  // One at a time, as a model may take no more.
  std::vector<std::string> answers_of(const Runner& runner) const {
    TokenModel model = config_.model;
    model.decoder = &runner;
    std::vector<std::string> answers;
    for (const char* prompt : prompts()) {
      const std::unique_ptr<TokenLoop> loop = continue_prompts(model, {encode(prompt)}, config_.rules);
      loop->finish();
      answers.push_back(format_.decode(loop->rows().front().new_ids()));
    }
    return answers;
  }

 private:
  TokenIds encode(const char* prompt) const {
    if (!chats()) return format_.encode(prompt);
    return format_.encode_chat(Json::array({Json{{"role", "user"}, {"content", prompt}}}));
  }

  TextFormat format_;
  GenerationConfig config_;
};

}  // namespace

void compare_answers(Host& host, const Subject& subject, const Runner& baseline, std::span<Entrant* const> results,
                     Report& report) {
  if (subject.folder.empty() || !host.can_tokenize() || !has_tokenizer(subject.folder)) return;
  try {
    const Interview interview(host, subject.folder);
    report.has_chat_template = interview.chats();
    const std::vector<std::string> before = interview.answers_of(baseline);
    for (Entrant* result : results) {
      if (!result->runner) continue;
      const std::vector<std::string> after =
          result->runner.get() == &baseline ? before : interview.answers_of(*result->runner);
      for (size_t index = 0; index < after.size(); ++index) {
        result->candidate.meaning.answers.push_back({interview.prompts()[index], before[index], after[index]});
      }
    }
  } catch (const Error& error) {
    report.notes.push_back(text("No answers were compared: {}.", error.what()));
  }
}

}  // namespace burnish
