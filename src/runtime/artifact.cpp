#include "runtime/artifact.h"

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "base/atomic_file.h"
#include "base/disk_space.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/mapped_file.h"
#include "base/version.h"
#include "ir/stored_bytes.h"
#include "runtime/artifact_layout.h"
#include "runtime/graph_json.h"

namespace burnish {
namespace {

using artifact_layout::Header;
using artifact_layout::Trailer;

template <class Record>
void write_record(AtomicFile& file, const Record& record) {
  file.write(std::as_bytes(std::span(&record, 1)));
}

template <class Record>
Record read_record(const MappedFile& file, int64_t offset) {
  Record record;
  std::memcpy(&record, file.range(offset, sizeof(Record)).data(), sizeof(Record));
  return record;
}

std::string checksum_of(const Constant& constant, FunctionRef<void(std::span<const std::byte>)> also) {
  Hasher hasher;
  constant.stream([&](const TensorView& piece) {
    const std::span<const std::byte> bytes(piece.bytes(), piece.size_bytes());
    hasher.add(bytes);
    also(bytes);
  });
  return text("{:016x}", hasher.result());
}

Json write_weight(AtomicFile& file, const Constant& constant, const std::string& name) {
  const auto* panels = std::get_if<recipe::Unpacked>(&constant.recipe());
  file.pad_to(artifact_layout::kWeightAlignment);
  Json entry = {{"name", name},
                {"dtype", to_string(constant.dtype())},
                {"shape", Integers(constant.shape().begin(), constant.shape().end())},
                {"layout", panels != nullptr ? "panels" : "row_major"},
                {"offset", file.size()}};
  if (panels != nullptr) entry["panel_width"] = panels->source->shape()[2];
  entry["checksum"] = checksum_of(panels != nullptr ? *panels->source : constant,
                                  [&](std::span<const std::byte> bytes) { file.write(bytes); });
  return entry;
}

ConstantPtr read_weight(const std::shared_ptr<const MappedFile>& file, const Json& entry) {
  const Extents shape(entry.at("shape").get<Integers>());
  const std::string layout = entry.at("layout");
  if (layout == "row_major") return Constant::mapped(file, entry.at("offset"), stored_dtype(entry), shape);
  if (layout != "panels") fail("this release of Burnish does not know the weight layout '{}'", layout);
  const int64_t width = entry.at("panel_width");
  if (shape.rank() < 2 || width < 1) fail("a weight of shape {} cannot be in panels of {}", shape, width);
  const Extents panels = {shape[0] / width + (shape[0] % width == 0 ? 0 : 1), shape.count(1, shape.rank()), width};
  const ConstantPtr stored = Constant::mapped(file, entry.at("offset"), stored_dtype(entry), panels);
  return Constant::reshaped(Constant::unpacked(stored, shape[0]), shape);
}

Json write_hints(AtomicFile& file, const Hints& hints) {
  Json code = Json::object();
  for (const auto& [name, binary] : hints.code) {
    code[name] = {{"offset", file.size()}, {"size", binary.size()}, {"checksum", text("{:016x}", hash_text(binary))}};
    file.write(binary);
  }
  return {{"device", hints.device}, {"code", std::move(code)}, {"tuning", hints.winners}};
}

Hints read_hints(const MappedFile& file, const Json& entry) {
  Hints hints{.device = entry.at("device"), .winners = entry.at("tuning")};
  for (const auto& [name, place] : entry.at("code").items()) {
    const auto bytes = file.range(place.at("offset"), place.at("size"));
    if (text("{:016x}", hash_bytes(bytes)) != place.at("checksum").get<std::string>()) {
      fail("it is damaged: the kernel {} does not match its checksum", name);
    }
    hints.code[name].assign(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }
  return hints;
}

// The library would turn any other number into an integer without a word.
bool has_only_integers(const Json& value) {
  return value.is_structured() ? std::all_of(value.begin(), value.end(), has_only_integers) : !value.is_number_float();
}

Json read_manifest(const MappedFile& file) {
  if (file.size() < int64_t{sizeof(Header)} || read_record<Header>(file, 0).magic != artifact_layout::kMagic) {
    fail("'{}' is not a Burnish model file", file.path());
  }
  const uint64_t format_version = read_record<Header>(file, 0).format_version;
  if (format_version == 0) fail("'{}' is damaged: it has no format version", file.path());
  if (format_version > artifact_layout::kFormatVersion) {
    fail("'{}' has format version {}, and Burnish {} reads up to version {}; upgrade Burnish", file.path(),
         format_version, version(), artifact_layout::kFormatVersion);
  }
  const auto trailer = read_record<Trailer>(file, std::max<int64_t>(file.size() - int64_t{sizeof(Trailer)}, 0));
  if (trailer.magic != artifact_layout::kMagic) fail("'{}' is truncated: its end is missing", file.path());
  const auto bytes = file.range(trailer.manifest_offset, trailer.manifest_size);
  if (hash_bytes(bytes) != trailer.manifest_checksum) {
    fail("'{}' is damaged: its graph does not match its checksum", file.path());
  }
  return parse_json({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

template <class Work>
decltype(auto) with_manifest(const MappedFile& file, const Work& work) {
  const Json manifest = read_manifest(file);
  if (!has_only_integers(manifest)) fail("'{}' is damaged: it has a number that is not an integer", file.path());
  try {
    return with_context(text("cannot read '{}'", file.path()), [&] { return work(manifest); });
  } catch (const Json::exception& error) {
    fail("'{}' is damaged: {}", file.path(), error.what());
  }
}

}  // namespace

void write_artifact(const Model& model, const std::filesystem::path& path, const Hints& hints) {
  check_disk_space(path, distinct_weight_bytes(model.parts));
  AtomicFile file(path);
  write_record(file, Header());
  Json weights = Json::array();
  std::map<const Constant*, int64_t> numbers;
  // Weights are written as the graph first reads them, so that a run reads the file from start to end.
  const auto number_weight = [&](const ConstantPtr& constant, const std::string& name) {
    const auto [place, added] = numbers.try_emplace(constant.get(), std::ssize(weights));
    if (added) weights.push_back(write_weight(file, *constant, name));
    return place->second;
  };
  Json parts = Json::array();
  for (const Part& part : model.parts) {
    Json caches = Json::array();
    for (const CachePair& pair : part.caches) caches.push_back({{"past", pair.past}, {"present", pair.present}});
    Json graph = graph_to_json(part.graph, number_weight);
    parts.push_back({{"name", part.name}, {"caches", std::move(caches)}, {"graph", std::move(graph)}});
  }
  Json manifest = {{"written_by", version()},
                   {"metadata", model.metadata},
                   {"parts", std::move(parts)},
                   {"weights", std::move(weights)}};
  if (!hints.empty()) manifest["hints"] = write_hints(file, hints);
  const std::string characters = manifest.dump(-1, ' ', false, Json::error_handler_t::replace);
  const Trailer trailer{file.size(), std::ssize(characters), hash_text(characters)};
  file.write(characters);
  write_record(file, trailer);
  file.commit();
}

Artifact read_artifact(const std::filesystem::path& path) {
  Artifact artifact{.file = std::make_shared<const MappedFile>(path)};
  with_manifest(*artifact.file, [&](const Json& manifest) {
    std::vector<Value> weights;
    for (const Json& entry : manifest.at("weights")) {
      weights.push_back({.name = entry.at("name"), .constant = read_weight(artifact.file, entry)});
    }
    const auto weight = [&](int64_t number) {
      if (number < 0 || number >= std::ssize(weights)) fail("there is no weight {}", number);
      return weights[number];
    };
    if (manifest.contains("hints")) artifact.hints = read_hints(*artifact.file, manifest.at("hints"));
    manifest.at("metadata").get_to(artifact.model.metadata);
    for (const Json& entry : manifest.at("parts")) {
      Part& part =
          artifact.model.parts.emplace_back(Part{entry.at("name"), graph_from_json(entry.at("graph"), weight)});
      for (const Json& pair : entry.at("caches")) part.caches.push_back({pair.at("past"), pair.at("present")});
    }
  });
  return artifact;
}

void check_artifact_weights(const std::filesystem::path& path) {
  const auto file = std::make_shared<const MappedFile>(path);
  with_manifest(*file, [&](const Json& manifest) {
    for (const Json& entry : manifest.at("weights")) {
      const ConstantPtr weight = read_weight(file, entry);
      const auto* panels = std::get_if<recipe::Unpacked>(&weight->recipe());
      const Constant& stored = panels != nullptr ? *panels->source : *weight;
      if (checksum_of(stored, [](std::span<const std::byte>) {}) != entry.at("checksum").get<std::string>()) {
        fail("the weight '{}' does not match its checksum", entry.at("name").get<std::string>());
      }
    }
  });
}

}  // namespace burnish
