#include "workflow/verify/pair.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "base/error.h"
#include "ir/seq2seq_parts.h"
#include "models/diffusion/parts.h"
#include "workflow/candidates/pipeline_inputs.h"
#include "workflow/diffusion/rehearsal.h"
#include "workflow/reports/probe_limits.h"
#include "workflow/samples/input_hints.h"
#include "workflow/samples/made_up_steps.h"
#include "workflow/samples/rehearsed_steps.h"
#include "workflow/sources/onnx_input.h"
#include "workflow/verify/comparison.h"
#include "workflow/verify/findings.h"

namespace burnish {
namespace {

std::vector<std::string> parts_to_compare(const Venue& expected, const Venue& actual, const std::string& only,
                                          Progress& progress) {
  const std::vector<std::string> own = expected.parts();
  const std::vector<std::string> theirs = actual.parts();
  if (!only.empty()) {
    for (const Venue* venue : {&expected, &actual}) venue->part(only);
    if (expected.is_nameless() && actual.is_nameless() && !expected.diffusion_signatures().contains(only))
      expected.model().part(only);
    return {only};
  }
  if (expected.is_nameless() || actual.is_nameless()) {
    const std::vector<std::string>& named = expected.is_nameless() ? theirs : own;
    if (named.size() > 1) fail("only one model has several parts, so name one with --part: {}", join(named));
    return named;
  }
  std::vector<std::string> common;
  for (const std::string& part : own) {
    if (std::ranges::count(theirs, part) > 0) common.push_back(part);
  }
  if (common.empty()) fail("the models have no part in common: one has {}, and the other {}", join(own), join(theirs));
  if (own != theirs) progress.warn(text("only the parts that both models have are compared: {}", join(common)));
  return common;
}

class Pair {
 public:
  Pair(Host& host, const Venue& expected, const Venue& actual, const VerifyOptions& options, Verification& result,
       Progress& progress)
      : host_(host),
        expected_(expected),
        actual_(actual),
        options_(options),
        result_(result),
        progress_(progress),
        parts_(parts_to_compare(expected, actual, options.session.part, progress)) {}

  void run() {
    rehearse_first_model();
    for (const std::string& part : parts_) compare_part(part);
    if (rehearsal_ && rehearsal_->picture && parts_ == expected_.parts() && options_.session.part.empty()) {
      const std::filesystem::path& own = actual_.source().folder;
      // Its own scheduler and tokenizer are part of what is compared.
      const auto& folder = std::filesystem::exists(own / kPipelineIndex) ? own : expected_.source().folder;
      compare_picture(host_, actual_, folder, *rehearsal_->picture, allowed_picture_loss({}), result_, progress_);
    }
    conclude_on_device(expected_, sides_[0], true, result_, progress_);
    conclude_on_device(actual_, sides_[1], true, result_, progress_);
  }

 private:
  void rehearse_first_model() {
    std::map<std::string, Signature> signatures = expected_.diffusion_signatures();
    const bool given_arrays = options_.data.path.extension() == ".npz" && parts_.size() == 1;
    if (signatures.empty() || given_arrays) return;
    for (auto& [part, signature] : signatures) {
      if (expected_.is_nameless() || std::ranges::count(parts_, part) > 0)
        signature = common_signature(expected_.part(part).graph, actual_.part(part).graph);
    }
    const PartOpener open = [&](const std::string& part) { return expected_.open(part); };
    rehearsal_ = rehearse(host_, expected_.source().folder, signatures, open, {read_prompts(options_.data)}, progress_);
  }

