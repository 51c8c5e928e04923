#include "workflow/sessions/wrong_provider.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "formats/onnx/reader.h"
#include "runners/providers.h"
#include "targets/violations.h"
#include "workflow/sources/obstacles.h"

namespace burnish {
namespace {

// ONNX Runtime may run a file that Burnish cannot read.
std::optional<Graph> read_if_possible(const std::filesystem::path& file) {
  try {
    return read_onnx(file).graph;
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::vector<Violation> violations_on(const Graph& graph, const std::string& provider) {
  const KnownProvider* known = find_known_provider(provider);
  return known == nullptr ? std::vector<Violation>() : violations(graph, find_target(known->name));
}

std::string short_op(const Violation& violation) { return violation.op.substr(violation.op.rfind('.') + 1); }

bool is_copy(const Violation& violation) { return violation.op.starts_with("Memcpy"); }

bool has_word(std::string_view message, std::string_view word) {
  const auto is_letter = [&](size_t at) {
    return at < message.size() && std::isalpha(static_cast<unsigned char>(message[at])) != 0;
  };
  for (size_t at = message.find(word); at != std::string_view::npos; at = message.find(word, at + 1)) {
    if (!is_letter(at - 1) && !is_letter(at + word.size())) return true;
  }
  return false;
}

std::string written_for(const StoredSettings& stored) {
  return text("It was written for {}{}: open it with providers=[\"{}\"] (--provider {})", stored.provider,
              stored.arch.empty() ? "" : " on " + stored.arch, stored.target, stored.target);
}

// For a file with no settings beside it.
std::string suited_providers(const Graph& graph, const std::string& provider) {
  std::vector<std::string_view> suited;
  bool has_copies = false;
  for (const Target& target : all_targets()) {
    const std::vector<Violation> found = violations(graph, target);
    has_copies = has_copies || std::ranges::any_of(found, is_copy);
    // Only providers with memory of their own have kernels for copies.
    const bool copies = !target.is_cpu() && target.name != "openvino";
    if (target.provider != provider && std::ranges::all_of(found, is_copy) && (found.empty() || copies)) {
      suited.push_back(target.provider);
    }
  }
  if (suited.empty()) return "`burnish optimize --target` writes it for the provider that you name";
  if (!has_copies) return text("Its nodes suit {}", join(suited));
  return text("It was saved from a session on one of {}; `burnish optimize` writes it without the copies",
              join(suited));
}

std::string refusal(const std::filesystem::path& file, const Graph& graph, const std::optional<StoredSettings>& stored,
                    const std::string& provider, const std::vector<Violation>& faults) {
  const Violation& first = faults.front();
  return text("'{}' is not for {}, because of its {} node '{}'{}: {}. {}{}", file, provider, short_op(first),
              first.node, faults.size() == 1 ? "" : text(" and {} more", faults.size() - 1), first.reason,
              stored ? written_for(*stored) : suited_providers(graph, provider),
              engine_obstacle(graph).empty() ? text("; or {}", kEngineAdvice) : "");
}

}  // namespace

std::string explain_failure(const std::filesystem::path& file, const std::optional<StoredSettings>& stored,
                            const std::string& provider, const std::string& message) {
  if (stored && stored->provider == provider) {
    if (stored->arch.empty()) return "";
    return text("{}. The file was written with --arch {}, and another GPU may lack its kernels", message, stored->arch);
  }
  if (const std::optional<Graph> graph = read_if_possible(file)) {
    // The tables hold for every GPU and release at once, so they may fault a node that this provider runs.
    std::vector<Violation> faults = violations_on(*graph, provider);
    std::erase_if(faults, [&](const Violation& fault) {
      return !has_word(message, short_op(fault)) && !(is_copy(fault) && has_word(message, "memcpy"));
    });
    if (!faults.empty()) return refusal(file, *graph, stored, provider, faults);
  }
  return stored ? text("{}. {}", message, written_for(*stored)) : "";
}

void refuse_wrong_answers(const std::filesystem::path& file, const std::optional<StoredSettings>& stored,
                          const std::string& provider) {
  // The CPU's provider ignores nothing, and defines what is right.
  if (provider == kCpuProvider || (stored && stored->provider == provider)) return;
  const std::optional<Graph> graph = read_if_possible(file);
  if (!graph) return;
  std::vector<Violation> faults = violations_on(*graph, provider);
  std::erase_if(faults, [](const Violation& fault) { return !fault.is_silent; });
  if (!faults.empty()) throw Error(refusal(file, *graph, stored, provider, faults));
}

}  // namespace burnish
