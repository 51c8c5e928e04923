#include "workflow/reports/document_fields.h"

#include "base/version.h"

namespace burnish {

Json or_null(const std::string& value) { return value.empty() ? Json() : Json(value); }

Json start_document(const std::string& command, bool ok) {
  return {{"format_version", kFormatVersion}, {"command", command}, {"ok", ok}};
}

void add_environment(Json& json, const Environment& environment) {
  json["threads"] = environment.threads;
  json["machine"] = {{"cpu", environment.cpu},
                     {"cores", environment.cores},
                     {"isa", environment.isa},
                     {"platform", environment.platform}};
  json["versions"] = {{"burnish", version()}, {"onnxruntime", or_null(environment.onnxruntime_version)}};
}

Json json_of(const OperatorTime& time) {
  return {{"operator", time.name}, {"calls", time.calls}, {"ms", time.ms}, {"share", time.share}};
}

Json json_of(const std::optional<GenerationSpeed>& speed) {
  return speed ? Json{{"prompt", speed->prompt}, {"decoding", or_null(speed->decoding)}} : Json();
}

Json json_of(const std::vector<Placement>& placement) {
  Json json = Json::array();
  for (const auto& [provider, operators] : placement) {
    json.push_back({{"provider", provider}, {"nodes", total_of(operators)}, {"operators", operators}});
  }
  return json;
}

}  // namespace burnish