  void compare_part(const std::string& part) {
    const bool had_mismatch = result_.mismatch.has_value();
    const std::string name = expected_.parts().size() > 1 || actual_.parts().size() > 1 ? part : "";
    Examinee expected(expected_, part);
    std::optional<Examinee> actual;
    attempt_on(actual_, part, result_, [&] { actual.emplace(actual_, part); });
    if (actual) {
      add_side(0, expected_, expected, name);
      add_side(1, actual_, *actual, name);
      if (expected.is_random() || actual->is_random())
        result_.notes.emplace_back("Random operators gave the same stored values in both models.");
      const size_t losses = result_.losses.size();
      std::vector<Case> cases = cases_for(part, expected, *actual);
      progress_.step(name.empty() ? "comparing" : text("comparing the {}", name));
      compare_on(std::move(cases), expected, *actual, result_, progress_);
      for (Verification::Loss& loss : result_.losses | std::views::drop(losses)) loss.part = name;
    }
    if (!result_.mismatch || had_mismatch || name.empty()) return;
    result_.mismatch->part = name;
    result_.mismatch->message = text("in the {}, {}", name, result_.mismatch->message);
  }

  void add_side(size_t which, const Venue& venue, const Examinee& model, const std::string& part) {
    Verification::Side side =
        side_of(which == 0 ? options_.models.front() : options_.models.back(), venue, model.runner());
    side.part = part;
    sides_[which].push_back(side);
    result_.sides.push_back(std::move(side));
  }

  std::vector<Case> cases_for(const std::string& part, const Examinee& expected, const Examinee& actual) {
    const Signature signature = common_signature(expected.graph(), actual.graph());
    if (rehearsal_) {
      const auto& calls = rehearsal_->calls;
      Samples samples(signature, expected_.is_nameless() ? calls.begin()->second : calls.at(part));
      result_.inputs_from =
          options_.data.empty() ? "probes" : text("probes and the prompts of '{}'", options_.data.path);
      return choose_cases(samples, {.with_samples = !options_.data.empty()}, nullptr).all;
    }
    const bool given_arrays = options_.data.path.extension() == ".npz" && parts_.size() == 1;
    if (attends_to_encoder(signature) && !given_arrays) return steps_for(part, signature, expected.graph());
    const Source& source = expected.source();
    const bool has_settings = source.kind == Source::Kind::kOnnx ? has_usable_settings(source.folder, progress_)
                                                                 : !has_foreign_tokenizer(source);
    Samples samples(host_, signature, has_settings ? source.folder : "", options_.data, &expected.graph());
    Cases cases = choose_cases(samples, {.with_samples = true}, expected.graph().origin ? &expected.runner() : nullptr);
    make_pasts_real(cases.all, expected.runner());
    result_.inputs_from = text("probes and {}", samples.description());
    result_.notes.insert(result_.notes.end(), cases.left_out.begin(), cases.left_out.end());
    if (part == kEncoderPart && parts_.size() > 1) sources_ = std::move(samples);
    return std::move(cases.all);
  }

  // The encoder was compared before its decoders, which get the first model's answers to the same samples.
  std::vector<Case> steps_for(const std::string& part, const Signature& signature, const Graph& graph) {
    const std::filesystem::path& folder = expected_.source().folder;
    std::map<std::string, Calls> calls = {{part, made_up_steps(signature_for_samples(signature, &graph), folder)}};
    if (sources_) {
      rehearse_steps(calls, expected_.model(), *sources_, {.folder = folder, .threads = options_.session.threads},
                     progress_);
    } else {
      if (!options_.data.empty()) fail("a decoder alone takes --data only as an .npz file; compare the whole models");
      result_.inputs_from = text("probes and {}", calls.at(part).description);
    }
    Samples samples(signature, std::move(calls.at(part)));
    return choose_cases(samples, {.with_samples = true}, nullptr).all;
  }

  Host& host_;
  const Venue& expected_;
  const Venue& actual_;
  const VerifyOptions& options_;
  Verification& result_;
  Progress& progress_;
  std::vector<std::string> parts_;
  std::optional<Rehearsal> rehearsal_;
  /// Those of an encoder that has decoders.
  std::optional<Samples> sources_;
  /// Of each model.
  std::array<std::vector<Verification::Side>, 2> sides_;
};

}  // namespace

void verify_pair(Host& host, const Venue& expected, const Venue& actual, const VerifyOptions& options,
                 Verification& result, Progress& progress) {
  Pair(host, expected, actual, options, result, progress).run();
}

}  // namespace burnish
