// What python/burnish/_generation.py drives.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <chrono>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "python/arrays.h"
#include "python/session.h"

namespace burnish::python {
namespace {

using namespace nb::literals;

// Python hears of Ctrl-C only when it gets the GIL back, which can cost a wait for another thread.
constexpr std::chrono::milliseconds kLongestAbsence(50);

Generator& generator_of(OpenModel& model) {
  if (!model.generator) model.generator.emplace(model.host, model.source, model.parts);
  return *model.generator;
}

GenerationOptions options_of(const nb::dict& keywords) {
  GenerationOptions options;
  std::vector<std::string> names;
  const auto take = [&](const char* name, auto& target, const char* wanted) {
    names.emplace_back(name);
    if (!keywords.contains(name) || nb::try_cast(keywords[name], target)) return;
    fail("{} must be {}, not {:.80}", name, wanted, nb::repr(keywords[name]).c_str());
  };
  take("max_new_tokens", options.max_new_tokens, "a whole number");
  take("min_new_tokens", options.min_new_tokens, "a whole number");
  take("do_sample", options.do_sample, "True or False");
  take("temperature", options.temperature, "a number");
  take("top_k", options.top_k, "a whole number");
  take("top_p", options.top_p, "a number");
  take("seed", options.seed, "a whole number from 0 to 2**64 - 1");
  take("repetition_penalty", options.repetition_penalty, "a number");
  take("no_repeat_ngram_size", options.no_repeat_ngram_size, "a whole number");
  take("num_beams", options.num_beams, "1");
  take("eos_token_id", options.eos_token_id, "an id or a list of ids");
  take("stop", options.stop, "a string or a list of strings");
  take("language", options.language, "a string");
  take("task", options.task, "a string");
  for (const auto [key, value] : keywords) {
    const std::string name = nb::str(key).c_str();
    if (std::ranges::count(names, name) == 0)
      fail("the argument '{}' is not supported; supported: {}", name, join(names));
  }
  return options;
}

Writing continue_prompts(OpenModel& model, std::vector<TokenIds> prompts, const nb::dict& keywords) {
  return generator_of(model).continue_prompts(std::move(prompts), options_of(keywords), TextOutput::kNone);
}

// Each is a file's name or an array of float32.
Writing transcribe(OpenModel& model, const nb::list& given, const nb::dict& keywords) {
  Generator& generator = generator_of(model);
  const GenerationOptions options = options_of(keywords);
  std::vector<Tensor> recordings;
  for (const nb::handle each : given) {
    const bool is_name = nb::isinstance<nb::bytes>(each);
    recordings.push_back(is_name ? generator.read_recording(string_of(nb::borrow<nb::bytes>(each)))
                                 : borrow_array(each).value());
  }
  const nb::gil_scoped_release released;
  return generator.transcribe(recordings, options, TextOutput::kNone);
}

Writing reply(OpenModel& model, PromptCache& cache, const nb::bytes& messages, const nb::bytes& variables,
              const nb::dict& keywords) {
  Generator& generator = generator_of(model);
  TokenIds prompt = generator.format().encode_chat(parse_json(string_of(messages)), true, string_of(variables));
  return generator.continue_prompts({std::move(prompt)}, options_of(keywords), TextOutput::kReply, &cache);
}

PromptCache start_chat(OpenModel& model) {
  generator_of(model).format().need_chat_template();
  return {};
}

// Zero for a model of text.
int64_t feature_bins(OpenModel& model) {
  constexpr int64_t kUsualBins = 80;
  const Generator& generator = generator_of(model);
  return generator.takes_speech() ? fixed_size(*generator.model().encoder, "input_features", 1).value_or(kUsualBins)
                                  : 0;
}

bool advance(Writing& writing, bool one_step) {
  const nb::gil_scoped_release released;
  const auto deadline = std::chrono::steady_clock::now() + kLongestAbsence;
  while (writing.step()) {
    if (one_step || std::chrono::steady_clock::now() > deadline) return true;
  }
  return false;
}

TokenIds new_ids(const Writing& writing, size_t row, size_t start) {
  const std::span<const int64_t> ids = writing.loop().rows()[row].new_ids().subspan(start);
  return {ids.begin(), ids.end()};
}

nb::dict usage(const Writing& writing) {
  const TokenRow& row = writing.loop().rows().front();
  nb::dict counts;
  counts["prompt_tokens"] = row.prompt_length;
  counts["cached_tokens"] = writing.loop().reused();
  counts["new_tokens"] = row.new_ids().size();
  counts["finish_reason"] = to_string(row.ending);
  return counts;
}

}  // namespace

void bind_generation(nb::module_& module, nb::class_<OpenModel>& session) {
  const nb::class_<PromptCache> cache(module, "PromptCache");
  nb::class_<Writing>(module, "Writing")
      .def("advance", advance, "one_step"_a)
      .def("new_ids", new_ids)
      .def("text", [](const Writing& self, size_t start) { return bytes_of(self.shown(0).substr(start)); })
      .def("take_warnings", &Writing::take_warnings)
      .def("usage", usage);
  session.def("_feature_bins", feature_bins)
      .def("_continue_prompts", continue_prompts, nb::keep_alive<0, 1>())
      .def("_transcribe", transcribe, nb::keep_alive<0, 1>())
      .def("_start_chat", start_chat, nb::keep_alive<0, 1>())
      .def("_reply", reply, nb::keep_alive<0, 2>());
}

}  // namespace burnish::python
