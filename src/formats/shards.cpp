#include "formats/shards.h"

#include <nlohmann/json.hpp>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/folder.h"
#include "base/json.h"
#include "base/mapped_file.h"

namespace burnish {
namespace {

// The tensors that the index expects of each shard.
std::map<std::filesystem::path, std::vector<std::string>> shards_in(const Json& index) {
  const auto places = index.find("weight_map");
  if (places == index.end() || !places->is_object()) fail("it has no 'weight_map'");
  std::map<std::filesystem::path, std::vector<std::string>> shards;
  for (const auto& item : places->items()) {
    if (!item.value().is_string()) fail("the place of the tensor '{}' is not a file name", item.key());
    shards[contained_path(item.value().get<std::string>())].push_back(item.key());
  }
  return shards;
}

}  // namespace

NamedConstants read_shards(const std::filesystem::path& index, NamedConstants (*read)(const std::filesystem::path&)) {
  const Json document = read_json(index);
  NamedConstants tensors;
  for (const auto& [shard, names] : with_context(text("'{}'", index), [&] { return shards_in(document); })) {
    const std::filesystem::path path = index.parent_path() / shard;
    if (!is_file(path)) fail("the shard '{}' is missing, though {} lists it", path, index.filename());
    NamedConstants found = read(path);
    for (const std::string& name : names) {
      if (!found.contains(name))
        fail("'{}' lacks the tensor '{}', which {} places there", path, name, index.filename());
    }
    tensors.merge(found);
    if (!found.empty()) fail("the tensor '{}' is in '{}' and in another shard too", found.begin()->first, path);
  }
  return tensors;
}

void refuse_lfs_pointer(const MappedFile& file) {
  const std::string_view contents(reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size());
  if (contents.starts_with("version https://git-lfs")) {
    fail("it is a Git LFS pointer, not the weights; fetch them with 'git lfs pull'");
  }
}

}  // namespace burnish
