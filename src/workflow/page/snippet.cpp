#include "workflow/page/snippet.h"

#include <algorithm>
#include <bit>

#include "base/format.h"
#include "models/diffusion/parts.h"
#include "workflow/calls/batch.h"
#include "workflow/host/printable.h"
#include "workflow/page/written_files.h"

namespace burnish {
namespace {

bool takes_text(const Report& report) {
  const auto from_tokenizer = [](const std::string& name) {
    return name == kTokenIds || name == kTokenMask || name == kTokenTypes;
  };
  return std::ranges::count(report.files, "tokenizer.json") > 0 && std::ranges::count(report.inputs, kTokenIds) > 0 &&
         std::ranges::all_of(report.inputs, from_tokenizer);
}

const OutputRole* find_output(const Report& report, const std::string& name) {
  const auto found = std::ranges::find(report.outputs, name, &OutputRole::name);
  return found == report.outputs.end() ? nullptr : &*found;
}

std::string call_of_session(const Report& report) {
  std::vector<std::string> outputs;
  for (const OutputRole& role : report.outputs) {
    if (role.counted) outputs.push_back(python_literal(role.name));
  }
  std::vector<std::string> inputs;
  inputs.reserve(report.inputs.size());
  for (const std::string& name : report.inputs) inputs.push_back(python_literal(name) + ": ...");
  return text("# outputs = session.run([{}], {{{}}})", join(outputs), join(inputs));
}

std::vector<std::string> statements(const Report& report) {
  const std::string path = python_literal(report.output.string());
  const std::string provider = is_for_device(report) ? python_literal(report.provider) : "";
  if (has_file(report, kPipelineIndex)) {
    return {text(R"(burnish.generate({}, "A lighthouse at dusk", output="image.png"{}))", path,
                 provider.empty() ? "" : ", provider=" + provider)};
  }
  const std::string folder = provider.empty() ? path : text("{}, providers=[{}]", path, provider);
  if (!report.parts.empty()) {
    const Report& part = report.parts.front();
    return {text("session = burnish.InferenceSession({}, part={})", folder, python_literal(part.part)),
            call_of_session(part)};
  }
  if (report.task == "text-generation" && has_file(report, "tokenizer.json")) {
    if (report.has_chat_template) {
      return {text("chat = burnish.Chat({})", folder),
              R"(reply = chat.reply([{"role": "user", "content": "Hello!"}]))"};
    }
    return {text("session = burnish.InferenceSession({})", folder),
            "# new_ids = session.generate(prompt_ids, max_new_tokens=32)"};
  }
  const bool embeds = find_output(report, "sentence_embedding") != nullptr ||
                      (report.task == "feature-extraction" && find_output(report, "last_hidden_state") != nullptr);
  if (takes_text(report) && embeds) {
    return {text("model = burnish.Embedder({})", folder), R"(vectors = model.encode(["A cat sat.", "A dog ran."]))"};
  }
  const OutputRole* logits = find_output(report, "logits");
  if (takes_text(report) && report.task == "text-classification" && logits != nullptr) {
    return {text("model = burnish.Classifier({})", folder),
            logits->kind == OutputKind::kScores
                ? R"(scores = model.predict([("Who won?", "Italy won."), ("Who won?", "It rained.")]))"
                : R"(scores = model.predict(["What a lovely film.", "Not for me."]))"};
  }
  return {text("session = burnish.InferenceSession({})", folder), call_of_session(report)};
}

}  // namespace

std::string python_literal(std::string_view words) {
  std::string literal = "\"";
  while (!words.empty()) {
    const auto lead = static_cast<uint8_t>(words.front());
    std::string_view letter = words.substr(0, std::max(std::countl_one(lead), 1));
    if (lead == '"' || lead == '\\') literal += '\\';
    if (printable(letter) == letter) {
      literal += letter;
    } else if (lead < 0x80) {
      literal += text("\\x{:02x}", lead);
    } else {
      // As os.fsdecode spells a byte that is not UTF-8. Encoding gives the byte back.
      literal += text("\\udc{:02x}", lead);
      letter = letter.substr(0, 1);
    }
    words.remove_prefix(letter.size());
  }
  return literal + '"';
}

std::vector<std::string> loading_snippet(const Report& report) {
  std::vector<std::string> lines = statements(report);
  lines.insert(lines.begin(), {"import burnish", ""});
  return lines;
}

}  // namespace burnish
